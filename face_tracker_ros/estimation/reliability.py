"""Decides whether a tracked pose is reliable enough to publish.

The landmark network's expected error is also high for a dark or partly covered face, where the appearance model keeps
the pose right. Under motion blur and at the image's border, the appearance model drifts too. A pose is therefore
withheld only if its risk is high and one of those conditions is present.
"""

import math

import numpy as np

from face_tracker_ros.estimation.blur import FACE_REGION, measure_blur
from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.geometry.rotation import compute_relative_rotation_vector
from face_tracker_ros.structures.measurements import Measurement

MAX_TRUSTED_ERROR_RAD = math.radians(4.2)  # with a lower expected error, a pose is always published
MIN_FACING_COSINE = -0.05  # just past the profile; the network has not learned larger turns
# The risk adds the network's expected error, the appearance mismatch, and the fit's disagreement with the network.
MAX_RISK_RAD = math.radians(9.4)
RISK_RAD_PER_DECORRELATION = math.radians(20)
DISAGREEMENT_WEIGHT = 0.15

MAX_OUTSIDE_FRACTION = 0.3  # of the mesh's vertices
MAX_UNOCCLUDED_RATIO = 0.2  # an occluder's straight edges would defeat the blur test
MIN_BLUR = 1.0  # along the weaker axis; with less, unequal gradients come from the content, such as a cap's brim
# Motion blur removes the gradients along one axis. These are the ranges of vertical over horizontal gradient energy
# that count as sharp. The narrow one applies if either of the next two limits is exceeded.
SHARP_ENERGY_RATIOS = (0.27, 4.6)
NARROW_SHARP_ENERGY_RATIOS = (0.27, 1.75)
SEVERE_ERROR_RAD = math.radians(7.0)
SEVERE_DISAGREEMENT_RAD = math.radians(8)


def is_pose_reliable(
    measurement: Measurement, correlation: float, vertices: np.ndarray, camera: Camera, was_reliable: bool = True
) -> bool:
    """`measurement` is the last one. `correlation` and `vertices` are the current frame's."""
    prediction = measurement.prediction
    if prediction.rotation_error_rad < MAX_TRUSTED_ERROR_RAD:
        return True
    if -measurement.head.rotation[2, 0] < MIN_FACING_COSINE:
        return False
    disagreement_rad = math.hypot(*compute_relative_rotation_vector(measurement.head.rotation, prediction.rotation))
    risk_rad = (
        prediction.rotation_error_rad
        + RISK_RAD_PER_DECORRELATION * (1 - correlation)
        + DISAGREEMENT_WEIGHT * disagreement_rad
    )
    if risk_rad < MAX_RISK_RAD:
        return True
    if _is_truncated(vertices, camera):
        return False
    if prediction.occlusion_ratio > MAX_UNOCCLUDED_RATIO:
        return True
    is_severe = prediction.rotation_error_rad > SEVERE_ERROR_RAD or disagreement_rad > SEVERE_DISAGREEMENT_RAD
    if is_severe and not was_reliable:  # hysteresis, as the gradient energies are noisy
        return max(measure_blur(measurement.crop.gray)) < MIN_BLUR
    return not _is_smeared(measurement.crop.gray, NARROW_SHARP_ENERGY_RATIOS if is_severe else SHARP_ENERGY_RATIOS)


def _is_smeared(gray: np.ndarray, energy_ratios: tuple[float, float]) -> bool:
    vertical_energy, horizontal_energy = (np.square(np.diff(gray[FACE_REGION], axis=axis)).mean() for axis in (0, 1))
    vertical_blur, horizontal_blur = measure_blur(gray)
    min_ratio, max_ratio = energy_ratios
    if vertical_energy <= min_ratio * horizontal_energy:
        return vertical_blur >= MIN_BLUR
    return bool(vertical_energy >= max_ratio * horizontal_energy and horizontal_blur >= MIN_BLUR)


def _is_truncated(vertices: np.ndarray, camera: Camera) -> bool:
    pixels = camera.project(vertices)
    is_outside = ((pixels < 0) | (pixels > (camera.width, camera.height))).any(1)
    return bool(is_outside.mean() > MAX_OUTSIDE_FRACTION)
