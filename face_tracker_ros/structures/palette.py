"""The color of each face, which the overlay, the plot and the markers share."""

Color = tuple[int, int, int]  # blue, green, red, each 0 to 255

# Light enough for dark text. None is red, which marks occluded parts of a mesh.
FACE_COLORS: tuple[Color, ...] = (
    (140, 230, 70),  # green
    (255, 190, 70),  # blue
    (60, 205, 255),  # yellow
    (235, 140, 250),  # pink
    (225, 235, 70),  # cyan
    (80, 150, 255),  # orange
    (255, 150, 170),  # violet
    (70, 240, 200),  # lime
)


def get_face_color(face_id: int) -> Color:
    return FACE_COLORS[(face_id - 1) % len(FACE_COLORS)]
