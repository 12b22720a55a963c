"""Converts fitted expression coefficients to action units, which are 0 for this person's neutral face.

Shape errors appear as faint expressions that vary as the head turns, so each view direction has its own baseline.
The blink, au45, comes from the eye network instead: see eye_closure.py.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from face_tracker_ros.geometry.mesh import ACTION_UNITS, load_mesh
from face_tracker_ros.jit import Handle, PrecompiledKernel, create_handle, inline_kernel, kernel

UNIT_COUNT = len(ACTION_UNITS)
BLINK_INDEX = ACTION_UNITS.index("au45")
FITTED_UNIT_COUNT = BLINK_INDEX  # the blink is the last unit
BROW_UNIT_COUNT = 3  # the first units
SMILE_INDEX = ACTION_UNITS.index("au12")
LIP_DEPRESSOR_INDEX = ACTION_UNITS.index("au15")
NOISE_LEVEL = 0.13  # a value of this size is halved, and a large one is hardly changed
MAX_TIME_STEP_SECONDS = 0.2

# A unit's confidence falls from 1 to 0 across each range. Both apply to the more visible side of the face.
VISIBILITY_RANGE = (0.92, 0.75)
POINT_ERROR_RANGE_PX = (1.5, 2.2)  # expected by the landmark network, at the unit's vertices
# The photometric fit finds faint expressions that the network misses, but in a poor image it also drifts.
# Across this range of point errors, the fit's allowed excess over the network's coefficient falls to the minimum.
EXCESS_ERROR_RANGE_PX = (0.85, 1.05)
MIN_ALLOWED_EXCESS = 0.2
# The network's coefficients get noisy too. Across this range of point errors, the noise level rises to the maximum.
NOISE_ERROR_RANGE_PX = (1.0, 1.4)
MAX_NOISE_LEVEL = 0.4
# An excess that builds up while the head turns is drift, and is subtracted: partly from the first angle, then fully.
DRIFT_TURN_RANGE_RAD = (0.1, 0.2)

# A higher coefficient is an expression, however it began.
MAX_BASELINE = np.array([0.35, 0.4, 0.45, 0.35, 0.22, 0.3, 0.2, 0.15])
BASELINE_WINDOW_SECONDS = 20.0
BASELINE_PRIOR_SECONDS = 0.3  # the weight of the mean face's baseline, which is 0
# An onset is a rise above the coefficient's moving average that a turn of the head does not explain. It suspends the
# unit's baseline update until the unit is released: it is back at its baseline, or at its level before the onset.
ONSET_TIME_CONSTANT_SECONDS = 0.5
MIN_ONSET_RISE = 0.1
ONSET_RISE_PER_RAD = 0.4  # of the view direction's change
MAX_RELEASED_LEVEL = 0.08
MAX_HOLD_SECONDS = 120.0  # a change of lighting can imitate an onset
# The view directions are a square grid over y and z in the head frame.
GRID_STEP_COUNT = 4  # from frontal to profile
BASELINE_BANDWIDTH_RAD = 0.09
DIRECTIONS = np.mgrid[-GRID_STEP_COUNT : GRID_STEP_COUNT + 1, -GRID_STEP_COUNT : GRID_STEP_COUNT + 1]
DIRECTIONS = DIRECTIONS.reshape(2, -1).T / GRID_STEP_COUNT

LEVEL_ROW, SECONDS_ROW = range(2)  # of the baselines
# Rows of the filter state, which has a column for each unit.
EXCESS_ROW, DRIFT_ROW, COEFFICIENT_ROW, CONFIDENCE_ROW = range(4)
AVERAGE_ROW, HOLD_SECONDS_ROW, BASELINE_ROW, PRE_ONSET_ROW, NOISE_ROW, OUTPUT_ROW = range(4, 10)


class ExpressionObservation(NamedTuple):
    fitted_coefficients: np.ndarray
    network_coefficients: np.ndarray
    point_errors_px: np.ndarray
    vertex_visibility: np.ndarray
    view_direction: np.ndarray  # a unit vector in the head frame
    are_eyes_covered: bool


@cache
def compute_vertex_weights() -> np.ndarray:
    """Return (unit, side, vertex): each vertex's fraction of a unit's squared displacement on one side of the face."""
    mesh = load_mesh()
    is_on_side = np.outer((1, -1), mesh.neutral[:, 1]) > -0.001  # the midline is on both
    displacement = (mesh.expression_blendshapes[:FITTED_UNIT_COUNT, None] ** 2).sum(3) * is_on_side
    return np.ascontiguousarray(displacement / displacement.sum(2, keepdims=True))


class ActionUnitFilter:
    """`units` and `confidences` are in the order of ACTION_UNITS, and are overwritten by each update."""

    def __init__(self) -> None:
        baselines = np.zeros((2, len(DIRECTIONS), FITTED_UNIT_COUNT))
        self._state = np.zeros((OUTPUT_ROW + 1, UNIT_COUNT))
        self._average_direction = np.empty(3)
        self._handle = create_handle((self._state, baselines, self._average_direction, compute_vertex_weights()))
        self.units = self._state[OUTPUT_ROW]
        self.confidences = self._state[CONFIDENCE_ROW]
        self.reset_temporal_state()

    def reset_temporal_state(self) -> None:
        """Keep the baselines and the held units. The next frame is no onset."""
        self._state[AVERAGE_ROW] = math.inf
        self._average_direction.fill(math.nan)

    def update_units(
        self, observation: ExpressionObservation, blink: float, blink_confidence: float, elapsed_seconds: float
    ) -> None:
        _update_units_kernel.call(self._handle, observation, blink, blink_confidence, elapsed_seconds)


@kernel
def _update_units(
    handle: Handle, observation: ExpressionObservation, blink: float, blink_confidence: float, elapsed_seconds: float
) -> None:
    state, baselines, average_direction, vertex_weights = handle.value
    fitted, network, point_errors_px, vertex_visibility, view_direction, are_eyes_covered = observation
    elapsed_seconds = min(elapsed_seconds, MAX_TIME_STEP_SECONDS)
    turn_rad = _measure_turn_rad(average_direction, view_direction, elapsed_seconds)
    measure_units(state, vertex_weights, fitted, network, point_errors_px, vertex_visibility, turn_rad)
    for unit in range(BROW_UNIT_COUNT if are_eyes_covered else 0):  # the rim of sunglasses is taken for the brows
        state[CONFIDENCE_ROW, unit] = 0
    filter_units(state, baselines, view_direction, turn_rad, elapsed_seconds)
    state[OUTPUT_ROW, BLINK_INDEX] = blink
    state[CONFIDENCE_ROW, BLINK_INDEX] = blink_confidence


_update_units_kernel = PrecompiledKernel(_update_units)


@inline_kernel
def _measure_turn_rad(average_direction: np.ndarray, view_direction: np.ndarray, elapsed_seconds: float) -> float:
    """Update the view direction's moving average, which starts as NaN. Return the approximate angle between them."""
    retention = math.exp(-elapsed_seconds / ONSET_TIME_CONSTANT_SECONDS)
    squared_angle = 0.0
    for i in range(1, 3):
        difference = 0.0 if math.isnan(average_direction[i]) else retention * (view_direction[i] - average_direction[i])
        average_direction[i] = view_direction[i] - difference
        squared_angle += difference**2
    return math.sqrt(squared_angle)


