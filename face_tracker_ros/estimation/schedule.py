"""Decides which of FaceEstimator's methods a frame may use. Directions are unit vectors in the head frame."""

import math

# The period between two inferences of the landmark network grows with the track's age, as its model converges.
MEASUREMENT_PERIOD_PER_AGE = 0.4
MAX_MEASUREMENT_PERIOD_SECONDS = 1.0
# A new view direction is measured sooner, as the appearance model has not seen it.
MAX_UNMEASURED_TURN_RAD = 0.15
TURN_MEASUREMENT_PERIOD_SECONDS = 0.35
# So is a face with a large expected error, such as a blurred profile, where the pixels and the small network drift.
MAX_CERTAIN_ERROR_RAD = math.radians(5.5)
UNCERTAIN_MEASUREMENT_PERIOD_SECONDS = 0.12
# And one that its appearance model explains poorly, as when the lighting changes.
MIN_MATCHED_CORRELATION = 0.88
MISMATCH_MEASUREMENT_PERIOD_SECONDS = 0.19

MIN_COASTING_AGE_SECONDS = 0.3  # before that, the appearance model has too few samples
MAX_COASTING_SECONDS = 0.69  # since the last inference of either network

# An alignment is accepted within these limits.
MAX_KEYFRAME_SECONDS = 0.19
MAX_KEYFRAME_TURN_RAD = 0.035
MAX_KEYFRAME_CHANGE = 0.1  # RMS normalized intensity, in one patch
MAX_KEYFRAME_UNIT_CHANGE = 0.12  # in the keyframe's own fit; with more, an expression is under way


class MethodSchedule:
    def __init__(self, time: float, view_direction: list[float], rotation_error_rad: float) -> None:
        """The arguments are those of the measurement that starts the track."""
        self.coasting_end_time = -math.inf
        self._start_time = time
        self._keyframe_end_time = -math.inf
        self._keyframe_direction = view_direction
        self.record_measurement(time, view_direction, rotation_error_rad)

    def record_measurement(self, time: float, view_direction: list[float], rotation_error_rad: float) -> None:
        """Record an inference of the landmark network."""
        self.is_uncertain = rotation_error_rad > MAX_CERTAIN_ERROR_RAD
        self._measurement_time = time
        self._measurement_direction = view_direction

    def record_inference(self, time: float, is_static: bool) -> None:
        """Record an inference of either network."""
        can_coast = is_static and time - self._start_time > MIN_COASTING_AGE_SECONDS
        self.coasting_end_time = time + MAX_COASTING_SECONDS if can_coast else -math.inf

    def record_keyframe(self, time: float, view_direction: list[float], unit_change: float) -> None:
        self._keyframe_end_time = time + MAX_KEYFRAME_SECONDS if unit_change < MAX_KEYFRAME_UNIT_CHANGE else -math.inf
        self._keyframe_direction = view_direction

    def is_measurement_due(self, time: float, view_direction: list[float], correlation: float) -> bool:
        elapsed_seconds = time - self._measurement_time
        if elapsed_seconds > min(
            MEASUREMENT_PERIOD_PER_AGE * (time - self._start_time), MAX_MEASUREMENT_PERIOD_SECONDS
        ):
            return True
        if self.is_uncertain:
            return elapsed_seconds > UNCERTAIN_MEASUREMENT_PERIOD_SECONDS
        if correlation < MIN_MATCHED_CORRELATION:
            return elapsed_seconds > MISMATCH_MEASUREMENT_PERIOD_SECONDS
        return (
            elapsed_seconds > TURN_MEASUREMENT_PERIOD_SECONDS
            and math.dist(view_direction, self._measurement_direction) > MAX_UNMEASURED_TURN_RAD
        )

    def is_alignment_sufficient(self, time: float, view_direction: list[float], change: float) -> bool:
        """`change` is what align_frame returned."""
        return (
            change < MAX_KEYFRAME_CHANGE
            and time < self._keyframe_end_time
            and math.dist(view_direction, self._keyframe_direction) < MAX_KEYFRAME_TURN_RAD
        )
