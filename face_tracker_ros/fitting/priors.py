"""The priors of the fit: the network's direct prediction of rotation and expression, and the motion model."""

import math

import numpy as np

from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.geometry.head_state import (
    EXPRESSION_COUNT,
    EXPRESSION_OFFSET,
    ROTATION_OFFSET,
    TRANSLATION_OFFSET,
    HeadState,
)
from face_tracker_ros.geometry.rotation import compute_relative_rotation_vector
from face_tracker_ros.jit import kernel
from face_tracker_ros.structures.measurements import LandmarkPrediction, MotionPrior

# Per expression coefficient. The network is most accurate for the jaw and the eyelids.
NETWORK_EXPRESSION_SIGMAS = np.array([0.4, 0.2, 0.4, 0.4, 0.15, 0.4, 0.4, 0.08, 0.02, *[0.1] * 7])
# A narrow Cauchy term keeps pixel noise out of the expression, and yields to strong photometric evidence.
EXPRESSION_NOISE_SIGMA = 0.05
CAUCHY_WEIGHT = 0.5
# The costs above which these priors lose their influence.
NETWORK_CAUCHY_SCALE = 1e3
MOTION_CAUCHY_SCALE = 3.0


@kernel
def _apply_cauchy_loss(residual: tuple[float, float, float], weight: float, cauchy_scale: float) -> tuple[float, float]:
    """Return the robust weight and the cost."""
    squared_cost = weight * (residual[0] ** 2 + residual[1] ** 2 + residual[2] ** 2)
    return weight / (1 + squared_cost / cauchy_scale), cauchy_scale * math.log1p(squared_cost / cauchy_scale)


@kernel
def _add_rotation_prior(
    equations: np.ndarray,
    head: HeadState,
    rotation: np.ndarray,
    ray: tuple[float, float],
    weight: float,
    cauchy_scale: float,
) -> float:
    """Add a prior on the head's rotation relative to its ray, from `rotation` on the ray (x, y, 1). Return its cost."""
    r = head.rotation
    depth = head.position[2]
    head_ray_x = head.position[0] / depth
    head_ray_y = head.position[1] / depth
    dx = head_ray_x - ray[0]
    dy = head_ray_y - ray[1]
    x, y, z = compute_relative_rotation_vector(r, rotation)
    residual = x + dx * r[1, 0] - dy * r[0, 0], y + dx * r[1, 1] - dy * r[0, 1], z + dx * r[1, 2] - dy * r[0, 2]
    robust_weight, cost = _apply_cauchy_loss(residual, weight, cauchy_scale)
    jacobian = np.empty(EXPRESSION_OFFSET)  # of one component of the negated residual
    for i in range(3):
        for j in range(3):
            jacobian[ROTATION_OFFSET + j] = i == j
        jacobian[TRANSLATION_OFFSET] = -r[1, i] / depth
        jacobian[TRANSLATION_OFFSET + 1] = r[0, i] / depth
        jacobian[TRANSLATION_OFFSET + 2] = (head_ray_x * r[1, i] - head_ray_y * r[0, i]) / depth
        for p in range(EXPRESSION_OFFSET):
            equations[p, -1] += robust_weight * jacobian[p] * residual[i]
            for q in range(EXPRESSION_OFFSET):
                equations[p, q] += robust_weight * jacobian[p] * jacobian[q]
    return cost


@kernel
def add_network_prior(
    equations: np.ndarray, head: HeadState, prediction: LandmarkPrediction, config: FitConfig
) -> float:
    """Add the network's rotation and expression. Return their cost."""
    rotation_weight = 3 * config.network_rotation_weight / prediction.rotation_error_rad**2
    cost = _add_rotation_prior(equations, head, prediction.rotation, (0.0, 0.0), rotation_weight, NETWORK_CAUCHY_SCALE)
    for i in range(EXPRESSION_COUNT):
        residual = prediction.coefficients[i] - head.coefficients[i]
        negative_part = max(-head.coefficients[i], 0.0)
        squared_z_score = (residual / EXPRESSION_NOISE_SIGMA) ** 2
        gaussian_weight = 1 / NETWORK_EXPRESSION_SIGMAS[i] ** 2
        cauchy_weight = CAUCHY_WEIGHT / EXPRESSION_NOISE_SIGMA**2 / (1 + squared_z_score)
        nonnegativity_weight = (negative_part > 0) / EXPRESSION_NOISE_SIGMA**2
        cost += (
            gaussian_weight * residual**2
            + CAUCHY_WEIGHT * math.log1p(squared_z_score)
            + (negative_part / EXPRESSION_NOISE_SIGMA) ** 2
        )
        weight = gaussian_weight + cauchy_weight
        equations[EXPRESSION_OFFSET + i, EXPRESSION_OFFSET + i] += weight + nonnegativity_weight
        equations[EXPRESSION_OFFSET + i, -1] += weight * residual + nonnegativity_weight * negative_part
    return cost


@kernel
def add_pose_prior(equations: np.ndarray, head: HeadState, prior: MotionPrior, config: FitConfig) -> float:
    """Add the motion model's prediction of the rotation and the translation. Return its cost."""
    mean = prior.head
    rotation_scale, translation_scale, _ = prior.sigma_scales
    # A turn of the camera moves the head's ray and its rotation alike, so their difference is what stays predictable.
    mean_ray = mean.position[0] / mean.position[2], mean.position[1] / mean.position[2]
    rotation_weight = (rotation_scale * config.rotation_sigma_rad) ** -2
    cost = _add_rotation_prior(equations, head, mean.rotation, mean_ray, rotation_weight, MOTION_CAUCHY_SCALE)
    translation_residual = (
        mean.position[0] - head.position[0],
        mean.position[1] - head.position[1],
        mean.position[2] - head.position[2],
    )
    translation_weight = (translation_scale * config.translation_sigma_m) ** -2
    robust_weight, translation_cost = _apply_cauchy_loss(translation_residual, translation_weight, MOTION_CAUCHY_SCALE)
    cost += translation_cost
    for i in range(3):
        equations[TRANSLATION_OFFSET + i, TRANSLATION_OFFSET + i] += robust_weight
        equations[TRANSLATION_OFFSET + i, -1] += robust_weight * translation_residual[i]
    return cost


@kernel
def add_motion_prior(equations: np.ndarray, head: HeadState, prior: MotionPrior, config: FitConfig) -> float:
    """Add the motion model's prediction of the pose and the expression. Return its cost."""
    cost = add_pose_prior(equations, head, prior, config)
    mean = prior.head
    _, _, expression_scale = prior.sigma_scales
    expression_weight = (expression_scale * config.expression_sigma) ** -2
    for i in range(EXPRESSION_COUNT):
        residual = mean.coefficients[i] - head.coefficients[i]
        squared_cost = expression_weight * residual * residual
        robust_weight = expression_weight / (1 + squared_cost)
        cost += math.log1p(squared_cost)
        equations[EXPRESSION_OFFSET + i, EXPRESSION_OFFSET + i] += robust_weight
        equations[EXPRESSION_OFFSET + i, -1] += robust_weight * residual
    return cost
