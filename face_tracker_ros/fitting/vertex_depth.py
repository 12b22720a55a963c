"""Refines the depth of each vertex from the parallax between new frames and the appearance model.

Moving a vertex along the direction from which the appearance was learned does not change that appearance. Only frames
from other directions constrain its position on that line.
"""

import math

import numpy as np

from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.gauss_newton import FitBuffers
from face_tracker_ros.fitting.normal_equations import (
    build_normal_equations,
    marginalize_parameters,
    solve_normal_equations,
)
from face_tracker_ros.fitting.priors import add_network_prior
from face_tracker_ros.geometry.head_state import (
    EXPRESSION_COUNT,
    PARAMETER_COUNT,
    SHAPE_OFFSET,
    Basis,
    compute_point_jacobian,
    deform_mesh,
    load_basis,
)
from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.structures.measurements import LandmarkPrediction

MODE_COUNT = PARAMETER_COUNT - SHAPE_OFFSET  # the depth modes replace the shape blendshapes in the parameter vector
MIN_PARALLAX_RAD = 0.05
MAX_COEFFICIENT = 4.0  # in standard deviations


class VertexDepthRefiner:
    def __init__(self) -> None:
        self.basis = Basis(load_basis().neutral.copy(), load_basis().blendshapes)  # with this person's depths
        self._coefficients = np.zeros(MODE_COUNT)
        self._equations = np.eye(MODE_COUNT, MODE_COUNT + 1)  # the population prior plus all measurements
        self._view_direction_sum = np.zeros(3)  # in the head frame; decays at the appearance model's rate

    def update_depths(
        self,
        fit: FitBuffers,
        focal_px: float,
        prediction: LandmarkPrediction,
        config: FitConfig,
        elapsed_frames: float,
    ) -> None:
        view_direction = fit.head.rotation[2]
        norm = math.hypot(*self._view_direction_sum.tolist())
        mean_direction = self._view_direction_sum / norm if norm else view_direction
        # The first update has no parallax, but it loads the kernels, which would otherwise stall a later frame.
        if not norm or math.dist(view_direction.tolist(), mean_direction.tolist()) > MIN_PARALLAX_RAD:
            self._update_coefficients(fit, focal_px, prediction, config, mean_direction.astype(np.float32))
        decay = (1 - config.forgetting_factor) ** elapsed_frames
        self._view_direction_sum = self._view_direction_sum * decay + view_direction

    def _update_coefficients(
        self, fit: FitBuffers, focal_px: float, prediction: LandmarkPrediction, config: FitConfig, direction: np.ndarray
    ) -> None:
        """Run one information filter step over the depth modes, with pose and expression marginalized."""
        modes = load_mesh().vertex_depth_modes
        blendshapes = np.concatenate([self.basis.blendshapes[:EXPRESSION_COUNT], modes[:, None] * direction[:, None]])
        shape = deform_mesh(self.basis, fit.head.coefficients)
        jacobian = compute_point_jacobian(Basis(shape, blendshapes), fit.head, shape, focal_px, PARAMETER_COUNT)
        joint = build_normal_equations(fit.vertex_terms, jacobian)
        add_network_prior(joint, fit.head, prediction, config)
        marginalize_parameters(joint, SHAPE_OFFSET)
        self._equations[:, -1] = 0
        self._equations += config.vertex_depth_weight * joint[SHAPE_OFFSET:, SHAPE_OFFSET:]
        step, _ = solve_normal_equations(self._equations.copy())
        # fmin and fmax, unlike clip, also replace NaN.
        coefficients = np.fmin(np.fmax(self._coefficients + step, -MAX_COEFFICIENT), MAX_COEFFICIENT)
        self.basis.neutral[:] += direction[:, None] * np.einsum("m,mv->v", coefficients - self._coefficients, modes)
        self._coefficients = coefficients
