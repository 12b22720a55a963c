"""Distinguishes a person from a picture by blinks, mouth motion and head turns. It is no defense against spoofing.

Neither the face's position nor its roll counts, and turns are measured against the ray from the camera. A camera that
pans, rolls or drives past a picture changes none of these.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from face_tracker_ros.analysis.action_units import BLINK_INDEX, BROW_UNIT_COUNT
from face_tracker_ros.geometry.distances import compute_lateral_distance
from face_tracker_ros.networks.eyes import compute_sigmoid

SAMPLE_PERIOD_SECONDS = 0.09
WINDOW_SAMPLE_COUNT = 5  # a slower change is drift of the fit, or a picture's foreshortening
SETTLING_SECONDS = 0.2  # after a start or an occlusion, the fit moves by itself
SATURATION_PAUSE_SECONDS = 1.0
MAX_TIME_STEP_SECONDS = 1.0  # the face was not observed during a longer gap

# Changes within the window that exceed the noise of tracking a sharp picture.
MIN_ROTATION_RAD = math.radians(3)
MIN_ACTION_UNIT_CHANGE = 0.3
MIN_BLINK_CHANGE = 0.45
MIN_UNIT_CONFIDENCE = 0.5
NOISE_DOUBLING_SPEED_M_PER_SECOND = 0.25  # across the image; motion blur raises that noise

PRIOR_LOG_ODDS = -1.0  # a new face is not live until it shows so
MAX_ABSOLUTE_LOG_ODDS = 3.0
BLINK_LOG_ODDS = 3.5
MOTION_LOG_ODDS = 0.6  # for each sample
STATIC_LOG_ODDS_PER_SECOND = -0.25


class Sample(NamedTuple):
    view_direction: list[float]
    action_units: list[float]
    confidences: list[float]
    position: np.ndarray
    noise_scale: float


class LivenessMonitor:
    """Accumulates the log-odds that one track shows a person."""

    def __init__(self) -> None:
        self.probability = compute_sigmoid(PRIOR_LOG_ODDS)
        self.static_seconds = 0.0  # of observation since the face last moved or blinked
        self._log_odds = PRIOR_LOG_ODDS
        self._samples: deque[Sample] = deque(maxlen=WINDOW_SAMPLE_COUNT)
        self._sample_time = -math.inf
        self._settled_time = -math.inf
        self._blink_threshold = math.inf

    def reset_temporal_state(self, time: float) -> None:
        """A change at a start, or while an occluder passes, is not the face's own motion."""
        self._samples.clear()
        self._settled_time = time + SETTLING_SECONDS
        self._blink_threshold = math.inf

    def add_evidence(self, log_odds: float) -> None:
        self._log_odds = min(max(self._log_odds + log_odds, -MAX_ABSOLUTE_LOG_ODDS), MAX_ABSOLUTE_LOG_ODDS)
        self.probability = compute_sigmoid(self._log_odds)

    def update_liveness(
        self,
        position: np.ndarray,
        view_direction: np.ndarray,
        action_units: np.ndarray,
        confidences: np.ndarray,
        time: float,
    ) -> None:
        """`position` is the head's, in the camera frame, and `view_direction` is its unit vector in the head frame.

        `confidences` are those of `action_units`.
        """
        elapsed_seconds = time - self._sample_time
        is_due = elapsed_seconds >= SAMPLE_PERIOD_SECONDS and time >= self._settled_time
        if not (is_due or action_units[BLINK_INDEX] > self._blink_threshold):  # a blink may last only one frame
            return
        self._sample_time = time
        speed = compute_lateral_distance(position, self._samples[-1].position) / elapsed_seconds if self._samples else 0
        noise_scale = 1 + (speed / NOISE_DOUBLING_SPEED_M_PER_SECOND) ** 2
        sample = Sample(
            view_direction.tolist(), action_units.tolist(), confidences.tolist(), position.copy(), noise_scale
        )
        if self._samples:
            self._compare_with_window(sample, min(elapsed_seconds, MAX_TIME_STEP_SECONDS))
        self._samples.append(sample)
        self._blink_threshold = sample.action_units[BLINK_INDEX] + MIN_BLINK_CHANGE
        if self._log_odds == MAX_ABSOLUTE_LOG_ODDS:  # more evidence would change nothing
            self.reset_temporal_state(time + SATURATION_PAUSE_SECONDS)

    def _compare_with_window(self, sample: Sample, elapsed_seconds: float) -> None:
        noise_scale = max(other.noise_scale for other in (sample, *self._samples))
        reference = self._samples[0]
        unit_changes = _compute_unit_changes(reference, sample)
        blink_change = unit_changes.pop(BLINK_INDEX)
        mouth_changes = unit_changes[BROW_UNIT_COUNT:]  # the brow units of a picture vary with the viewing angle
        motion = max(
            math.dist(sample.view_direction, reference.view_direction) / MIN_ROTATION_RAD,
            max(map(abs, mouth_changes)) / MIN_ACTION_UNIT_CHANGE,
        )
        if blink_change / MIN_BLINK_CHANGE > noise_scale:
            self.static_seconds = 0.0
            self.add_evidence(BLINK_LOG_ODDS)
            self._samples.clear()  # so that the blink counts once
        elif motion > noise_scale:
            self.static_seconds = 0.0
            self.add_evidence(MOTION_LOG_ODDS)
        else:
            self.static_seconds += elapsed_seconds
            self.add_evidence(STATIC_LOG_ODDS_PER_SECOND * elapsed_seconds / noise_scale)


def _compute_unit_changes(old: Sample, new: Sample) -> list[float]:
    """A unit that fades in or out with its confidence has not changed."""
    columns = zip(old.action_units, new.action_units, old.confidences, new.confidences, strict=True)
    return [
        new_unit - old_unit if min(old_confidence, new_confidence) >= MIN_UNIT_CONFIDENCE else 0.0
        for old_unit, new_unit, old_confidence, new_confidence in columns
    ]