@kernel
def compute_falloff(value: float, start: float, end: float) -> float:
    """Return 1 at `start` and 0 at `end`, linear between them and constant outside."""
    return min(max((end - value) / (end - start), 0.0), 1.0)


@kernel
def measure_units(
    state: np.ndarray,
    vertex_weights: np.ndarray,
    fitted_coefficients: np.ndarray,
    network_coefficients: np.ndarray,
    point_errors_px: np.ndarray,
    vertex_visibility: np.ndarray,
    turn_rad: float,
) -> None:
    """Write each unit's coefficient, confidence and noise level to `state`, and update its drift."""
    drift_weight = 1 - compute_falloff(turn_rad, DRIFT_TURN_RANGE_RAD[0], DRIFT_TURN_RANGE_RAD[1])
    for unit in range(FITTED_UNIT_COUNT):
        visibility = 0.0
        error_px = 0.0
        for side in range(2):
            side_visibility = 0.0
            side_error_px = 0.0
            for v in range(len(vertex_visibility)):
                side_visibility += vertex_weights[unit, side, v] * vertex_visibility[v]
                side_error_px += vertex_weights[unit, side, v] * point_errors_px[v]
            if side_visibility > visibility:
                visibility = side_visibility
                error_px = side_error_px
        confidence = compute_falloff(visibility, VISIBILITY_RANGE[0], VISIBILITY_RANGE[1])
        confidence *= compute_falloff(error_px, POINT_ERROR_RANGE_PX[0], POINT_ERROR_RANGE_PX[1])
        state[CONFIDENCE_ROW, unit] = confidence
        image_quality = compute_falloff(error_px, NOISE_ERROR_RANGE_PX[0], NOISE_ERROR_RANGE_PX[1])
        state[NOISE_ROW, unit] = MAX_NOISE_LEVEL + image_quality * (NOISE_LEVEL - MAX_NOISE_LEVEL)

        excess = fitted_coefficients[unit] - network_coefficients[unit]
        drift = state[DRIFT_ROW, unit] + drift_weight * (excess - state[EXCESS_ROW, unit])
        state[DRIFT_ROW, unit] = max(min(drift, excess), 0.0)
        state[EXCESS_ROW, unit] = excess
        max_excess = MIN_ALLOWED_EXCESS + compute_falloff(error_px, EXCESS_ERROR_RANGE_PX[0], EXCESS_ERROR_RANGE_PX[1])
        state[COEFFICIENT_ROW, unit] = network_coefficients[unit] + min(excess - state[DRIFT_ROW, unit], max_excess)


