"""The Gauss-Newton normal equations, as one augmented matrix [J^T W J, J^T W r]."""

import numpy as np

from face_tracker_ros.fitting.data_terms import RHS_U, UU, UV, VV
from face_tracker_ros.geometry.mesh import VERTEX_COUNT
from face_tracker_ros.intrinsics import LANE_COUNT, broadcast_value, load_vector, store_vector, sum_lanes
from face_tracker_ros.jit import kernel

ROW_LENGTH = 2 * VERTEX_COUNT  # of one parameter's derivatives; a multiple of LANE_COUNT


@kernel
def build_normal_equations(vertex_terms: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """Map per-vertex terms to the parameters, through `jacobian` (parameter, uv, vertex)."""
    parameter_count = len(jacobian)
    equations = np.empty((parameter_count, parameter_count + 1))
    weighted = np.empty(ROW_LENGTH, np.float32)
    for p in range(parameter_count):
        row = p * ROW_LENGTH
        for start in range(0, VERTEX_COUNT, LANE_COUNT):
            v = min(start, VERTEX_COUNT - LANE_COUNT)
            du = load_vector(jacobian, row + v)
            dv = load_vector(jacobian, row + VERTEX_COUNT + v)
            uv = load_vector(vertex_terms, UV * VERTEX_COUNT + v)
            store_vector(weighted, v, load_vector(vertex_terms, UU * VERTEX_COUNT + v) * du + uv * dv)
            store_vector(weighted, VERTEX_COUNT + v, load_vector(vertex_terms, VV * VERTEX_COUNT + v) * dv + uv * du)
        rhs = broadcast_value(0)
        for i in range(0, ROW_LENGTH, LANE_COUNT):
            rhs = rhs + load_vector(vertex_terms, RHS_U * VERTEX_COUNT + i) * load_vector(jacobian, row + i)
        equations[p, parameter_count] = sum_lanes(rhs)
        for q0 in range(0, p + 1, 4):  # four independent sums hide the latency of each
            q1, q2, q3 = min(q0 + 1, p), min(q0 + 2, p), min(q0 + 3, p)
            sum0 = sum1 = sum2 = sum3 = broadcast_value(0)
            for i in range(0, ROW_LENGTH, LANE_COUNT):
                values = load_vector(weighted, i)
                sum0 = sum0 + values * load_vector(jacobian, q0 * ROW_LENGTH + i)
                sum1 = sum1 + values * load_vector(jacobian, q1 * ROW_LENGTH + i)
                sum2 = sum2 + values * load_vector(jacobian, q2 * ROW_LENGTH + i)
                sum3 = sum3 + values * load_vector(jacobian, q3 * ROW_LENGTH + i)
            equations[p, q0] = equations[q0, p] = sum_lanes(sum0)
            equations[p, q1] = equations[q1, p] = sum_lanes(sum1)
            equations[p, q2] = equations[q2, p] = sum_lanes(sum2)
            equations[p, q3] = equations[q3, p] = sum_lanes(sum3)
    return equations


@kernel
def marginalize_parameters(equations: np.ndarray, count: int) -> None:
    """Eliminate the first `count` parameters in place. The lower right block becomes their Schur complement."""
    # The matrix is symmetric, so only its upper triangle is eliminated. Unsigned indices need no test for wraparound.
    row_count = len(equations)
    for p in range(count):
        inverse_pivot = 1 / equations[p, p]
        for q in range(np.uint64(p + 1), np.uint64(row_count)):
            factor = equations[p, q] * inverse_pivot
            for i in range(q, np.uint64(row_count + 1)):
                equations[q, i] -= factor * equations[p, i]
    for p in range(count, row_count):
        for q in range(count, p):
            equations[p, q] = equations[q, p]


@kernel
def solve_normal_equations(equations: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the step and its predicted cost decrease. `equations` is overwritten."""
    count = len(equations)
    marginalize_parameters(equations, count)
    step = np.empty(count)
    predicted_cost_decrease = 0.0
    for p in range(count - 1, -1, -1):
        rhs = equations[p, count]
        predicted_cost_decrease += rhs * rhs / equations[p, p]
        for q in range(p + 1, count):
            rhs -= equations[p, q] * step[q]
        step[p] = rhs / equations[p, p]
    return step, predicted_cost_decrease
