"""Verifies a face hypothesis before a track starts or resumes: first the landmark network, then the masked AAM."""

import math

import numpy as np

from face_tracker_ros.aam.fit import FACE_MISFIT, fit_aam
from face_tracker_ros.estimation.face_model import FaceModel
from face_tracker_ros.estimation.measurement import is_valid_prediction, measure_head
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.motion import UNINFORMATIVE_SIGMA_SCALES
from face_tracker_ros.fitting.texture import PIXEL_COUNT, load_texture_atlas
from face_tracker_ros.geometry.crop import extract_crop
from face_tracker_ros.geometry.head_state import HeadState, load_basis
from face_tracker_ros.geometry.warp import warp_image
from face_tracker_ros.networks.landmarks import TRACKING_CROP_SIZE, predict_landmarks
from face_tracker_ros.structures.measurements import LandmarkPrediction, MotionPrior, VerifiedDetection
from face_tracker_ros.structures.sensor_frame import SensorFrame

MIN_PREFILTER_PRESENCE = 0.25
MIN_INITIAL_PRESENCE = 0.95
MIN_KNOWN_FACE_PRESENCE = 0.8  # for a face that matches a lost track's appearance
MIN_FACE_LOG_ODDS = -2.9
# The network and the AAM have different false positives: a higher AAM fit error needs a higher presence.
LOG_ODDS_PER_FIT_ERROR = 15.0
# The network also expects a large rotation error for an object that only resembles a face.
TYPICAL_ROTATION_ERROR_DEG = 5.0
LOG_ODDS_PER_ROTATION_ERROR_DEG = 1.2
# A mask or sunglasses raise the fit error and lower the presence. False positives are rarely this occluded.
MIN_ACCESSORY_OCCLUSION_RATIO = 0.35
LOG_ODDS_PER_OCCLUSION_RATIO = 30.0
# A face that the network is sure of, where a track was just lost, is likely even if blur raises the fit error.
MIN_REACQUISITION_PRESENCE = 0.998
REACQUISITION_LOG_ODDS = 3.5


def verify_detection(
    frame: SensorFrame,
    initial_pose: HeadState,
    config: FitConfig,
    known_model: FaceModel | None = None,
    use_prefilter: bool = False,
) -> VerifiedDetection | None:
    """Return the face near `initial_pose`, if there is one.

    `known_model` is that of a track that was lost there. A match with its appearance overrides the log-odds test.
    """
    if use_prefilter and not _may_contain_face(frame, initial_pose):
        return None
    crop = extract_crop(frame.image, frame.camera, initial_pose)
    prior = MotionPrior(initial_pose, UNINFORMATIVE_SIGMA_SCALES)
    measurement = measure_head(frame, prior, crop, load_basis(), config)
    min_presence = MIN_INITIAL_PRESENCE if known_model is None else MIN_KNOWN_FACE_PRESENCE
    if measurement is None or not is_valid_prediction(measurement.prediction, min_presence):
        return None
    prediction = measurement.prediction
    if not config.use_aam:
        return VerifiedDetection(measurement, np.zeros_like(prediction.points), np.zeros(PIXEL_COUNT, np.float32))

    aam_fit = fit_aam(
        measurement.crop.gray, prediction.points, measurement.head.rotation, prediction.occlusion_probability
    )
    if aam_fit.misfit > FACE_MISFIT:
        return None
    log_odds = _compute_face_log_odds(prediction, aam_fit.misfit)
    # At a lost track's position, the occluder is more often another head than an accessory, and biases the pose.
    if known_model is None:
        log_odds += _compute_accessory_log_odds(prediction)
    elif prediction.presence > MIN_REACQUISITION_PRESENCE:
        log_odds += REACQUISITION_LOG_ODDS
    is_likely = log_odds >= MIN_FACE_LOG_ODDS and prediction.presence > MIN_INITIAL_PRESENCE
    if not is_likely and not (known_model and known_model.matches_appearance(frame, measurement)):
        return None
    occlusion_mask = warp_image(aam_fit.mask.astype(np.float32), aam_fit.points, load_texture_atlas().warp_map)
    return VerifiedDetection(measurement, aam_fit.points - prediction.points, occlusion_mask.ravel())


def _may_contain_face(frame: SensorFrame, pose: HeadState) -> bool:
    """Most hypotheses are false, and the small network rejects them at a third of the cost."""
    crop = extract_crop(frame.image, frame.camera, pose, TRACKING_CROP_SIZE)
    return predict_landmarks(crop.gray).presence > MIN_PREFILTER_PRESENCE


def _compute_face_log_odds(prediction: LandmarkPrediction, aam_fit_error: float) -> float:
    presence_log_odds = math.log(prediction.presence / (1 - prediction.presence + 1e-12))
    excess_error_deg = max(math.degrees(prediction.rotation_error_rad) - TYPICAL_ROTATION_ERROR_DEG, 0)
    return (
        presence_log_odds - LOG_ODDS_PER_FIT_ERROR * aam_fit_error - LOG_ODDS_PER_ROTATION_ERROR_DEG * excess_error_deg
    )


def _compute_accessory_log_odds(prediction: LandmarkPrediction) -> float:
    return LOG_ODDS_PER_OCCLUSION_RATIO * max(prediction.occlusion_ratio - MIN_ACCESSORY_OCCLUSION_RATIO, 0)
