"""Composes scenes of several people from clips of one person: each is a head-and-shoulders sprite on a path."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

FRAME_RATE_HZ = 30
# Lengths are in outer eye spans, from the center of the face.
SPRITE_HALF_WIDTH = 1.8
HEAD_RADII = (1.0, 1.4)
HEAD_OFFSET = -0.25
SHOULDER_RADII = (1.7, 1.0)
SHOULDER_OFFSET = 2.0
FACE_RADII = (0.6, 0.75)
MAX_NOSE_DISTANCE = 0.6
NO_SPRITE = 255


def crop_sprite_images(
    frames: Sequence[np.ndarray], centers_px: np.ndarray, source_eye_span_px: float, eye_span_px: float
) -> list[np.ndarray]:
    """Return a square around the face's center in each frame, scaled from source_eye_span_px to eye_span_px."""
    size_px = 2 * round(SPRITE_HALF_WIDTH * eye_span_px) + 1
    source_size_px = round(size_px * source_eye_span_px / eye_span_px)
    centers = np.broadcast_to(centers_px, (len(frames), 2)).tolist()
    patches = (
        cv2.getRectSubPix(frame, (source_size_px, source_size_px), tuple(center))
        for frame, center in zip(frames, centers, strict=True)
    )
    return [cv2.resize(patch, (size_px, size_px), interpolation=cv2.INTER_AREA) for patch in patches]


@dataclass(frozen=True)
class FaceSprite:
    images: Sequence[np.ndarray]  # from crop_sprite_images; played forward, then backward
    eye_span_px: float
    path: Sequence[tuple[float, float, float]]  # seconds, u, v; the sprite is absent outside this time range

    def get_image_index(self, frame_index: int) -> int:
        last_index = len(self.images) - 1
        return last_index - abs(frame_index % max(2 * last_index, 1) - last_index)

    def get_center_px(self, frame_index: int) -> np.ndarray | None:
        times, *coordinates = np.transpose(self.path)
        time = frame_index / FRAME_RATE_HZ
        if not times[0] <= time <= times[-1]:
            return None
        return np.round([np.interp(time, times, values) for values in coordinates]).astype(int)

    @cached_property
    def silhouette_mask(self) -> np.ndarray:
        return self._draw_ellipse(HEAD_RADII, HEAD_OFFSET) | self._draw_ellipse(SHOULDER_RADII, SHOULDER_OFFSET)

    @cached_property
    def face_mask(self) -> np.ndarray:
        return self._draw_ellipse(FACE_RADII, 0)

    def _draw_ellipse(self, radii: tuple[float, float], vertical_offset: float) -> np.ndarray:
        size_px = len(self.images[0])
        v, u = (np.mgrid[:size_px, :size_px] - size_px // 2) / self.eye_span_px
        return np.hypot(u / radii[0], (v - vertical_offset) / radii[1]) < 1


class SceneFrame(NamedTuple):
    image: np.ndarray
    visible_fractions: np.ndarray  # of each sprite's face: in the image, and not behind another sprite


def compose_frame(background: np.ndarray, sprites: Sequence[FaceSprite], frame_index: int) -> SceneFrame:
    """Draw the sprites over the background. A larger sprite is nearer."""
    image = background.copy()
    sprite_indices = np.full(image.shape[:2], NO_SPRITE, np.uint8)
    image_size = sprite_indices.shape[::-1]
    face_regions = {}
    for index, sprite in sorted(enumerate(sprites), key=lambda item: item[1].eye_span_px):
        if (center := sprite.get_center_px(frame_index)) is None:
            continue
        corner = center - len(sprite.face_mask) // 2
        low = corner.clip(0, image_size)
        high = (corner + len(sprite.face_mask)).clip(0, image_size)
        if (low < high).all():
            image_region = _build_slices(low, high)
            sprite_region = _build_slices(low - corner, high - corner)
            mask = sprite.silhouette_mask[sprite_region]
            sprite_image = sprite.images[sprite.get_image_index(frame_index)]
            cv2.copyTo(sprite_image[sprite_region], mask.view(np.uint8), image[image_region])
            sprite_indices[image_region][mask] = index
            face_regions[index] = image_region, sprite.face_mask[sprite_region]
    frame = SceneFrame(image, np.zeros(len(sprites)))
    for index, (image_region, mask) in face_regions.items():
        face_area = np.count_nonzero(sprites[index].face_mask)
        frame.visible_fractions[index] = np.count_nonzero(sprite_indices[image_region][mask] == index) / face_area
    return frame


def find_sprite_index(
    nose_px: np.ndarray, sprites: Sequence[FaceSprite], frame_index: int, visible_fractions: np.ndarray
) -> int | None:
    """Return the sprite whose face a tracked nose is on. Of two sprites in line, the more visible one wins."""
    costs = {}
    for index, sprite in enumerate(sprites):
        if (center := sprite.get_center_px(frame_index)) is not None:
            distance = np.linalg.norm(nose_px - center) / sprite.eye_span_px
            if distance < MAX_NOSE_DISTANCE:
                costs[index] = distance - visible_fractions[index]
    return min(costs, key=costs.get, default=None)


def _build_slices(low: np.ndarray, high: np.ndarray) -> tuple[slice, slice]:
    return np.s_[low[1] : high[1], low[0] : high[0]]
