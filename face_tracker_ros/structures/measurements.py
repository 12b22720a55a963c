"""What the detector, the landmark network and the masked AAM measure of one face."""

from typing import NamedTuple

import numpy as np

from face_tracker_ros.geometry.crop import FaceCrop
from face_tracker_ros.geometry.head_state import HeadState, rotate_frame


class Detection(NamedTuple):
    score: float  # 0 to 1
    head: HeadState  # in the camera frame; frontal, with the mean shape


class LandmarkPrediction(NamedTuple):
    """The decoded output of the landmark network for one crop."""

    presence: float  # the probability that a face fills the crop
    rotation: np.ndarray  # of the head, relative to the ray through its center
    rotation_error_rad: float  # expected
    coefficients: np.ndarray  # of the expression blendshapes
    points: np.ndarray  # (vertex, uv), in crop pixels
    point_errors_px: np.ndarray  # expected
    occlusion_probability: np.ndarray  # per vertex
    occlusion_ratio: float  # its mean


class MotionPrior(NamedTuple):
    head: HeadState
    # For rotation, translation and expression. They multiply FitConfig's sigmas, after a gap or during fast motion.
    sigma_scales: tuple[float, float, float]


class Measurement(NamedTuple):
    """A crop, the network's prediction for it, and the head that was fitted to it."""

    crop: FaceCrop
    prediction: LandmarkPrediction
    head: HeadState  # in the crop's frame


class VerifiedDetection(NamedTuple):
    """A measurement that both the landmark network and the masked AAM accept as a face."""

    measurement: Measurement
    landmark_offsets: np.ndarray  # (vertex, uv): the AAM's correction to the network's points, in crop pixels
    occlusion_mask: np.ndarray  # per texture pixel; 1 where the AAM found an occluder

    @property
    def head(self) -> HeadState:
        """In the camera frame."""
        return rotate_frame(self.measurement.head, self.measurement.crop.camera_from_crop)
