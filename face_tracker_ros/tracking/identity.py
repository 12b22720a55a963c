"""Verifies that a track is still on the same person, and fills their gallery."""

from enum import Enum, auto

from face_tracker_ros.estimation.estimator import FaceEstimator
from face_tracker_ros.geometry.distances import compute_lateral_distance
from face_tracker_ros.geometry.head_state import HeadState
from face_tracker_ros.structures.sensor_frame import SensorFrame
from face_tracker_ros.tracking.association import MIN_MATCH_LOG_ODDS, Continuity, is_match_rejected
from face_tracker_ros.tracking.descriptor import Descriptor, compute_descriptor, raise_occlusion
from face_tracker_ros.tracking.gallery import Gallery

# An appearance change is a deviation of this size from the moving averages.
MIN_CORRELATION_DROP = 0.08
MIN_OCCLUSION_RISE = 0.12
MOVING_AVERAGE_RATE = 0.3  # per measurement
MAX_DRIFT_CORRELATION = 0.62  # a track that drifts onto another face falls under this
# At a cut from one face to another, a good correlation drops within one frame.
MIN_CORRELATION_BEFORE_CUT = 0.82
MIN_CUT_CORRELATION_DROP = 0.15
MAX_UNBROKEN_GAP_SECONDS = 1.0  # during a longer gap between frames, another person can take the same position
VERIFICATION_WINDOW_SECONDS = 1.5
MAX_CLEAR_DEGRADATION = 0.5
# After a start or a correlation drop, the period between two descriptors triples from the minimum to the maximum.
MIN_DESCRIPTOR_PERIOD_SECONDS = 0.09
MAX_DESCRIPTOR_PERIOD_SECONDS = 8.0
MAX_UNVERIFIED_PERIOD_SECONDS = 0.19


class IdentityState(Enum):
    PENDING = auto()  # a new track without a clear descriptor yet, so it may still be merged into a lost one
    VERIFIED = auto()
    UNVERIFIED = auto()  # the appearance correlation of an unbroken track dropped
    REACQUIRED = auto()  # the track has just resumed after a loss, or after a gap between frames


class IdentityVerifier:
    """Constructed at each start of a track. A gradual change is the same person; an abrupt one must be verified."""

    def __init__(
        self, gallery: Gallery, estimator: FaceEstimator, descriptor: Descriptor, continuity: Continuity | None
    ) -> None:
        """`continuity` is that of a resumed track, and None for a new one."""
        self.state = IdentityState.PENDING if continuity is None else IdentityState.REACQUIRED
        self.descriptor = descriptor  # the last one
        self.last_descriptor_time = estimator.time
        self.has_appearance_change = False
        self._gallery = gallery
        self._estimator = estimator
        self._continuity = continuity or Continuity()
        self._window_start_time = estimator.time
        self._correlation_moving_average = 1.0
        self._occlusion_moving_average = estimator.prediction.occlusion_ratio

    def verify_identity(
        self, frame: SensorFrame, step_seconds: float, previous_head: HeadState, previous_correlation: float
    ) -> bool:
        """Process a new measurement, `step_seconds` after the previous frame. Return False for another person."""
        estimator = self._estimator
        has_drift = self._update_moving_averages()
        has_gap = step_seconds > MAX_UNBROKEN_GAP_SECONDS
        correlation_drop = previous_correlation - estimator.appearance_correlation
        has_cut = previous_correlation > MIN_CORRELATION_BEFORE_CUT and correlation_drop > MIN_CUT_CORRELATION_DROP
        if not (has_drift or has_gap or has_cut or self._is_descriptor_due(frame.time)):
            return True
        self.descriptor = compute_descriptor(frame, estimator.measurement)
        self.last_descriptor_time = frame.time
        speed = compute_lateral_distance(estimator.head.position, previous_head.position) / step_seconds

        if has_gap:
            self._start_verification(IdentityState.REACQUIRED, Continuity(lost_seconds=step_seconds), frame.time)
        elif has_cut and self._is_rejected(Continuity(speed_m_per_second=speed)):
            return False
        elif (has_drift or has_cut) and self.state is not IdentityState.REACQUIRED:
            self._start_verification(IdentityState.UNVERIFIED, Continuity(is_unbroken=True), frame.time)
        is_verifying = self.state in (IdentityState.UNVERIFIED, IdentityState.REACQUIRED)
        if is_verifying and self._is_rejected(self._continuity._replace(speed_m_per_second=speed)):
            return False
        return self._update_state(is_verifying, frame.time)

    def _start_verification(self, state: IdentityState, continuity: Continuity, time: float) -> None:
        if state is not self.state:
            self._window_start_time = time
        self.state = state
        self._continuity = continuity

    def _is_rejected(self, continuity: Continuity) -> bool:
        # The network misses an occluder in single frames, and then misplaces the landmarks.
        descriptor = raise_occlusion(self.descriptor, self._occlusion_moving_average)
        return is_match_rejected(self._gallery.compute_match_evidence(descriptor, continuity))

    def _update_state(self, is_verifying: bool, time: float) -> bool:
        """Return False if a resumed track ends its window with a descriptor that is more likely another person's."""
        has_timed_out = time - self._window_start_time > VERIFICATION_WINDOW_SECONDS
        if is_verifying:
            log_odds = self._gallery.compute_match_log_odds(self.descriptor)
            if log_odds < MIN_MATCH_LOG_ODDS and not has_timed_out:
                return True  # an ambiguous descriptor stays out of the gallery
            if log_odds < 0 and self.state is IdentityState.REACQUIRED:
                return False
        if is_verifying or has_timed_out or self.descriptor.degradations.max() < MAX_CLEAR_DEGRADATION:
            self.state = IdentityState.VERIFIED
        self._gallery.add_descriptor(self.descriptor)
        return True

    def _update_moving_averages(self) -> bool:
        """Return whether the appearance correlation dropped as it does when a track drifts onto another face."""
        correlation = self._estimator.appearance_correlation
        correlation_drop = self._correlation_moving_average - correlation
        occlusion_rise = self._estimator.prediction.occlusion_ratio - self._occlusion_moving_average
        self._correlation_moving_average -= MOVING_AVERAGE_RATE * correlation_drop
        self._occlusion_moving_average += MOVING_AVERAGE_RATE * occlusion_rise
        self.has_appearance_change = correlation_drop > MIN_CORRELATION_DROP or occlusion_rise > MIN_OCCLUSION_RISE
        return correlation_drop > MIN_CORRELATION_DROP and correlation < MAX_DRIFT_CORRELATION

    def _is_descriptor_due(self, time: float) -> bool:
        elapsed_seconds = time - self.last_descriptor_time
        if elapsed_seconds < MIN_DESCRIPTOR_PERIOD_SECONDS:
            return False
        if self.state is not IdentityState.VERIFIED and elapsed_seconds >= MAX_UNVERIFIED_PERIOD_SECONDS:
            return True
        if elapsed_seconds >= min(
            2 * (self.last_descriptor_time - self._window_start_time), MAX_DESCRIPTOR_PERIOD_SECONDS
        ):
            return True
        return self._gallery.get_template(self._estimator.view_direction) is None
