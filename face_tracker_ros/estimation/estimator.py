"""Estimates the state of one face from frame to frame, with the cheapest of four methods that suffices.

1. Alignment: while the face hardly changes, it moves rigidly from the last full fit, its keyframe.
2. Coasting: while its texture is static, the full fit needs no network.
3. The small tracking network anchors the fit while the texture changes, as in speech or a turn.
4. The landmark network runs once a second, after a turn, and when the small one is uncertain. Only it ends a track.
"""

import math

import numpy as np

from face_tracker_ros.estimation.face_model import MIN_APPEARANCE_CORRELATION, FaceModel
from face_tracker_ros.estimation.frame_fit import align_frame, capture_keyframe, fit_frame, store_reference
from face_tracker_ros.estimation.measurement import (
    EARLY_REJECT_PRESENCE,
    MAX_CROP_ERROR_PX,
    MAX_RECOVERABLE_CROP_ERROR_PX,
    MAX_RECROP_ITERATIONS,
    is_valid_prediction,
)
from face_tracker_ros.estimation.reliability import is_pose_reliable
from face_tracker_ros.estimation.schedule import MethodSchedule
from face_tracker_ros.fitting.appearance import MAX_FORGETTING_SECONDS
from face_tracker_ros.fitting.motion import advance_motion
from face_tracker_ros.fitting.texture import EDGE_CHANNEL, INTENSITY_CHANNEL, TEXTURE_HEIGHT, TEXTURE_WIDTH
from face_tracker_ros.geometry.crop import FaceCrop, extract_crop
from face_tracker_ros.geometry.head_state import EXPRESSION_COUNT, copy_head_state
from face_tracker_ros.networks.landmarks import TRACKING_CROP_SIZE, predict_landmarks
from face_tracker_ros.structures.measurements import LandmarkPrediction, Measurement, VerifiedDetection
from face_tracker_ros.structures.sensor_frame import SensorFrame

MIN_TRACKING_PRESENCE = 0.5
# With less, the face must also match its appearance model: the network takes some hands for an occluded face.
HIGH_CONFIDENCE_PRESENCE = 0.999
HALF_CONFIDENCE_ERROR_RAD = math.radians(6)
# A new appearance model matches its own few samples at any pose, so its correlation is capped at first.
MAX_INITIAL_CORRELATION = 0.9
INITIAL_SECONDS = 0.3
# The small network's result is accepted within these limits.
MIN_SMALL_NETWORK_PRESENCE = 0.99
MAX_SMALL_NETWORK_ERROR_RAD = math.radians(6)
MAX_CORRELATION_DROP = 0.08  # since the previous fit; this also ends coasting
AAM_TIME_CONSTANT_SECONDS = 0.3  # the AAM's corrections decay, because occluders move
AAM_DURATION_SECONDS = 5 * AAM_TIME_CONSTANT_SECONDS


