"""Text, icons and badges as cached images, because rendering text costs more than the rest of the overlay."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from face_tracker_ros.structures.palette import Color

WHITE: Color = (245, 243, 240)
DARK: Color = (36, 28, 24)

# Lengths are pixels of a 640x480 image, and are multiplied by a scale.
LINE_HEIGHT_PX = 18
BASELINE_PX = 13
ICON_WIDTH_PX = 14
ICON_GAP_PX = 4
BADGE_PADDING_PX = 6
BADGE_RADIUS_PX = 5
STROKE_WIDTH_PX = 1.2
# OpenCV 4 and 5 have different fonts, so the font size is fitted to the width of a reference text.
REFERENCE_TEXT = "brow down"
REFERENCE_WIDTH_PX = 62
FONT = cv2.FONT_HERSHEY_SIMPLEX
MIN_RENDER_SCALE = 4  # smaller sprites are supersampled, as OpenCV's strokes have integer widths and positions

IconPainter = Callable[[np.ndarray, float], None]  # (coverage mask, scale)


class Sprite(NamedTuple):
    premultiplied_bgr: np.ndarray
    transparency: np.ndarray  # three equal channels; 255 leaves the image unchanged

    @property
    def width(self) -> int:
        return self.transparency.shape[1]

    @property
    def height(self) -> int:
        return self.transparency.shape[0]


def draw_sprite(image: np.ndarray, sprite: Sprite, left: int, top: int) -> None:
    """Blend a sprite into `image`, clipped at its right and bottom edges. `left` and `top` are not negative."""
    region = image[top : top + sprite.height, left : left + sprite.width]
    if region.size:
        visible = np.s_[: region.shape[0], : region.shape[1]]
        background = cv2.multiply(region, sprite.transparency[visible], scale=1 / 255)
        cv2.add(background, sprite.premultiplied_bgr[visible], dst=region)


@lru_cache(maxsize=512)
def render_text(
    text: str, color: Color, scale: float, icon: IconPainter | None = None, background: Color | None = None
) -> Sprite:
    """Render one line of ASCII text after an optional icon. With `background`, the result is a rounded badge."""
    factor = math.ceil(MIN_RENDER_SCALE / scale)
    render_scale = scale * factor
    font_size = render_scale * _measure_unit_font_size()
    stroke_width = round(STROKE_WIDTH_PX * render_scale)
    padding = round((1 if background is None else BADGE_PADDING_PX) * render_scale)
    icon_width = 0 if icon is None else round((ICON_WIDTH_PX + ICON_GAP_PX * bool(text)) * render_scale)
    text_width = cv2.getTextSize(text, FONT, font_size, stroke_width)[0][0] if text else 0
    width = math.ceil((2 * padding + icon_width + text_width) / factor)
    height = round(LINE_HEIGHT_PX * scale)

    foreground = np.zeros((height * factor, width * factor), np.uint8)
    origin = padding + icon_width, round(BASELINE_PX * render_scale)
    cv2.putText(foreground, text, origin, FONT, font_size, (255,), stroke_width, cv2.LINE_AA)
    if icon is not None:
        icon(foreground[:, padding:], render_scale)

    opacity = cv2.resize(foreground, (width, height), interpolation=cv2.INTER_AREA)[..., None] / 255
    premultiplied = opacity * color
    if background is not None:
        badge_opacity = (1 - opacity) * _compute_badge_coverage(width, height, BADGE_RADIUS_PX * scale)[..., None]
        premultiplied += badge_opacity * background
        opacity = opacity + badge_opacity
    transparency = (255.5 - 255 * opacity).astype(np.uint8).repeat(3, axis=2)
    return Sprite((premultiplied + 0.5).astype(np.uint8), transparency)


def paint_eye_icon(mask: np.ndarray, scale: float) -> None:
    x = np.linspace(-1, 1, 11)
    lid = np.column_stack([6.5 * x, 4.2 * (1 - x * x)])
    center = np.array([ICON_WIDTH_PX, LINE_HEIGHT_PX]) / 2
    outline = ((np.vstack([lid, -lid]) + center) * scale).round().astype(np.int32)
    cv2.polylines(mask, [outline], True, (255,), round(STROKE_WIDTH_PX * scale), cv2.LINE_AA)
    cv2.circle(mask, tuple((center * scale).round().astype(int).tolist()), round(2.2 * scale), (255,), cv2.FILLED)


def paint_speech_icon(mask: np.ndarray, scale: float) -> None:
    """A waveform of four bars."""
    for index, half_height in enumerate((1.5, 4.5, 2.5, 3.5)):
        x = round((1.5 + 3.6 * index) * scale)
        top = round((LINE_HEIGHT_PX / 2 - half_height) * scale)
        bottom = round((LINE_HEIGHT_PX / 2 + half_height) * scale)
        cv2.line(mask, (x, top), (x, bottom), (255,), round(1.7 * scale), cv2.LINE_AA)


@cache
def _measure_unit_font_size() -> float:
    """Return OpenCV's font size for a scale of 1."""
    return REFERENCE_WIDTH_PX / cv2.getTextSize(REFERENCE_TEXT, FONT, 1.0, 2)[0][0]


@lru_cache(maxsize=64)
def _compute_badge_coverage(width: int, height: int, radius: float) -> np.ndarray:
    """Return each pixel's coverage, 0 to 1, by a rounded rectangle."""
    excess_x = np.maximum(abs(np.arange(width) - (width - 1) / 2) - (width / 2 - radius), 0)
    excess_y = np.maximum(abs(np.arange(height) - (height - 1) / 2) - (height / 2 - radius), 0)
    return np.clip(radius + 0.5 - np.hypot(excess_x, excess_y[:, None]), 0, 1)
