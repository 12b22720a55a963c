"""The debug image: each face's mesh, gaze and label on the camera image, and a panel below it."""

import math

import cv2
import numpy as np

from face_tracker_ros.structures.results import Event, FrameResult
from face_tracker_ros.visualization.captions import EVENT_CAPTIONS
from face_tracker_ros.visualization.face_labels import draw_labels
from face_tracker_ros.visualization.face_mesh import draw_gaze_rays, draw_mesh, project_points
from face_tracker_ros.visualization.panel import Panel, compute_panel_height

REFERENCE_WIDTH_PX = 640  # the layout has a scale of 1 at this size
REFERENCE_HEIGHT_PX = 480
MIN_LEGIBLE_SCALE = 0.75  # a smaller image is enlarged
MAX_ENLARGED_SIDE_PX = 2048
MIN_TEXT_SCALE = 0.375  # an image that is too narrow to reach this scale gets no text
MAX_FULL_LABEL_COUNT = 3  # more faces get compact labels
EVENT_LIST_SECONDS = 5.0
EVENT_BADGE_SECONDS = 1.0
BLINK_BADGE_SECONDS = 0.3
MAX_RECENT_EVENT_COUNT = 64  # bounds the list if the stamps do not advance


class OverlayRenderer:
    """Renders the frames of one stream, in order. Its only state is the recent events."""

    def __init__(self) -> None:
        self._recent_events: list[Event] = []

    def draw(self, bgr: np.ndarray, result: FrameResult, stamp: float, show_textures: bool = False) -> np.ndarray:
        """Return a new image: `bgr`, enlarged by an integer factor if it is too small for text, above the panel."""
        self._update_recent_events(result, stamp)
        zoom = _compute_zoom(bgr)
        height = bgr.shape[0] * zoom
        width = bgr.shape[1] * zoom
        scale = _compute_scale(width, height)
        has_text = scale >= MIN_TEXT_SCALE
        panel_height = compute_panel_height(scale, show_textures) if has_text else 0
        canvas = np.empty((height + panel_height, width, 3), np.uint8)
        image = canvas[:height]
        if zoom == 1 or bgr.shape[:2] == (1, 1):  # OpenCV 4.5.4 cannot resize a single pixel
            image[:] = bgr
        else:
            cv2.resize(bgr, (width, height), dst=image)

        # In reverse, so that the followed face is drawn over the others.
        projections = [(face, project_points(face, face.vertices, zoom)) for face in reversed(result.faces)]
        for face, pixels in projections:
            draw_mesh(image, face, pixels, scale)
            draw_gaze_rays(image, face, zoom, scale)
        if has_text:
            is_compact = len(result.faces) > MAX_FULL_LABEL_COUNT
            for face, pixels in projections:
                draw_labels(image, face, pixels, self._get_badge_events(face.id, stamp), scale, is_compact)
            panel = Panel(canvas[height:], scale)
            panel.draw_result(result, self._recent_events)
            if show_textures:
                panel.draw_textures(result.get_debug_textures())
        return canvas

    def _update_recent_events(self, result: FrameResult, stamp: float) -> None:
        events = [event for event in self._recent_events if 0 <= stamp - event.stamp < EVENT_LIST_SECONDS]
        events += [event for event in result.events if event.name in EVENT_CAPTIONS]
        self._recent_events = events[-MAX_RECENT_EVENT_COUNT:]

    def _get_badge_events(self, face_id: int, stamp: float) -> list[str]:
        return [
            event.name
            for event in self._recent_events
            if event.face_id == face_id
            and stamp - event.stamp < (BLINK_BADGE_SECONDS if event.name == "blink" else EVENT_BADGE_SECONDS)
        ]


def _compute_scale(width: int, height: int) -> float:
    return min(width / REFERENCE_WIDTH_PX, height / REFERENCE_HEIGHT_PX)


def _compute_zoom(image: np.ndarray) -> int:
    height, width = image.shape[:2]
    scale = _compute_scale(width, height)
    if scale >= MIN_LEGIBLE_SCALE:
        return 1
    return max(1, min(math.ceil(1 / scale), MAX_ENLARGED_SIDE_PX // max(width, height)))
