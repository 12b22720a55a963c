"""What is learned of one person's face. It outlives the loss of their track."""

import math

import numpy as np

from face_tracker_ros.estimation.frame_fit import EstimatorState, create_estimator_state, fit_frame
from face_tracker_ros.fitting.appearance import MAX_FORGETTING_SECONDS, create_appearance, update_appearance
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.gauss_newton import FitBuffers, FitModel
from face_tracker_ros.fitting.shape import ShapeEstimator
from face_tracker_ros.fitting.texture import PIXEL_COUNT, load_texture_atlas
from face_tracker_ros.fitting.vertex_depth import VertexDepthRefiner
from face_tracker_ros.geometry.head_state import EXPRESSION_COUNT, rotate_frame
from face_tracker_ros.jit import Handle, create_handle
from face_tracker_ros.structures.measurements import Measurement
from face_tracker_ros.structures.sensor_frame import NOMINAL_FRAME_SECONDS, SensorFrame

MIN_APPEARANCE_CORRELATION = 0.45
MIN_COMPARED_PIXEL_COUNT = 200  # of about 1,800; fewer pixels can correlate with anything
SHAPE_UPDATE_PERIOD_SECONDS = 0.19


class FaceModel:
    def __init__(self, config: FitConfig) -> None:
        self._shape_estimator = ShapeEstimator()
        self._depth_refiner = VertexDepthRefiner()
        self._shape_update_time = -math.inf
        # fit_frame does not check types, and would misread an integer in a float field.
        config = FitConfig._make(type(default)(value) for default, value in zip(FitConfig(), config, strict=True))
        self.fit_model = FitModel(self._depth_refiner.basis, load_texture_atlas(), create_appearance(), config)

    @property
    def shape_coefficients(self) -> np.ndarray:
        return self._shape_estimator.coefficients

    def fit_measurement(
        self, frame: SensorFrame, measurement: Measurement, occlusion_mask: np.ndarray
    ) -> tuple[EstimatorState, Handle, float]:
        """Fit the model to a face that has no motion prior. Return its state, its handle and the correlation."""
        coefficients = np.concatenate([measurement.head.coefficients[:EXPRESSION_COUNT], self.shape_coefficients])
        head = rotate_frame(measurement.head._replace(coefficients=coefficients), measurement.crop.camera_from_crop)
        state = create_estimator_state(head, occlusion_mask)
        intrinsics = frame.camera.packed_intrinsics
        handle = create_handle((state, self.fit_model))
        prediction = measurement.prediction
        _, correlation, _ = fit_frame.call(frame.image, intrinsics, handle, prediction, measurement.crop, False)
        return state, handle, correlation

    def matches_appearance(self, frame: SensorFrame, measurement: Measurement) -> bool:
        """Test whether a measured face correlates with the learned appearance. The model does not change."""
        state, _, correlation = self.fit_measurement(frame, measurement, np.zeros(PIXEL_COUNT))
        compared_count = (state.fit.pixel_visibility * np.minimum(self.fit_model.appearance.sample_count, 1)).sum()
        return compared_count > MIN_COMPARED_PIXEL_COUNT and correlation > MIN_APPEARANCE_CORRELATION

    def update_appearance(self, fit: FitBuffers, elapsed_seconds: float, frame_count: int) -> None:
        _, _, appearance, config = self.fit_model
        update_appearance(
            appearance, fit.features, fit.pixel_visibility, elapsed_seconds, config.forgetting_factor, frame_count
        )

    def is_shape_update_due(self, time: float) -> bool:
        return time - self._shape_update_time > SHAPE_UPDATE_PERIOD_SECONDS

    def update_shape(self, fit: FitBuffers, measurement: Measurement, time: float) -> None:
        elapsed_frames = min(time - self._shape_update_time, MAX_FORGETTING_SECONDS) / NOMINAL_FRAME_SECONDS
        self._shape_update_time = time
        focal_px = measurement.crop.focal_px
        config = self.fit_model.config
        self._depth_refiner.update_depths(fit, focal_px, measurement.prediction, config, elapsed_frames)
        self._shape_estimator.update_shape(fit.head, focal_px, measurement.prediction, config)