@inline_kernel
def filter_units(
    state: np.ndarray, baselines: np.ndarray, view_direction: np.ndarray, turn_rad: float, elapsed_seconds: float
) -> None:
    """Write each unit's output to `state`, and update the onset detection and the baselines."""
    nearest = interpolate_baselines(baselines, view_direction, state[BASELINE_ROW])
    gain = 1 - math.exp(-elapsed_seconds / ONSET_TIME_CONSTANT_SECONDS)
    min_rise = MIN_ONSET_RISE + ONSET_RISE_PER_RAD * turn_rad
    for unit in range(FITTED_UNIT_COUNT):
        coefficient = state[COEFFICIENT_ROW, unit]
        confidence = state[CONFIDENCE_ROW, unit]
        baseline = state[BASELINE_ROW, unit]
        level = min(max((coefficient - baseline) / (1 - baseline), 0.0), 1.0)
        noise_level = state[NOISE_ROW, unit]
        noise_gain = level**4 * (1 + noise_level**4) / (level**4 + noise_level**4)
        state[OUTPUT_ROW, unit] = min(2 * confidence, 1.0) * noise_gain * level

        average = min(state[AVERAGE_ROW, unit], coefficient)
        state[AVERAGE_ROW, unit] = average + gain * (coefficient - average)
        state[HOLD_SECONDS_ROW, unit] -= elapsed_seconds
        if state[HOLD_SECONDS_ROW, unit] <= 0:
            state[PRE_ONSET_ROW, unit] = average
        if level < MAX_RELEASED_LEVEL or coefficient < state[PRE_ONSET_ROW, unit]:
            state[HOLD_SECONDS_ROW, unit] = 0
        elif coefficient - average > min_rise:
            state[HOLD_SECONDS_ROW, unit] = MAX_HOLD_SECONDS

        # Units only rise from the baseline, so a lower value is stronger evidence than a higher one.
        weight = elapsed_seconds * confidence * (3.0 if coefficient < baseline else 1.0)
        if weight > 0 and coefficient < MAX_BASELINE[unit] and state[HOLD_SECONDS_ROW, unit] <= 0:
            seconds = min(baselines[SECONDS_ROW, nearest, unit] + weight, BASELINE_WINDOW_SECONDS)
            baselines[SECONDS_ROW, nearest, unit] = seconds
            baselines[LEVEL_ROW, nearest, unit] += (
                (coefficient - baselines[LEVEL_ROW, nearest, unit]) * weight / seconds
            )
    # The two shapes partly cancel, so the fit can add a depressor to a broad smile.
    depressor = state[OUTPUT_ROW, LIP_DEPRESSOR_INDEX] - state[OUTPUT_ROW, SMILE_INDEX]
    state[OUTPUT_ROW, LIP_DEPRESSOR_INDEX] = max(depressor, 0.0)


@kernel
def interpolate_baselines(baselines: np.ndarray, view_direction: np.ndarray, baseline: np.ndarray) -> int:
    """Write each unit's weighted mean over nearby directions to `baseline`. Return the nearest direction's index."""
    weights = np.empty(len(DIRECTIONS))
    nearest = 0
    for d in range(len(DIRECTIONS)):
        squared_distance = (DIRECTIONS[d, 0] - view_direction[1]) ** 2 + (DIRECTIONS[d, 1] - view_direction[2]) ** 2
        weights[d] = 1 / (1 + squared_distance / BASELINE_BANDWIDTH_RAD**2) ** 2
        if weights[d] > weights[nearest]:
            nearest = d
    for unit in range(FITTED_UNIT_COUNT):
        level_sum = 0.0
        weight_sum = 0.0
        for d in range(len(DIRECTIONS)):
            level_sum += weights[d] * baselines[SECONDS_ROW, d, unit] * baselines[LEVEL_ROW, d, unit]
            weight_sum += weights[d] * baselines[SECONDS_ROW, d, unit]
        if weight_sum == 0:
            baselines[SECONDS_ROW, nearest, unit] = weight_sum = BASELINE_PRIOR_SECONDS
        baseline[unit] = max(level_sum / weight_sum, 0.0)
    return nearest
