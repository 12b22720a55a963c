import numpy as np
import pytest

from face_tracker_ros.fitting import normal_equations
from face_tracker_ros.geometry.mesh import VERTEX_COUNT


def make_equations():
    rng = np.random.default_rng(0)
    jacobian = rng.normal(size=(20, 9))
    return np.c_[jacobian.T @ jacobian, rng.normal(size=9)]


def test_vertex_terms_map_to_normal_equations():
    rng = np.random.default_rng(0)
    vertex_terms = rng.random((5, VERTEX_COUNT), np.float32)
    jacobian = rng.random((7, 2, VERTEX_COUNT), np.float32)
    information = np.einsum("pav,abv,qbv->pq", jacobian, vertex_terms[[[0, 1], [1, 2]], :], jacobian)
    expected = np.c_[information, np.einsum("pav,av->p", jacobian, vertex_terms[3:])]
    np.testing.assert_allclose(normal_equations.build_normal_equations(vertex_terms, jacobian), expected, rtol=1e-4)


def test_solution_and_predicted_cost_decrease_match_numpy():
    equations = make_equations()
    step, predicted_cost_decrease = normal_equations.solve_normal_equations(equations.copy())
    np.testing.assert_allclose(step, np.linalg.solve(equations[:, :-1], equations[:, -1]))
    assert predicted_cost_decrease == pytest.approx(step @ equations[:, -1])


def test_marginalization_gives_schur_complement():
    equations = make_equations()
    expected = equations[4:, 4:] - equations[4:, :4] @ np.linalg.solve(equations[:4, :4], equations[:4, 4:])
    normal_equations.marginalize_parameters(equations, 4)
    np.testing.assert_allclose(equations[4:, 4:], expected)
