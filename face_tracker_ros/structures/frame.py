"""One frame of any source."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from face_tracker_ros.geometry.calibration import Calibration


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a source."""

    image: np.ndarray  # uint8 gray or color, as FaceTracker.track takes it
    stamp_ns: int
    get_bgr_image: Callable[[], np.ndarray]  # returns a new image to draw on; lazy, as few sinks need one
    calibration: Calibration | None = None
    frame_id: str = "camera_optical_frame"
    index: int = 0  # position in the source, from 0
    file_name: str | None = None  # of the image, if the source is an image or a directory of images
    depth: np.ndarray | None = None  # registered to `image`: uint16 millimeters or float32 meters
    is_new_scene: bool = False  # unrelated to the previous frame, so no track may continue into it

    @property
    def stamp(self) -> float:
        return self.stamp_ns / 1e9
