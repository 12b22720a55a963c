"""The tracker's input for one frame, and the clock that gives it a monotonic time."""

import math
from typing import NamedTuple

import numpy as np

from face_tracker_ros.geometry.camera import Camera

NOMINAL_FRAME_SECONDS = 1 / 30  # the frame period that rates and sigmas are stated for
MIN_TIME_STEP_SECONDS = 1e-4
MAX_TIME_STEP_SECONDS = 1e5  # longer than every timeout


class SensorFrame(NamedTuple):
    image: np.ndarray  # uint8 (row, column, channel), with 1, 3 or 4 channels
    camera: Camera
    time: float  # seconds, from MonotonicClock
    depth: np.ndarray | None = None  # (row, column), registered to `image`: uint16 millimeters or float meters


class MonotonicClock:
    """Converts stamps, which may repeat or jump back, to a strictly increasing time."""

    def __init__(self) -> None:
        self._previous_stamp = math.nan
        self._time = 0.0

    def advance_time(self, stamp: float) -> float:
        """Return seconds since the start. A stamp that is repeated, earlier or not finite adds one nominal frame."""
        step = float(stamp) - self._previous_stamp
        self._previous_stamp = float(stamp)
        is_valid = MIN_TIME_STEP_SECONDS < step < math.inf
        self._time += min(step, MAX_TIME_STEP_SECONDS) if is_valid else NOMINAL_FRAME_SECONDS
        return self._time
