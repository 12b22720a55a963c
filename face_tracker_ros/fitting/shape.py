"""Estimates one person's shape coefficients from landmarks that are measured from several view directions."""

import math

import numpy as np

from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.gauss_newton import build_landmark_equations
from face_tracker_ros.fitting.normal_equations import marginalize_parameters, solve_normal_equations
from face_tracker_ros.geometry.head_state import (
    EXPRESSION_COUNT,
    PARAMETER_COUNT,
    SHAPE_COUNT,
    SHAPE_OFFSET,
    HeadState,
    load_basis,
)
from face_tracker_ros.structures.measurements import LandmarkPrediction

ANGLE_BIN_RAD = math.radians(20)
AVERAGING_WINDOW = 50  # measurements per bin


class ShapeEstimator:
    """The network's error is constant while a head is static, so each view direction counts once, as its mean."""

    def __init__(self) -> None:
        self.coefficients = np.zeros(SHAPE_COUNT)
        self._bins: dict[tuple[int, int], tuple[int, np.ndarray]] = {}  # measurement count and mean equations
        self._equations = np.eye(SHAPE_COUNT, SHAPE_COUNT + 1)  # the population prior plus the mean of each bin

    def update_shape(self, head: HeadState, focal_px: float, prediction: LandmarkPrediction, config: FitConfig) -> None:
        """Add one measurement. `head` is in its crop's frame."""
        joint = build_landmark_equations(load_basis(), head, focal_px, prediction, config, PARAMETER_COUNT)
        marginalize_parameters(joint, SHAPE_OFFSET)
        equations = config.shape_weight * joint[SHAPE_OFFSET:, SHAPE_OFFSET:]
        # Linearize about the mean shape, so that equations from different frames can be added.
        equations[:, -1] += (equations[:, :-1] * head.coefficients[EXPRESSION_COUNT:]).sum(1)

        direction_bin = _get_direction_bin(head)
        count, mean = self._bins.get(direction_bin, (0, np.zeros_like(equations)))
        # The initial zero counts as one measurement, so that a new bin changes the shape gradually.
        change = (equations - mean) / min(count + 2, AVERAGING_WINDOW)
        self._bins[direction_bin] = count + 1, mean + change
        self._equations += change
        self.coefficients, _ = solve_normal_equations(self._equations.copy())


def _get_direction_bin(head: HeadState) -> tuple[int, int]:
    forward, left, up = (-head.rotation[2]).tolist()
    azimuth = math.atan2(left, forward)
    elevation = math.atan2(up, math.hypot(left, forward))
    return round(azimuth / ANGLE_BIN_RAD), round(elevation / ANGLE_BIN_RAD)
