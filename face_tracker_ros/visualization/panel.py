"""Draws the panel below the image: the state, the followed face's pose and action units, and the recent events."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from face_tracker_ros.geometry.mesh import ACTION_UNITS
from face_tracker_ros.structures.palette import Color, get_face_color
from face_tracker_ros.structures.results import Event, Face, FrameResult, TrackerState
from face_tracker_ros.visualization.captions import ACTION_UNIT_CAPTIONS, EVENT_CAPTIONS
from face_tracker_ros.visualization.sprites import DARK, WHITE, draw_sprite, render_text

GRAY: Color = (175, 165, 158)
DIM_GRAY: Color = (105, 94, 88)
BAR_BACKGROUND: Color = (72, 61, 55)
AMBER: Color = (60, 190, 255)
AXIS_COLORS = ((70, 70, 255), (80, 220, 80), (255, 140, 70))  # x, y and z, as in RViz

# Pixels of a 640x480 image. Columns spread with the image's width, and everything else grows with the scale.
LAYOUT_WIDTH_PX = 640
PANEL_HEIGHT_PX = 84
MARGIN_PX = 10
TOP_MARGIN_PX = 6
TEXT_ROW_PITCH_PX = 18
ANGLE_VALUE_RIGHT_PX = 72  # from the margin
DEGREE_SIGN_TOP_PX = 6
DEGREE_SIGN_RADIUS_PX = 1.6
AXES_CENTER_PX = (115, 54)  # from the margin
AXIS_WIDTH_PX = 1.6
AXIS_LENGTH_PX = 22
BARS_LEFT_PX = 186
BAR_ROW_COUNT = 3
BAR_COLUMN_PITCH_PX = 108
BAR_ROW_PITCH_PX = 24
BAR_WIDTH_PX = 96
BAR_TOP_PX = 17  # from the top of its caption
BAR_HEIGHT_PX = 3
EVENTS_LEFT_PX = 524
EVENT_ROW_COUNT = 4
TEXTURE_ROW_HEIGHT_PX = 72
TEXTURE_SIZE_PX = 64
TEXTURE_PITCH_PX = 156


def compute_panel_height(scale: float, show_textures: bool) -> int:
    """Return an even height, as video codecs require."""
    return 2 * round(scale * (PANEL_HEIGHT_PX + TEXTURE_ROW_HEIGHT_PX * show_textures) / 2)


class Panel:
    """Draws on `image`, which is as high as `compute_panel_height` says."""

    def __init__(self, image: np.ndarray, scale: float) -> None:
        self._image = image
        self._scale = scale
        self._column_scale = image.shape[1] / LAYOUT_WIDTH_PX
        margin = MARGIN_PX * self._column_scale
        self._angle_right = round(margin + ANGLE_VALUE_RIGHT_PX * scale)
        self._axes_center = round(margin + AXES_CENTER_PX[0] * scale), round(AXES_CENTER_PX[1] * scale)

    def draw_result(self, result: FrameResult, recent_events: Sequence[Event]) -> None:
        """`recent_events` are in chronological order."""
        face = result.faces[0] if result.faces and result.faces[0].followed else None
        is_measured = None if face is None else tuple((face.action_unit_confidences > 0).tolist())
        self._image[:] = _render_background(self._image.shape, self._scale, is_measured)
        self._draw_state(result.state, face)
        if face is not None:
            self._draw_angles(face)
            self._draw_axes(face)
            for index, value in enumerate(face.action_units.tolist()):
                self._draw_bar(index, value, get_face_color(face.id))
        self._draw_events(recent_events)

    def draw_background(self, is_measured: tuple[bool, ...] | None) -> None:
        """`is_measured` has a flag for each action unit, or is None without a face. Other units get a dim caption."""
        cv2.rectangle(self._image, (0, 0), self._image.shape[1::-1], DARK, cv2.FILLED)
        for index, unit in enumerate(ACTION_UNITS):
            color = GRAY if is_measured and is_measured[index] else DIM_GRAY
            self._draw_text(f"{unit[2:]} {ACTION_UNIT_CAPTIONS[unit]}", color, *_get_action_unit_position(index))
            self._draw_bar(index, 1.0, BAR_BACKGROUND)
        if is_measured is not None:
            for row, name in enumerate(("yaw", "pitch", "roll"), 1):
                top = TOP_MARGIN_PX + row * TEXT_ROW_PITCH_PX
                self._draw_text(name, GRAY, MARGIN_PX, top)
                center = self._angle_right + round(2 * self._scale), round((top + DEGREE_SIGN_TOP_PX) * self._scale)
                cv2.circle(self._image, center, round(DEGREE_SIGN_RADIUS_PX * self._scale), WHITE, 1, cv2.LINE_AA)
            radius = round(AXIS_LENGTH_PX * self._scale)
            cv2.circle(self._image, self._axes_center, radius, BAR_BACKGROUND, 1, cv2.LINE_AA)

    def draw_textures(self, textures: dict[str, np.ndarray]) -> None:
        size = round(TEXTURE_SIZE_PX * self._scale)
        top = round(PANEL_HEIGHT_PX * self._scale)
        for index, (name, texture) in enumerate(textures.items()):
            column = MARGIN_PX + index * TEXTURE_PITCH_PX
            left = round(column * self._column_scale)
            self._paste_image(cv2.resize(texture, (size, size))[..., None], left, top)
            self._draw_text(name, GRAY, column, PANEL_HEIGHT_PX, indent_px=TEXTURE_SIZE_PX + 4)

    def _draw_state(self, state: TrackerState, face: Face | None) -> None:
        if face is None:
            self._draw_text(state.value, AMBER if state is TrackerState.WAITING else WHITE, MARGIN_PX, TOP_MARGIN_PX)
        else:
            text = f"#{face.id} followed, {face.confidence:.0%}"
            self._draw_text(text, get_face_color(face.id), MARGIN_PX, TOP_MARGIN_PX)

    def _draw_angles(self, face: Face) -> None:
        for row, angle in enumerate(face.yaw_pitch_roll_deg, 1):
            value = _render_opaque_text(str(round(angle)), WHITE, self._scale)
            top = round((TOP_MARGIN_PX + row * TEXT_ROW_PITCH_PX) * self._scale)
            self._paste_image(value, self._angle_right - value.shape[1], top)

    def _draw_axes(self, face: Face) -> None:
        """The head frame, as seen along the optical axis."""
        center_x, center_y = self._axes_center
        length = AXIS_LENGTH_PX * self._scale
        for (x, y, _), color in reversed(list(zip(face.camera_from_head.T.tolist(), AXIS_COLORS, strict=True))):
            tip = round(center_x + length * x), round(center_y + length * y)
            cv2.line(self._image, self._axes_center, tip, color, round(AXIS_WIDTH_PX * self._scale), cv2.LINE_AA)

    def _draw_events(self, events: Sequence[Event]) -> None:
        """The newest comes first. Blinks are omitted, as they would displace all others."""
        listed = [event for event in reversed(events) if event.name != "blink"][:EVENT_ROW_COUNT]
        if not listed:
            self._draw_text("no recent events", DIM_GRAY, EVENTS_LEFT_PX, TOP_MARGIN_PX)
        for row, event in enumerate(listed):
            text = f"#{event.face_id} {EVENT_CAPTIONS[event.name]}"
            top = TOP_MARGIN_PX + row * TEXT_ROW_PITCH_PX
            self._draw_text(text, get_face_color(event.face_id), EVENTS_LEFT_PX, top)

    def _draw_bar(self, unit_index: int, fraction: float, color: Color) -> None:
        width = round(fraction * BAR_WIDTH_PX * self._column_scale)
        if width > 0:
            column, top = _get_action_unit_position(unit_index)
            left = round(column * self._column_scale + self._scale)
            rectangle = left, round((top + BAR_TOP_PX) * self._scale), width, round(BAR_HEIGHT_PX * self._scale)
            cv2.rectangle(self._image, rectangle, color, cv2.FILLED)

    def _draw_text(self, text: str, color: Color, column: int, top: int, indent_px: int = 0) -> None:
        left = round(column * self._column_scale + indent_px * self._scale)
        self._paste_image(_render_opaque_text(text, color, self._scale), left, round(top * self._scale))

    def _paste_image(self, image: np.ndarray, left: int, top: int) -> None:
        region = self._image[top : top + image.shape[0], left : left + image.shape[1]]
        region[:] = image[: region.shape[0], : region.shape[1]]


def _get_action_unit_position(index: int) -> tuple[int, int]:
    """Return the left and the top of a unit's caption, in layout pixels."""
    column, row = divmod(index, BAR_ROW_COUNT)
    return BARS_LEFT_PX + column * BAR_COLUMN_PITCH_PX, TOP_MARGIN_PX + row * BAR_ROW_PITCH_PX


@lru_cache(maxsize=16)
def _render_background(shape: tuple[int, ...], scale: float, is_measured: tuple[bool, ...] | None) -> np.ndarray:
    image = np.empty(shape, np.uint8)
    Panel(image, scale).draw_background(is_measured)
    return image


@lru_cache(maxsize=512)
def _render_opaque_text(text: str, color: Color, scale: float) -> np.ndarray:
    """Render text on the panel's background, so that each frame copies it instead of blending it."""
    sprite = render_text(text, color, scale)
    image = np.full(sprite.transparency.shape, DARK, np.uint8)
    draw_sprite(image, sprite, 0, 0)
    return image
