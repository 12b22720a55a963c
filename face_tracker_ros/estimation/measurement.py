"""Measures a head in one image with the landmark network, and tests whether the measurement is usable."""

import math

from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.gauss_newton import fit_landmarks
from face_tracker_ros.fitting.motion import UNINFORMATIVE_SIGMA_SCALES
from face_tracker_ros.geometry.crop import FaceCrop, extract_crop
from face_tracker_ros.geometry.head_state import (
    CROP_SIZE_PX,
    CROP_WIDTH_M,
    Basis,
    HeadState,
    rotate_frame,
    transform_to_crop_frame,
)
from face_tracker_ros.geometry.rotation import compute_relative_rotation_vector
from face_tracker_ros.jit import kernel
from face_tracker_ros.networks.landmarks import predict_landmarks
from face_tracker_ros.structures.measurements import LandmarkPrediction, Measurement, MotionPrior
from face_tracker_ros.structures.sensor_frame import SensorFrame

MAX_RECROP_ITERATIONS = 4
EARLY_REJECT_PRESENCE = 0.35  # with less, another crop is not worth its time
MAX_ROTATION_ERROR_RAD = math.radians(14)  # as the network expects it
# Between the fitted face and the position that the crop was aimed at.
MAX_CROP_ERROR_PX = 6.0
MAX_INITIAL_CROP_ERROR_PX = 2.5  # stricter, because the appearance model retains the error of a track's first pose
MAX_RECOVERABLE_CROP_ERROR_PX = 60.0
FACE_RADIUS_PX = 35  # in a crop
ROLL_ERROR_PX_PER_RAD = 25
# The noise of a landmark fit.
POSITION_NOISE_PX = 0.7
ROTATION_NOISE_RAD = math.radians(2.5)


def measure_head(
    frame: SensorFrame, prior: MotionPrior, crop: FaceCrop, basis: Basis, config: FitConfig
) -> Measurement | None:
    """Run the network on the crop of a predicted head. Crop again while the face is off center, where it is less exact.

    `prior` is in the camera frame. Return None if there is no face, or if the crop does not converge on it.
    """
    is_initial = prior.sigma_scales == UNINFORMATIVE_SIGMA_SCALES
    head = None
    for iteration in range(MAX_RECROP_ITERATIONS):
        if head is not None:
            camera_head = rotate_frame(head, crop.camera_from_crop)
            crop = extract_crop(frame.image, frame.camera, camera_head)
            head = transform_to_crop_frame(camera_head, crop.camera_from_crop)
        prediction = predict_landmarks(crop.gray)
        if not prediction.presence > EARLY_REJECT_PRESENCE:
            return None
        crop_prior = MotionPrior(transform_to_crop_frame(prior.head, crop.camera_from_crop), prior.sigma_scales)
        head = head or crop_prior.head
        if is_initial:
            head = head._replace(rotation=prediction.rotation)
        head = fit_landmarks(basis, head, crop.focal_px, prediction, crop_prior, config)
        crop_error_px = compute_crop_error_px(head, crop.focal_px)
        if crop_error_px < (MAX_INITIAL_CROP_ERROR_PX if is_initial and iteration == 0 else MAX_CROP_ERROR_PX):
            return Measurement(crop, prediction, head)
        if not crop_error_px < MAX_RECOVERABLE_CROP_ERROR_PX:
            return None
    return None


def is_valid_prediction(prediction: LandmarkPrediction, min_presence: float) -> bool:
    return prediction.presence > min_presence and prediction.rotation_error_rad < MAX_ROTATION_ERROR_RAD


@kernel
def is_within_measurement_noise(landmark_head: HeadState, head: HeadState, focal_px: float) -> bool:
    """Test whether `head` agrees with a landmark fit. Both are in the same crop's frame."""
    du = focal_px * (landmark_head.position[0] - head.position[0])
    dv = focal_px * (landmark_head.position[1] - head.position[1])
    radial = FACE_RADIUS_PX * (landmark_head.position[2] - head.position[2])
    position_error_px = math.sqrt(du * du + dv * dv + radial * radial) / head.position[2]
    x, y, z = compute_relative_rotation_vector(head.rotation, landmark_head.rotation)
    return position_error_px < POSITION_NOISE_PX and math.sqrt(x * x + y * y + z * z) < ROTATION_NOISE_RAD


@kernel
def compute_crop_error_px(head: HeadState, focal_px: float) -> float:
    """Return the displacement of the face's outline in its crop, from its offset, its scale and its roll."""
    crop_distance_m = focal_px * CROP_WIDTH_M / CROP_SIZE_PX
    du = focal_px * head.position[0] / crop_distance_m
    dv = focal_px * head.position[1] / crop_distance_m
    radial = FACE_RADIUS_PX * (head.position[2] / crop_distance_m - 1)
    tangential = ROLL_ERROR_PX_PER_RAD * math.atan2(head.rotation[0, 2], -head.rotation[1, 2])
    return math.sqrt(du * du + dv * dv + radial * radial + tangential * tangential)
