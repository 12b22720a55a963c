"""Converts the eye network's closures to `eye_closure` and to the blink unit, au45."""

import math

from face_tracker_ros.analysis.partial_blink import PartialBlinkDetector
from face_tracker_ros.networks.eyes import EyePrediction

MIN_EYE_VISIBILITY = 0.5
MIN_PIXELS_PER_METER = 220.0  # 14 px between the pupils
# The confidence falls from 1 to 0 across this range of the network's expected closure error. The error is averaged,
# because it also peaks in the middle of each blink.
ERROR_RANGE = (0.15, 0.25)
ERROR_TIME_CONSTANT_SECONDS = 0.5
# The baseline is the closure that this person's open eyes read.
MAX_BASELINE = 0.3
BASELINE_TIME_CONSTANT_SECONDS = 2.0
FULL_CLOSURE = 0.9  # the network's sigmoid does not reach 1
CLOSE_THRESHOLD = 0.5
OPEN_THRESHOLD = 0.3
MIN_BLINK_INTERVAL_SECONDS = 0.25
# Once the open eyes look this far below the camera, a further drop hides them behind the lids as a closure would.
MAX_CLOSURE_PITCH_RAD = math.radians(22)
PITCH_TIME_CONSTANT_SECONDS = 0.3


class ClosureFilter:
    def __init__(self) -> None:
        self.closures = (0.0, 0.0)  # left, right; 0 if they cannot be measured
        self.blink = 0.0
        self.confidence = 0.0
        self._baseline = 0.0
        self._average_error = math.nan
        self._open_pitch_rad = math.nan  # the gaze's moving average while the eyes are open
        self._open_seconds = math.inf
        self._partial_blink_detector = PartialBlinkDetector()

    def reset_temporal_state(self) -> None:
        self.blink = 0.0
        self._average_error = math.nan
        self._open_pitch_rad = math.nan
        self._partial_blink_detector = PartialBlinkDetector()

    def update_closure(self, prediction: EyePrediction, pixels_per_meter: float, elapsed_seconds: float) -> None:
        right, left = prediction.closures
        right_opening_mm, left_opening_mm = prediction.openings_mm
        # A hidden eye most likely does what the other one does.
        if prediction.visibilities[0] < MIN_EYE_VISIBILITY:
            right = left
            right_opening_mm = left_opening_mm
        elif prediction.visibilities[1] < MIN_EYE_VISIBILITY:
            left = right
            left_opening_mm = right_opening_mm
        mean = (left + right) / 2
        self._update_confidence(prediction, pixels_per_meter, elapsed_seconds)
        if mean < OPEN_THRESHOLD:
            self._open_pitch_rad = update_average(
                self._open_pitch_rad, prediction.gaze_pitch_rad, elapsed_seconds / PITCH_TIME_CONSTANT_SECONDS
            )
        elif self._open_pitch_rad > MAX_CLOSURE_PITCH_RAD:
            self.confidence = 0.0
        if not self.confidence:
            self.closures = (0.0, 0.0)
            self.blink = 0.0
            return
        if mean < MAX_BASELINE:
            self._baseline += min(elapsed_seconds / BASELINE_TIME_CONSTANT_SECONDS, 0.1) * (mean - self._baseline)
        self.closures = (self._rescale_closure(left), self._rescale_closure(right))
        self._update_blink(mean, (left_opening_mm + right_opening_mm) / 2, elapsed_seconds)

    def _update_blink(self, closure: float, opening_mm: float, elapsed_seconds: float) -> None:
        level = self._rescale_closure(closure)
        is_still_closed = self.blink >= CLOSE_THRESHOLD and level > OPEN_THRESHOLD
        is_partial_blink = self._partial_blink_detector.detect_blink(opening_mm, elapsed_seconds)
        is_new_blink = is_partial_blink and self._open_seconds > MIN_BLINK_INTERVAL_SECONDS
        self.blink = max(level, CLOSE_THRESHOLD) if is_still_closed or is_new_blink else level
        self._open_seconds = 0.0 if self.blink >= CLOSE_THRESHOLD else self._open_seconds + elapsed_seconds

    def _update_confidence(self, prediction: EyePrediction, pixels_per_meter: float, elapsed_seconds: float) -> None:
        visibility = max(prediction.visibilities)
        if visibility < MIN_EYE_VISIBILITY or pixels_per_meter < MIN_PIXELS_PER_METER:
            self.confidence = 0.0
            return
        error = prediction.closure_errors[prediction.visibilities.index(visibility)]
        self._average_error = update_average(self._average_error, error, elapsed_seconds / ERROR_TIME_CONSTANT_SECONDS)
        low, high = ERROR_RANGE
        self.confidence = visibility * min(max((high - self._average_error) / (high - low), 0.0), 1.0)

    def _rescale_closure(self, closure: float) -> float:
        return min(max((closure - self._baseline) / (FULL_CLOSURE - self._baseline), 0.0), 1.0)


def update_average(average: float, sample: float, gain: float) -> float:
    """Return the next exponential moving average. An average of NaN starts at the sample."""
    return sample if math.isnan(average) else average + min(gain, 1.0) * (sample - average)
