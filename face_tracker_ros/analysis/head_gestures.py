"""Recognizes nods and shakes as alternating strokes of the head's pitch or yaw.

The angles are relative to the ray from the camera, so a rotation of the camera does not change them.
"""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np

SETTLING_SECONDS = 0.15  # after a start, the pose converges
MAX_TIME_STEP_SECONDS = 0.25  # a longer gap can hide a stroke
MIN_YAW_COSINE = 0.5  # limits the gain of the pitch, which the ray does not show in a profile

MIN_STROKE_SPEED_DEG_PER_SECOND = 8.0
MAX_STALL_SECONDS = 0.13  # below that speed; then the stroke has ended
MIN_REVERSAL_DEG = 0.7  # above the tracker's jitter
MIN_STROKE_DEG = 1.5

MIN_GESTURE_DEG = 3.8  # a fast stroke of 5 degrees is measured as this much
# An uncertain pose wanders like a small gesture, so above this expected error MIN_GESTURE_DEG grows with its square.
TYPICAL_ROTATION_ERROR_RAD = math.radians(4)
ERROR_TIME_CONSTANT_SECONDS = 0.3
MAX_GESTURE_DEG = 50.0  # with larger strokes, the person looks around
MAX_PAUSE_SECONDS = 0.2  # between two strokes; a look is held for longer
MAX_NOD_SECONDS = 1.05
MIN_NOD_STROKE_RATIO = 0.45  # of the shorter stroke to the longer one
MAX_SHAKE_STROKE_SECONDS = 0.55
MIN_SHAKE_STROKE_RATIO = 0.25  # likewise; the first and the last stroke cover only half of the range
MAX_CROSS_AXIS_RATIO = 0.6  # of the motion about the other axis
REFRACTORY_SECONDS = 0.4  # a stroke that starts within this time of a gesture's last one continues that gesture


Sample = tuple[float, float, float]  # time, angle, angle about the other axis; a plain tuple is built faster


class Stroke(NamedTuple):
    start_time: float
    end_time: float
    angle_deg: float  # signed
    cross_angle_deg: float


class StrokeSegmenter:
    """Splits one angle's trajectory into monotonic strokes."""

    def __init__(self, sample: Sample) -> None:
        self.strokes: deque[Stroke] = deque(maxlen=3)
        self._start = sample
        self._end = sample
        self._direction = 1.0

    def add_sample(self, sample: Sample) -> bool:
        """Return whether a stroke was appended to `strokes`."""
        time, angle_deg, _ = sample
        end_time, end_deg, end_cross_deg = self._end
        advance_deg = self._direction * (angle_deg - end_deg)
        if advance_deg > MIN_STROKE_SPEED_DEG_PER_SECOND * (time - end_time):
            self._end = sample
            return False
        has_reversed = advance_deg <= -MIN_REVERSAL_DEG
        if not has_reversed and time - end_time < MAX_STALL_SECONDS:
            return False
        start_time, start_deg, start_cross_deg = self._start
        self._start = self._end if has_reversed else sample
        self._end = sample
        self._direction = math.copysign(1.0, angle_deg - end_deg)
        if abs(end_deg - start_deg) < MIN_STROKE_DEG:
            return False
        self.strokes.append(Stroke(start_time, end_time, end_deg - start_deg, end_cross_deg - start_cross_deg))
        return True


