"""Runs the eye network on one face, and passes its prediction to the closure and gaze filters."""

import numpy as np

from face_tracker_ros.analysis.eye_closure import MIN_EYE_VISIBILITY, ClosureFilter
from face_tracker_ros.analysis.eye_gaze import GazeFilter
from face_tracker_ros.networks.eyes import EyeNetwork, EyePrediction
from face_tracker_ros.structures.sensor_frame import SensorFrame


class EyeAnalyzer:
    def __init__(self) -> None:
        self.closure_filter = ClosureFilter()
        self.contact_probability = 0.0
        self.are_eyes_covered = False
        self._network = EyeNetwork()
        self._gaze_filter = GazeFilter()
        self._prediction: EyePrediction | None = None  # the last one that the gaze filter got
        self._pending_seconds = 0.0

    def reset_temporal_state(self) -> None:
        self.closure_filter.reset_temporal_state()
        self._gaze_filter.reset_temporal_state()
        self._prediction = None
        self._pending_seconds = 0.0

    def update_eyes(
        self, frame: SensorFrame, camera_from_head: np.ndarray, vertices: np.ndarray, elapsed_seconds: float
    ) -> None:
        network = self._network
        prediction = network.predict_eyes(frame, camera_from_head, vertices)
        self.closure_filter.update_closure(prediction, network.pixels_per_meter, elapsed_seconds)
        self._pending_seconds += elapsed_seconds
        if prediction is self._prediction:
            return
        self.are_eyes_covered = max(prediction.visibilities) < MIN_EYE_VISIBILITY
        min_closure = min(self.closure_filter.closures if self.closure_filter.confidence else prediction.closures)
        self._gaze_filter.update_gaze(prediction, network.pixels_per_meter, min_closure, self._pending_seconds)
        self.contact_probability = self._gaze_filter.compute_contact_probability(network.facing_rad, min_closure)
        self._prediction = prediction
        self._pending_seconds = 0.0

    def compute_gaze_direction(self) -> np.ndarray | None:
        return self._gaze_filter.compute_direction(self._network.crop_from_camera)
