"""What one measurement says about who a person is, and how two such descriptors compare."""

import math
from typing import Any, NamedTuple

import numpy as np

from face_tracker_ros.estimation.blur import FACE_REGION, measure_blur
from face_tracker_ros.networks.embedding import compute_embedding
from face_tracker_ros.structures.measurements import Measurement
from face_tracker_ros.structures.sensor_frame import SensorFrame
from face_tracker_ros.tracking.color_descriptor import BLACK_LEVEL, compute_color_descriptor, compute_color_log_odds

# Calibrated on impostors from one studio, who score higher than random people; see benchmarks.embeddings.
LOG_ODDS_GAIN = 42.0
NEUTRAL_COSINE = 0.5
SHARED_DEGRADATION_LOG_ODDS = -3.5  # two people under the same blur, side light or mask look more alike
MIN_FACE_LOG_ODDS = -12.0  # under this the colors cannot change a decision, so they are not compared
MAX_COLOR_OCCLUSION_RATIO = 0.15  # with more, the occluder's color would be taken for skin or hair

# Each degradation is 0 at the first value of its measure, and 1 at the second.
DEGRADATION_RANGES = (
    (0.85, 1.1),  # vertical blur, from measure_blur
    (0.95, 1.15),  # horizontal blur
    (0.15, 0.45),  # light from the image's left: the log ratio of the two halves' brightness
    (-0.15, -0.45),  # light from the right
    (0.4, 0.8),  # a hat or its shadow: the log ratio of the face's brightness to the forehead's
    (0.03, 0.2),  # the occlusion ratio
)
FOREHEAD_REGION = np.s_[10:22, 34:62]  # of the crop
VIEW_DISTANCE_RANGE = (0.25, 0.55)  # likewise for the distance between two view directions: 14 to 32 degrees
ERROR_RATIO_RANGE = (1.0, 1.25)  # and for the ratio of two expected rotation errors


class Descriptor(NamedTuple):
    embedding: np.ndarray
    colors: np.ndarray
    degradations: np.ndarray  # 0 to 1, for each row of DEGRADATION_RANGES
    view_direction: np.ndarray  # the unit vector from the camera to the head, in the head frame
    rotation_error_rad: float  # as the landmark network expects it


def compute_descriptor(frame: SensorFrame, measurement: Measurement) -> Descriptor:
    gray = measurement.crop.gray
    occlusion_ratio = measurement.prediction.occlusion_ratio
    colors = compute_color_descriptor(frame, measurement)
    if occlusion_ratio > MAX_COLOR_OCCLUSION_RATIO:
        colors.fill(np.nan)
    return Descriptor(
        embedding=compute_embedding(gray, measurement.prediction),
        colors=colors,
        degradations=measure_degradations(gray, occlusion_ratio),
        view_direction=measurement.head.rotation[2].copy(),
        rotation_error_rad=measurement.prediction.rotation_error_rad,
    )


def measure_degradations(gray: np.ndarray, occlusion_ratio: float) -> np.ndarray:
    face = gray[FACE_REGION]
    vertical_blur, horizontal_blur = measure_blur(gray)
    middle = face.shape[1] // 2
    asymmetry = _compute_log_ratio(face[:, :middle], face[:, middle:])
    shadow = _compute_log_ratio(face, gray[FOREHEAD_REGION])
    measures = vertical_blur, horizontal_blur, asymmetry, asymmetry, shadow, occlusion_ratio
    return np.array([_compute_ramp(value, *limits) for value, limits in zip(measures, DEGRADATION_RANGES, strict=True)])


def raise_occlusion(descriptor: Descriptor, occlusion_ratio: float) -> Descriptor:
    """Return the descriptor with an occlusion of at least `occlusion_ratio`."""
    degradations = descriptor.degradations.copy()
    degradations[-1] = max(degradations[-1], _compute_ramp(occlusion_ratio, *DEGRADATION_RANGES[-1]))
    return descriptor._replace(degradations=degradations)


def compute_match_log_odds(first: Descriptor, second: Descriptor) -> float:
    """Return the log-odds that two descriptors show one person. An embedding of small norm contributes little."""
    norm_product = math.sqrt(first.embedding.dot(first.embedding) * second.embedding.dot(second.embedding))
    log_odds = LOG_ODDS_GAIN * float(first.embedding @ second.embedding - NEUTRAL_COSINE * norm_product)
    if log_odds < MIN_FACE_LOG_ODDS:
        return log_odds
    log_odds += compute_color_log_odds(first.colors, second.colors)
    shared_degradation = float(np.minimum(first.degradations, second.degradations).max())
    return min(log_odds, max(log_odds + SHARED_DEGRADATION_LOG_ODDS * shared_degradation, 0))


def compute_condition_mismatch(first: Descriptor, second: Descriptor) -> float:
    """Return 0 to 1: how far a difference in view, blur, lighting or occlusion explains a low score."""
    view_mismatch = _compute_ramp(math.dist(first.view_direction, second.view_direction), *VIEW_DISTANCE_RANGE)
    return float(max(view_mismatch, np.abs(first.degradations - second.degradations).max()))


def compute_precision_loss(known: Descriptor, new: Descriptor) -> float:
    """Return 0 to 1: how much harder the new face is to measure. In fast motion, that indicates blur."""
    return _compute_ramp(new.rotation_error_rad / known.rotation_error_rad, *ERROR_RATIO_RANGE)


def interpolate_descriptors(old: Descriptor, new: Descriptor, weight: float) -> Descriptor:
    """Return the mean with `weight` on `new`. A color that one of them lacks comes from the other."""

    def interpolate(first: Any, second: Any) -> Any:
        return first + weight * (second - first)

    mean = Descriptor(*map(interpolate, old, new))
    return mean._replace(colors=np.where(np.isnan(mean.colors), np.fmax(old.colors, new.colors), mean.colors))


def _compute_ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)


def _compute_log_ratio(first: np.ndarray, second: np.ndarray) -> float:
    return math.log((first.sum() / first.size + BLACK_LEVEL) / (second.sum() / second.size + BLACK_LEVEL))
