"""Draws the badges above and below a face."""

import math

import numpy as np

from face_tracker_ros.structures.palette import get_face_color
from face_tracker_ros.structures.results import Face
from face_tracker_ros.visualization.captions import EVENT_CAPTIONS
from face_tracker_ros.visualization.sprites import (
    DARK,
    WHITE,
    Sprite,
    draw_sprite,
    paint_eye_icon,
    paint_speech_icon,
    render_text,
)

MIN_SIGNAL_PROBABILITY = 0.5
BADGE_EVENTS = ("entered", "id_changed", "smile_start", "blink", "nod", "shake")
COMPACT_SCALE = 0.8
MARGIN_PX = 5  # between the mesh and its badges
BADGE_GAP_PX = 3


def draw_labels(
    image: np.ndarray, face: Face, pixels: np.ndarray, event_names: list[str], scale: float, is_compact: bool
) -> None:
    """Draw the id and the distance above the projected vertices `pixels`, and the signals and events below them.

    A compact label is smaller, and shows a signal by its icon alone.
    """
    scale *= COMPACT_SCALE if is_compact else 1
    title = _render_title(face, scale, is_compact)
    badges = _render_badges(face, event_names, scale, is_compact)
    margin = round(MARGIN_PX * scale)
    gap = round(BADGE_GAP_PX * scale)
    left, top = pixels.min(0).tolist()
    right, bottom = pixels.max(0).tolist()
    title_top = round(top) - margin - title.height
    badge_top = round(bottom) + margin
    # A row with no space on its side of the face joins the other row.
    if title_top < 0 and badge_top + 2 * title.height + gap <= len(image):
        title_top = badge_top
        badge_top += title.height + gap
    elif badge_top + title.height > len(image) and title_top >= title.height + gap:
        badge_top = title_top - title.height - gap
    _draw_row(image, [title], (left + right) / 2, title_top, gap)
    _draw_row(image, badges, (left + right) / 2, badge_top, gap)


def _render_title(face: Face, scale: float, is_compact: bool) -> Sprite:
    """The followed face's title is filled with its color, and the others' are dark."""
    text = f"#{face.id}  {math.hypot(*face.position.tolist()):.{1 if is_compact else 2}f} m"
    color = get_face_color(face.id)
    if face.followed:
        return render_text(text, DARK, scale, background=color)
    return render_text(text, color, scale, background=DARK)


def _render_badges(face: Face, event_names: list[str], scale: float, is_compact: bool) -> list[Sprite]:
    signals = ((face.eye_contact, "eye contact", paint_eye_icon), (face.speaking, "speaking", paint_speech_icon))
    badges = [
        render_text("" if is_compact else caption, get_face_color(face.id), scale, icon, DARK)
        for probability, caption, icon in signals
        if probability >= MIN_SIGNAL_PROBABILITY
    ]
    captions = [EVENT_CAPTIONS[name] for name in BADGE_EVENTS if name in event_names]
    return badges + [render_text(caption, DARK, scale, background=WHITE) for caption in captions]


def _draw_row(image: np.ndarray, sprites: list[Sprite], center_x: float, top: int, gap: int) -> None:
    """Draw sprites side by side, moved as far as needed to be inside the image."""
    row_width = sum(sprite.width + gap for sprite in sprites) - gap
    left = max(0, min(round(center_x - row_width / 2), image.shape[1] - row_width))
    for sprite in sprites:
        draw_sprite(image, sprite, left, max(0, min(top, len(image) - sprite.height)))
        left += sprite.width + gap
