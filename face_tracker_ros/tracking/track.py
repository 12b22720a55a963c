"""One person, in view or remembered."""

import math
from enum import Enum, auto
from weakref import WeakSet

import numpy as np

from face_tracker_ros.estimation.estimator import FaceEstimator
from face_tracker_ros.estimation.face_model import FaceModel
from face_tracker_ros.geometry.head_state import HeadState
from face_tracker_ros.structures.measurements import VerifiedDetection
from face_tracker_ros.structures.sensor_frame import SensorFrame
from face_tracker_ros.tracking.association import Continuity, compute_position_likelihood
from face_tracker_ros.tracking.descriptor import Descriptor
from face_tracker_ros.tracking.gallery import Gallery
from face_tracker_ros.tracking.identity import IdentityState, IdentityVerifier

MOTION_SAMPLE_PERIOD_SECONDS = 0.09
MAX_EXTRAPOLATION_SECONDS = 1.0  # how long a hidden person is assumed to keep their velocity
MAX_PRESENCE_GAP_SECONDS = 2.0  # after a longer gap, a person has arrived anew
MAX_RELIABLE_OCCLUSION_RATIO = 0.25  # a larger occluder can displace the fit before the track is lost


class TrackState(Enum):
    """Only TrackManager changes it."""

    ACTIVE = auto()
    LOST = auto()  # the fit or the identity was rejected, or the track duplicated another
    SUSPENDED = auto()  # there was no free slot
    REMOVED = auto()  # timed out, evicted, or merged into another track


class Track:
    head: HeadState  # the last accepted state, in the camera frame
    last_seen_time: float

    def __init__(
        self, track_id: int, model: FaceModel, detection: VerifiedDetection, descriptor: Descriptor, frame: SensorFrame
    ) -> None:
        self.id = track_id
        self.state = TrackState.ACTIVE
        self.created_time = frame.time
        self.arrival_time = frame.time
        self.arrival_position = detection.head.position
        self.cooccurring_tracks: WeakSet[Track] = WeakSet()  # active at the same time, since this one's arrival
        self.model = model
        self.gallery = Gallery(descriptor)
        self._last_verified_time = frame.time
        self._speed_m_per_second = 0.0  # unlike the velocity, it outlasts a restart that is too short to measure it
        self._start_estimator(detection, descriptor, None, frame)

    def resume_estimation(self, detection: VerifiedDetection, descriptor: Descriptor, frame: SensorFrame) -> None:
        if frame.time - self.last_seen_time > MAX_PRESENCE_GAP_SECONDS:
            self.arrival_time = frame.time
            self.arrival_position = detection.head.position
            self.cooccurring_tracks.clear()
        continuity = self.compute_continuity(detection.head.position, frame.time)
        self._start_estimator(detection, descriptor, continuity, frame)

    def update_estimate(self, frame: SensorFrame) -> bool:
        """Return False if the face is lost, or belongs to another person."""
        estimator = self.estimator
        previous_correlation = estimator.appearance_correlation
        if not estimator.update_state(frame):
            return False
        if estimator.last_measurement_time == frame.time:  # a change of appearance forces a measurement
            step_seconds = frame.time - self.last_seen_time
            if not self.identity.verify_identity(frame, step_seconds, self.head, previous_correlation):
                if self.identity.state is IdentityState.REACQUIRED:
                    self._last_verified_time = -math.inf  # or the same evidence would resume the track again
                return False
        if frame.time - self._sample_time > MOTION_SAMPLE_PERIOD_SECONDS:
            self._sample_motion(estimator.head, frame.time)
        estimator.adapt_model()  # only after the identity check, so that another person is never learned
        self.head = estimator.head
        self.last_seen_time = frame.time
        if self.identity.state is not IdentityState.REACQUIRED:
            self._last_verified_time = frame.time
        return True

    def merge_identity(self, known: "Track") -> None:
        """Take over the id and the history of a lost track of the same person."""
        self.id = known.id
        self.created_time = known.created_time
        self.gallery.merge_gallery(known.gallery)

    def compute_continuity(self, position: np.ndarray, time: float) -> Continuity:
        """Relate a face at `position` to this lost track."""
        predicted_position = self.predict_pose(time).position
        lost_seconds = time - self._last_verified_time
        likelihood = compute_position_likelihood(position, self.head.position, predicted_position, lost_seconds)
        return Continuity(likelihood, lost_seconds, self._speed_m_per_second)

    def predict_pose(self, time: float) -> HeadState:
        """Extrapolate the last position of a lost track."""
        elapsed_seconds = min(time - self.last_seen_time, MAX_EXTRAPOLATION_SECONDS)
        return self.head._replace(position=self.head.position + np.multiply(self._velocity, elapsed_seconds))

    def _start_estimator(
        self, detection: VerifiedDetection, descriptor: Descriptor, continuity: Continuity | None, frame: SensorFrame
    ) -> None:
        self.estimator = FaceEstimator(self.model, detection, frame)
        self.estimator.adapt_model()
        self.identity = IdentityVerifier(self.gallery, self.estimator, descriptor, continuity)
        self.head = self.estimator.head
        self.last_unoccluded_pose = self.head
        self.last_seen_time = frame.time
        self._velocity = 0.0, 0.0, 0.0
        self._sample_position = self.head.position
        self._sample_time: float = frame.time

    def _sample_motion(self, head: HeadState, time: float) -> None:
        x, y, z = head.position.tolist()
        previous_x, previous_y, previous_z = self._sample_position.tolist()
        elapsed_seconds = time - self._sample_time
        # Depth is too noisy to extrapolate, so only the lateral motion is kept.
        scale = previous_z / z
        self._velocity = (x * scale - previous_x) / elapsed_seconds, (y * scale - previous_y) / elapsed_seconds, 0.0
        self._speed_m_per_second = math.hypot(*self._velocity)
        self._sample_position = head.position
        self._sample_time = time
        if self.estimator.prediction.occlusion_ratio < MAX_RELIABLE_OCCLUSION_RATIO:
            self.last_unoccluded_pose = head