class FaceEstimator:
    """Constructed at each start of a track. Its arrays are buffers, which the next frame overwrites."""

    def __init__(self, model: FaceModel, detection: VerifiedDetection, frame: SensorFrame) -> None:
        self._model = model
        self._detection = detection
        self.start_time = frame.time
        self.time = frame.time  # of the last update
        self.last_measurement_time = frame.time
        self._fit_time = frame.time  # of the last full fit
        self._unlearned_frame_count = 0
        self._learning_time = frame.time - MAX_FORGETTING_SECONDS

        # The last output of either network, and the last measurement by the landmark network.
        self.prediction = self._apply_aam_offsets(detection.measurement.prediction)
        self.measurement = detection.measurement._replace(prediction=self.prediction)
        self._state, self._handle, self.appearance_correlation = model.fit_measurement(
            frame, self.measurement, detection.occlusion_mask
        )
        fit = self._state.fit
        self.vertices = self._state.vertices  # (vertex, xyz) in the camera frame, for a head of average size
        self.camera_from_head = self._state.camera_from_head  # the published rotation
        self.view_direction = fit.head.rotation[2]  # the unit direction from the camera to the head, in the head frame
        self.vertex_visibility = fit.vertex_visibility
        self.texture = fit.texture  # shape-free and gray
        self.head = copy_head_state(self._state.motion.head)  # in the camera frame; a new object in each frame
        self._schedule = MethodSchedule(frame.time, self.view_direction.tolist(), self.prediction.rotation_error_rad)
        # An unreliable pose is tracked, but not published.
        self.is_reliable = self._test_reliability(frame, was_reliable=True)

    @property
    def confidence(self) -> float:
        prediction = self.prediction
        return prediction.presence / (1 + (prediction.rotation_error_rad / HALF_CONFIDENCE_ERROR_RAD) ** 2)

    def update_state(self, frame: SensorFrame) -> bool:
        """Estimate the state in a new frame. Return False if the face is lost."""
        step_seconds = frame.time - self.time
        self.time = frame.time
        is_measurement_due = self._schedule.is_measurement_due(
            frame.time, self.view_direction.tolist(), self.appearance_correlation
        )
        if frame.time < self._schedule.coasting_end_time:
            is_aligned = self._align_with_keyframe(frame, step_seconds)
        else:
            advance_motion(self._state.motion, step_seconds)
            is_aligned = False
        if (is_measurement_due or not is_aligned) and not self._fit_fully(frame, is_measurement_due):
            return False
        self.head = copy_head_state(self._state.motion.head)
        self.is_reliable = self._test_reliability(frame, self.is_reliable)
        return True

    def adapt_model(self) -> None:
        """Update the face model from the current frame."""
        self._unlearned_frame_count += 1
        if self._fit_time != self.time:
            return
        self._model.update_appearance(self._state.fit, self.time - self._learning_time, self._unlearned_frame_count)
        self._unlearned_frame_count = 0
        self._learning_time = self.time
        if self.last_measurement_time == self.time and self._model.is_shape_update_due(self.time):
            self._model.update_shape(self._state.fit, self.measurement, self.time)
            self._state.motion.head.coefficients[EXPRESSION_COUNT:] = self._model.shape_coefficients

    def get_debug_textures(self) -> dict[str, np.ndarray]:
        """Return the fit's internal textures as uint8 images."""
        fit = self._state.fit
        _, atlas, appearance, _ = self._model.fit_model
        textures = {
            "texture": fit.texture * atlas.warp_map.inside.ravel(),
            "mean": (128 + 400 * appearance.mean[INTENSITY_CHANNEL]) * atlas.skin_mask,
            "edges": (400 * fit.features[EDGE_CHANNEL] - 70) * atlas.skin_mask,
            "mask": 255 * fit.pixel_weights,
        }
        shape = TEXTURE_HEIGHT, TEXTURE_WIDTH
        return {name: texture.clip(0, 255).astype(np.uint8).reshape(shape) for name, texture in textures.items()}

    def _align_with_keyframe(self, frame: SensorFrame, step_seconds: float) -> bool:
        """Return whether the alignment suffices. If not, it is still the start of the full fit."""
        change = align_frame.call(frame.image, frame.camera.packed_intrinsics, self._handle, step_seconds)
        return self._schedule.is_alignment_sufficient(frame.time, self.view_direction.tolist(), change)

    def _fit_fully(self, frame: SensorFrame, is_measurement_due: bool) -> bool:
        is_fitted = not is_measurement_due and (self._fit_by_coasting(frame) or self._fit_with_small_network(frame))
        if not (is_fitted or self._fit_with_landmark_network(frame)):
            return False
        self._fit_time = frame.time
        if frame.time < self._schedule.coasting_end_time:
            unit_change = capture_keyframe.call(frame.image, frame.camera.packed_intrinsics, self._handle)
            self._schedule.record_keyframe(frame.time, self.view_direction.tolist(), unit_change)
        return True

    def _fit_by_coasting(self, frame: SensorFrame) -> bool:
        if frame.time >= self._schedule.coasting_end_time:
            return False
        _, correlation, is_static = self._fit_image(frame, self.prediction, self.measurement.crop, is_coasting=True)
        # In a hazy image, another face can pass as static, but it lowers the correlation.
        if not (is_static and correlation > self.appearance_correlation - MAX_CORRELATION_DROP):
            return False
        self.appearance_correlation = correlation
        store_reference(self._state, is_inference=False)
        return True

    def _fit_with_small_network(self, frame: SensorFrame) -> bool:
        if self._schedule.is_uncertain and self.last_measurement_time == self._fit_time:
            return False  # it is less certain than the landmark network was in the last fit
        crop = extract_crop(frame.image, frame.camera, self._state.motion.head, TRACKING_CROP_SIZE)
        prediction = predict_landmarks(crop.gray)
        if not (
            prediction.presence > MIN_SMALL_NETWORK_PRESENCE
            and prediction.rotation_error_rad < MAX_SMALL_NETWORK_ERROR_RAD
        ):
            return False
        prediction = self._apply_aam_offsets(prediction)
        _, correlation, is_static = self._fit_image(frame, prediction, crop)
        if not correlation > max(self.appearance_correlation - MAX_CORRELATION_DROP, MIN_APPEARANCE_CORRELATION):
            return False
        self._accept_prediction(prediction, correlation, is_static)
        return True

    def _fit_with_landmark_network(self, frame: SensorFrame) -> bool:
        if self.last_measurement_time - self.start_time < AAM_DURATION_SECONDS:
            np.multiply(self._detection.occlusion_mask, self._get_aam_weight(), out=self._state.occlusion_mask)
        for _ in range(MAX_RECROP_ITERATIONS):
            crop = extract_crop(frame.image, frame.camera, self._state.motion.head)
            prediction = self._apply_aam_offsets(predict_landmarks(crop.gray))
            if not prediction.presence > EARLY_REJECT_PRESENCE:
                return False
            crop_error_px, correlation, is_static = self._fit_image(frame, prediction, crop)
            if not MAX_CROP_ERROR_PX <= crop_error_px < MAX_RECOVERABLE_CROP_ERROR_PX:
                break
        if not (crop_error_px < MAX_CROP_ERROR_PX and is_valid_prediction(prediction, MIN_TRACKING_PRESENCE)):
            return False
        is_confident = prediction.presence > HIGH_CONFIDENCE_PRESENCE
        if not (is_confident or correlation > MIN_APPEARANCE_CORRELATION):
            return False
        head = copy_head_state(self._state.fit.head)
        self.measurement = Measurement(crop, prediction, head)
        self.last_measurement_time = frame.time
        self._schedule.record_measurement(frame.time, self.view_direction.tolist(), prediction.rotation_error_rad)
        self._accept_prediction(prediction, correlation, is_static and is_confident)
        return True

    def _fit_image(
        self, frame: SensorFrame, prediction: LandmarkPrediction, crop: FaceCrop, is_coasting: bool = False
    ) -> tuple[float, float, bool]:
        intrinsics = frame.camera.packed_intrinsics
        return fit_frame.call(frame.image, intrinsics, self._handle, prediction, crop, is_coasting)

    def _accept_prediction(self, prediction: LandmarkPrediction, correlation: float, is_static: bool) -> None:
        self.prediction = prediction
        self.appearance_correlation = correlation
        store_reference(self._state, is_inference=True)
        self._schedule.record_inference(self.time, is_static)

    def _test_reliability(self, frame: SensorFrame, was_reliable: bool) -> bool:
        correlation = self.appearance_correlation
        if self.time - self.start_time < INITIAL_SECONDS:
            correlation = min(correlation, MAX_INITIAL_CORRELATION)
        return is_pose_reliable(self.measurement, correlation, self.vertices, frame.camera, was_reliable)

    def _get_aam_weight(self) -> float:
        age_seconds = self.time - self.start_time
        return math.exp(-age_seconds / AAM_TIME_CONSTANT_SECONDS) if age_seconds < AAM_DURATION_SECONDS else 0.0

    def _apply_aam_offsets(self, prediction: LandmarkPrediction) -> LandmarkPrediction:
        weight = self._get_aam_weight()
        if not weight:
            return prediction
        return prediction._replace(points=prediction.points + weight * self._detection.landmark_offsets)
