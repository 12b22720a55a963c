"""Runs all signal filters of one track, and builds its Face."""

import math

import numpy as np

from face_tracker_ros.analysis.action_units import ActionUnitFilter, ExpressionObservation
from face_tracker_ros.analysis.depth import DepthFilter
from face_tracker_ros.analysis.eyes import EyeAnalyzer
from face_tracker_ros.analysis.head_gestures import HeadGestureDetector
from face_tracker_ros.analysis.liveness import MAX_ABSOLUTE_LOG_ODDS, LivenessMonitor
from face_tracker_ros.analysis.pose_uncertainty import estimate_pose_uncertainty
from face_tracker_ros.analysis.speech_activity import SpeechActivityFilter
from face_tracker_ros.estimation.estimator import FaceEstimator
from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.structures.results import Face
from face_tracker_ros.structures.sensor_frame import SensorFrame
from face_tracker_ros.tracking.track import Track


class FaceAnalyzer:
    """One per track. It outlives the loss of the track, as the baselines of the signals do."""

    def __init__(self) -> None:
        self.liveness = LivenessMonitor()
        self.speaking = 0.0  # the probabilities that target selection reads
        self.eye_contact = 0.0
        self.gesture: str | None = None  # recognized in the current frame
        self._gesture_detector = HeadGestureDetector(0.0)
        self._speech_filter = SpeechActivityFilter(0.0)
        self._depth_filter = DepthFilter()
        self._action_unit_filter = ActionUnitFilter()
        self._eye_analyzer = EyeAnalyzer()
        self._sellion_index = load_mesh().get_vertex_index("sellion")
        self._last_update_time = -math.inf

    def update_signals(self, frame: SensorFrame, track: Track) -> None:
        estimator = track.estimator
        elapsed_seconds = frame.time - self._last_update_time
        self._last_update_time = frame.time
        if estimator.start_time == frame.time:
            self._action_unit_filter.reset_temporal_state()
            self._eye_analyzer.reset_temporal_state()
            self._gesture_detector = HeadGestureDetector(frame.time)
            self._speech_filter = SpeechActivityFilter(frame.time)
        if estimator.start_time == frame.time or track.identity.has_appearance_change:
            self.liveness.reset_temporal_state(frame.time)
        self.gesture = self._gesture_detector.detect_gesture(
            estimator.view_direction, estimator.prediction.rotation_error_rad, frame.time
        )
        self.speaking = self._speech_filter.update_probability(
            estimator.head.coefficients, estimator.texture, estimator.prediction.occlusion_probability, frame.time
        )
        if frame.depth is not None or self._depth_filter.is_active:
            self._depth_filter.update_scale(frame, estimator.vertices, estimator.vertex_visibility, elapsed_seconds)
        self._eye_analyzer.update_eyes(frame, estimator.camera_from_head, estimator.vertices, elapsed_seconds)
        self.eye_contact = self._eye_analyzer.contact_probability
        self._update_action_units(estimator, elapsed_seconds)
        unit_filter = self._action_unit_filter
        self.liveness.update_liveness(
            track.head.position, estimator.view_direction, unit_filter.units, unit_filter.confidences, frame.time
        )
        if self._depth_filter.is_flat:  # outweighs any motion, as a screen shows that too
            self.liveness.add_evidence(-2 * MAX_ABSOLUTE_LOG_ODDS)

    def inherit_head_scale(self, earlier: "FaceAnalyzer") -> None:
        """Take what depth measured in an earlier track of the same person, unless it has measured this track."""
        if self._depth_filter.scale is None:
            self._depth_filter = earlier._depth_filter

    def compute_position(self, track: Track, head_scale: float) -> np.ndarray:
        """Return the sellion in the camera frame. `head_scale` applies until depth has measured this head."""
        return track.estimator.vertices[self._sellion_index] * (self._depth_filter.scale or head_scale)

    def build_face(self, track: Track, camera: Camera, is_followed: bool, head_scale: float) -> Face:
        """The arrays are copies, so the caller may keep and change them."""
        estimator = track.estimator
        scale = self._depth_filter.scale or head_scale
        vertices = estimator.vertices.copy() if scale == 1 else estimator.vertices * scale  # a copy is far faster
        position = vertices[self._sellion_index].copy()
        pose_uncertainty = estimate_pose_uncertainty(
            math.hypot(*position.tolist()), estimator.prediction.rotation_error_rad, self._depth_filter.dropout_fraction
        )
        return Face(
            id=track.id,
            followed=is_followed,
            confidence=estimator.confidence,
            position=position,
            camera_from_head=estimator.camera_from_head.copy(),
            action_units=self._action_unit_filter.units.copy(),
            vertices=vertices,
            visibility=estimator.vertex_visibility.copy(),
            camera=camera,
            action_unit_confidences=self._action_unit_filter.confidences.copy(),
            gaze_direction=self._eye_analyzer.compute_gaze_direction(),
            eye_contact=self.eye_contact,
            eye_closure=self._eye_analyzer.closure_filter.closures,
            speaking=self.speaking,
            liveness=self.liveness.probability,
            pose_uncertainty=pose_uncertainty,
        )

    def _update_action_units(self, estimator: FaceEstimator, elapsed_seconds: float) -> None:
        observation = ExpressionObservation(
            estimator.head.coefficients,
            estimator.prediction.coefficients,
            estimator.measurement.prediction.point_errors_px,  # the tracking network's are larger in any image
            estimator.vertex_visibility,
            estimator.view_direction,
            self._eye_analyzer.are_eyes_covered,
        )
        closure_filter = self._eye_analyzer.closure_filter
        self._action_unit_filter.update_units(
            observation, closure_filter.blink, closure_filter.confidence, elapsed_seconds
        )
