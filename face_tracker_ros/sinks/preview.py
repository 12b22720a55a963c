"""A window that shows the overlay of a live source."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator

import cv2

from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.results import FrameResult
from face_tracker_ros.visualization.overlay import OverlayRenderer

WINDOW_TITLE = "face-tracker (q to quit)"
QUIT_KEYS = (ord("q"), 27)  # 27 is Esc

log = logging.getLogger("face_tracker_ros")


class PreviewWindow:
    """Does nothing where no window can be opened."""

    def __init__(self, show_textures: bool) -> None:
        self._show_textures = show_textures
        self._renderer = OverlayRenderer()
        self._is_open = _open_window()

    def __enter__(self) -> "PreviewWindow":
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_open:
            cv2.destroyAllWindows()

    def show_frames(self, frames: Iterable[tuple[Frame, FrameResult]]) -> Iterator[tuple[Frame, FrameResult]]:
        """Shows and passes on each frame, until a quit key is pressed."""
        for frame, result in frames:
            yield frame, result
            if self._is_open:
                overlay = self._renderer.draw(frame.get_bgr_image(), result, frame.stamp, self._show_textures)
                cv2.imshow(WINDOW_TITLE, overlay)
                if cv2.waitKey(1) & 0xFF in QUIT_KEYS:
                    return


def _open_window() -> bool:
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        log.info("No preview: there is no display. Ctrl-C stops.")
        return False
    try:
        cv2.namedWindow(WINDOW_TITLE)
    except cv2.error:
        log.info("No preview: this OpenCV build has no GUI support (pip's opencv-python has). Ctrl-C stops.")
        return False
    return True
