"""The time axis of summaries, plots and comparisons."""

import math

from face_tracker_ros.structures.sensor_frame import NOMINAL_FRAME_SECONDS

MAX_FRAME_SECONDS = 2.0  # a longer interval is a pause in the recording, during which nobody is in view


class FrameTimer:
    """Converts stamps to a time that increases even where they repeat or jump back."""

    def __init__(self) -> None:
        self.time = 0.0  # of the current frame, in seconds from the first
        self.frame_seconds = NOMINAL_FRAME_SECONDS  # the latest regular interval between frames
        self._stamp = math.nan

    def advance_time(self, stamp: float) -> None:
        interval = stamp - self._stamp
        if 0 < interval <= MAX_FRAME_SECONDS:
            self.frame_seconds = interval
        if not math.isnan(self._stamp):
            self.time += interval if interval > 0 else self.frame_seconds
        self._stamp = stamp
