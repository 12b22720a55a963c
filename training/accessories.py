"""Draws masks, glasses and hats on a canvas from its pose and landmarks, so that photographs get them too."""

import cv2
import numpy as np

from face_tracker_ros.geometry.mesh import load_mesh
from training.augment import create_layer
from training.render import CANVAS_SIZE_PX, CANVAS_WIDTH_M

PIXELS_PER_METER = CANVAS_SIZE_PX / CANVAS_WIDTH_M
SUBPIXEL_BITS = 4
OUTFITS = (
    *[("mask",)] * 5, *[("sunglasses",)] * 4, *[("hat",)] * 4, ("glasses",), *[("mask", "sunglasses")] * 2,
    ("mask", "glasses"), ("mask", "hat"), ("glasses", "hat"), ("sunglasses", "hat"),
)  # fmt: skip
MASKED_VERTEX_PREFIXES = ("nose_tip", "nose_wing", "cheek_", "chin", "jowl", *(f"jaw_{n}" for n in range(2, 8)))
COSINES, SINES = np.cos(np.linspace(0, 2 * np.pi, 25)), np.sin(np.linspace(0, 2 * np.pi, 25))


def to_fixed_point(pixels: np.ndarray) -> np.ndarray:
    return (pixels * 2**SUBPIXEL_BITS).astype(np.int32)


def fill_convex_hull(image: np.ndarray, pixels: np.ndarray, value: float) -> None:
    cv2.fillConvexPoly(image, cv2.convexHull(to_fixed_point(pixels)), value, cv2.LINE_AA, SUBPIXEL_BITS)


def draw_polyline(image: np.ndarray, pixels: np.ndarray, value: float, thickness: int = 1) -> None:
    cv2.polylines(image, [to_fixed_point(pixels)], False, value, thickness, cv2.LINE_AA, SUBPIXEL_BITS)