class HeadGestureDetector:
    """Constructed at each start of a track."""

    def __init__(self, time: float) -> None:
        self._settled_time = time + SETTLING_SECONDS
        self._time = -math.inf
        self._rotation_error_rad = 0.0  # a moving average
        self._elevation_deg = 0.0
        self._pitch_deg = 0.0
        self._yaw_segmenter = StrokeSegmenter((time, 0.0, 0.0))
        self._pitch_segmenter = StrokeSegmenter((time, 0.0, 0.0))
        self._gesture_end_times = {"nod": -math.inf, "shake": -math.inf}

    def detect_gesture(self, view_direction: np.ndarray, rotation_error_rad: float, time: float) -> str | None:
        """Return "nod" or "shake", once for each. `view_direction` is the camera's ray in the head frame."""
        if time < self._settled_time:
            return None
        x, y, z = view_direction.tolist()
        yaw_rad = math.atan2(y, -x)
        yaw_deg = math.degrees(yaw_rad)
        elevation_deg = math.degrees(math.atan2(-z, math.hypot(x, y)))
        self._pitch_deg += (elevation_deg - self._elevation_deg) / max(math.cos(yaw_rad), MIN_YAW_COSINE)
        self._elevation_deg = elevation_deg
        yaw_sample = time, yaw_deg, self._pitch_deg
        pitch_sample = time, self._pitch_deg, yaw_deg
        if time - self._time > MAX_TIME_STEP_SECONDS:
            self._yaw_segmenter = StrokeSegmenter(yaw_sample)
            self._pitch_segmenter = StrokeSegmenter(pitch_sample)
        rate = min((time - self._time) / ERROR_TIME_CONSTANT_SECONDS, 1.0)
        self._rotation_error_rad += rate * (rotation_error_rad - self._rotation_error_rad)
        self._time = time

        gesture = None
        if self._pitch_segmenter.add_sample(pitch_sample):
            strokes = self._pitch_segmenter.strokes
            gesture = self._register_stroke(
                "nod", strokes[-1], is_nod(list(strokes)[-2:], self._compute_min_size_deg())
            )
        if self._yaw_segmenter.add_sample(yaw_sample):
            strokes = self._yaw_segmenter.strokes
            gesture = (
                self._register_stroke("shake", strokes[-1], is_shake(list(strokes), self._compute_min_size_deg()))
                or gesture
            )
        return gesture

    def _compute_min_size_deg(self) -> float:
        return MIN_GESTURE_DEG * max(self._rotation_error_rad / TYPICAL_ROTATION_ERROR_RAD, 1.0) ** 2

    def _register_stroke(self, name: str, stroke: Stroke, completes_gesture: bool) -> str | None:
        is_continuation = stroke.start_time - self._gesture_end_times[name] < REFRACTORY_SECONDS
        is_brief = stroke.end_time - stroke.start_time <= MAX_SHAKE_STROKE_SECONDS
        if completes_gesture or (is_continuation and is_brief):
            self._gesture_end_times[name] = stroke.end_time
        return name if completes_gesture and not is_continuation else None


def is_nod(strokes: list[Stroke], min_size_deg: float) -> bool:
    """Test for a stroke down and one back up."""
    if len(strokes) < 2:
        return False
    down, up = strokes
    return (
        down.angle_deg - up.angle_deg >= 2 * min_size_deg
        and up.end_time - down.start_time <= MAX_NOD_SECONDS
        and _is_oscillation(strokes, MIN_NOD_STROKE_RATIO)
    )


def is_shake(strokes: list[Stroke], min_size_deg: float) -> bool:
    """Test for three strokes, as two are a glance to the side."""
    if len(strokes) < 3:
        return False
    first, middle, last = strokes
    return (
        abs(middle.angle_deg) >= max(min_size_deg, abs(first.angle_deg) / 2, abs(last.angle_deg) / 2)
        and middle.end_time - middle.start_time <= MAX_SHAKE_STROKE_SECONDS
        and _is_oscillation(strokes, MIN_SHAKE_STROKE_RATIO)
    )


def _is_oscillation(strokes: list[Stroke], min_stroke_ratio: float) -> bool:
    for first, second in pairwise(strokes):
        if first.angle_deg * second.angle_deg > 0 or second.start_time - first.end_time > MAX_PAUSE_SECONDS:
            return False
    sizes_deg = [abs(stroke.angle_deg) for stroke in strokes]
    cross_axis_deg = sum(abs(stroke.cross_angle_deg) for stroke in strokes)
    return (
        max(sizes_deg) <= MAX_GESTURE_DEG
        and min(sizes_deg) >= min_stroke_ratio * max(sizes_deg)
        and cross_axis_deg <= MAX_CROSS_AXIS_RATIO * sum(sizes_deg)
    )