class AccessoryPainter:
    def __init__(self, patterns: list[np.ndarray], rng: np.random.Generator) -> None:
        """patterns are arbitrary images, which texture the fabrics and the lenses' reflections."""
        mesh = load_mesh()
        self.patterns = patterns
        self.rng = rng
        self.vertex_indices = {name: index for index, name in enumerate(mesh.names.tolist())}
        self.masked_vertices = [
            index
            for name, index in self.vertex_indices.items()
            if name.removeprefix("left_").removeprefix("right_").startswith(MASKED_VERTEX_PREFIXES)
        ]

    def add_accessories(self, canvas: np.ndarray, record: np.void) -> tuple[np.ndarray, np.ndarray]:
        """Return the canvas with one or two accessories, and each mesh vertex's occlusion by them, 0 or 1."""
        points, rotation = record["points"], record["camera_from_head"]
        occlusion = np.zeros(len(points))
        u, v = (points + 0.5).astype(int).clip(0, CANVAS_SIZE_PX - 1).T
        for accessory in OUTFITS[self.rng.integers(len(OUTFITS))]:
            if accessory == "mask":
                layer = self._draw_mask(points, rotation)
            elif accessory == "hat":
                layer = self._draw_hat(points, rotation)
            else:
                layer = self._draw_glasses(points, rotation, is_tinted=accessory == "sunglasses")
            transparency = cv2.bitwise_not(layer[..., 1])
            canvas = cv2.add(layer, cv2.multiply(canvas, cv2.merge([transparency, transparency]), scale=1 / 255))
            if accessory != "glasses":
                occlusion[layer[v, u, 1] > 160] = 1
        return canvas, occlusion

    def _project(self, head_points: np.ndarray, points: np.ndarray, rotation: np.ndarray) -> np.ndarray:
        """Project points of the head frame orthographically, about the sellion's pixel."""
        return points[self.vertex_indices["sellion"]] + PIXELS_PER_METER * head_points @ rotation[:2].T

    def _sample_texture(self, mean_gray: float) -> np.ndarray:
        """Plain, smoothly shaded or patterned."""
        rng = self.rng
        pattern = self.patterns[rng.integers(len(self.patterns))]
        side = int(3 + (min(pattern.shape) - 4) * rng.random() ** 3)
        top, left = rng.integers(pattern.shape[0] - side), rng.integers(pattern.shape[1] - side)
        patch = cv2.resize(pattern[top : top + side, left : left + side], (CANVAS_SIZE_PX, CANVAS_SIZE_PX))
        contrast = rng.random() ** 3
        return cv2.convertScaleAbs(patch, alpha=contrast, beta=(1 - contrast) * mean_gray)

    def _draw_mask(self, points: np.ndarray, rotation: np.ndarray) -> np.ndarray:
        rng, indices = self.rng, self.vertex_indices
        mean_gray = rng.uniform(10, 255)
        gray = self._sample_texture(mean_gray)
        alpha = np.zeros_like(gray)
        nose_height = rng.random()
        top = nose_height * points[indices["nose_bridge"]] + (1 - nose_height) * points[indices["nose_tip"]]
        front = self._project(np.array([[rng.uniform(0.005, 0.035), 0, -0.07]]), points, rotation)
        outline = [points[self.masked_vertices], top[None], front]
        for side, sign in (("left", 1), ("right", -1)):
            upper_corner = points[indices[f"{side}_cheekbone_side"]]
            if nose_height > 0.35:
                outline.append(upper_corner[None] + rng.normal((0, 2), 2))
            if sign * rotation[2, 1] < 0.3:  # this ear faces the camera
                ear = self._project(np.array([-0.095, sign * 0.076, -0.012]), points, rotation)
                draw_polyline(alpha, np.array([points[indices[f"{side}_cheek_outer"]], ear]), 255)
        outline = np.concatenate(outline)
        center = outline.mean(0)
        fill_convex_hull(alpha, center + (outline - center) * (rng.uniform(0.95, 1.08), 1), 255)
        pleat_gray = mean_gray * rng.uniform(0.6, 0.95)
        for offset in np.arange(rng.integers(-2, 5)) * rng.uniform(7, 12) - 12:
            pleat = [points[indices["left_jaw_2"]], front[0], points[indices["right_jaw_2"]]]
            draw_polyline(gray, np.add(pleat, (0, offset)), pleat_gray)
        return create_layer(gray, alpha)

    def _draw_glasses(self, points: np.ndarray, rotation: np.ndarray, is_tinted: bool) -> np.ndarray:
        rng = self.rng
        gray = self._sample_texture(5 + 130 * rng.random() ** 5 if is_tinted else 200)
        alpha = np.zeros_like(gray)
        opacity = min(rng.uniform(0.75, 1.4), 1) if is_tinted else 0.3 * rng.random() ** 2
        frame_gray = 230 * rng.random() ** 3
        thickness = int(rng.integers(1, 3))
        exponent = rng.uniform(0.45, 1.1)
        y = 0.034 + rng.uniform(0.023, 0.032) * np.sign(COSINES) * abs(COSINES) ** exponent
        z = rng.uniform(-0.01, -0.003) + rng.uniform(0.014, 0.026) * np.sign(SINES) * abs(SINES) ** exponent
        left_rim = np.c_[rng.uniform(0.002, 0.01) - 0.006 * COSINES, y, z]
        rims = [self._project(left_rim * (1, sign, 1), points, rotation) for sign in (1, -1)]
        lines = [*rims, np.array([rims[0][11], rims[1][11]])] if rng.random() < 0.8 else []
        for rim, sign in zip(rims, (1, -1), strict=True):
            fill_convex_hull(alpha, rim, 255 * opacity)
            if lines and sign * rotation[2, 1] < 0.2:  # this temple faces the camera
                lines.append(np.array([rim[1], self._project(np.array([-0.1, sign * 0.08, 0]), points, rotation)]))
        for line in lines:
            draw_polyline(gray, line, frame_gray, thickness)
            draw_polyline(alpha, line, 255, thickness)
        return create_layer(gray, alpha)

    def _draw_hat(self, points: np.ndarray, rotation: np.ndarray) -> np.ndarray:
        rng = self.rng
        mean_gray = 10 + 230 * rng.random() ** 2
        gray = self._sample_texture(mean_gray)
        alpha = np.zeros_like(gray)
        radius = rng.uniform(0.097, 0.112)
        band_z = rng.uniform(0.008, 0.055) + rng.uniform(0, 0.025) * (COSINES - 1)
        band = np.c_[radius * COSINES - 0.09, 0.85 * radius * SINES, band_z]
        crown = band * (0.65, rng.uniform(0.6, 0.95), 0) + (-0.03, 0, rng.uniform(0.11, 0.14))
        faces_camera = COSINES * rotation[2, 0] + SINES * rotation[2, 1] < (0.25 if rng.random() < 0.8 else 2)
        fill_convex_hull(alpha, self._project(np.r_[band[faces_camera], crown], points, rotation), 255)
        if rng.random() < 0.5:
            is_front = COSINES > 0.2
            extension = COSINES[is_front, None] * (rng.uniform(0.04, 0.08), 0, rng.uniform(-0.012, 0.012))
            brim = self._project(np.r_[band[is_front], band[is_front] + extension], points, rotation)
            shadow = np.zeros_like(alpha)
            fill_convex_hull(shadow, np.r_[brim, np.add(brim, (0, rng.uniform(0, 22)))], rng.uniform(0, 150))
            fill_convex_hull(alpha, brim, 255)
            fill_convex_hull(gray, brim, mean_gray * rng.uniform(0.4, 1))
            return cv2.merge([cv2.multiply(gray, alpha, scale=1 / 255), cv2.max(alpha, cv2.blur(shadow, (7, 7)))])
        return create_layer(gray, alpha)
