import numpy as np

from face_tracker_ros.fitting import gauss_newton
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.motion import UNINFORMATIVE_SIGMA_SCALES
from face_tracker_ros.fitting.priors import add_network_prior
from face_tracker_ros.fitting.texture import load_texture_atlas
from face_tracker_ros.geometry.head_state import (
    SHAPE_OFFSET,
    apply_parameter_step,
    compute_point_jacobian,
    deform_mesh,
    load_basis,
)
from face_tracker_ros.geometry.mesh import VERTEX_COUNT
from face_tracker_ros.geometry.visibility import compute_triangle_view_cosines
from face_tracker_ros.structures.measurements import MotionPrior
from test.support.heads import (
    FOCAL_PX,
    compute_angle_deg,
    compute_crop_points,
    compute_vertices,
    make_centered_head,
    make_prediction,
)
from test.support.references import make_random_pixels

CONFIG = FitConfig()


def test_landmark_equations_match_numpy():
    head = make_centered_head()
    basis = load_basis()
    prediction = make_prediction(make_centered_head((0.1, -0.1, 0.25)))
    jacobian = compute_point_jacobian(basis, head, deform_mesh(basis, head.coefficients), FOCAL_PX, SHAPE_OFFSET)
    jacobian = jacobian.reshape(SHAPE_OFFSET, -1).astype(float)
    residuals = (prediction.points - compute_crop_points(head)).T.ravel()
    expected = CONFIG.landmark_weight * jacobian @ np.c_[jacobian.T, residuals]
    add_network_prior(expected, head, prediction, CONFIG)
    equations = gauss_newton.build_landmark_equations(basis, head, FOCAL_PX, prediction, CONFIG, SHAPE_OFFSET)
    np.testing.assert_allclose(equations, expected, rtol=1e-3, atol=0.5)


def test_landmark_fit_converges_from_distant_start():
    true_head = make_centered_head()
    start = apply_parameter_step(true_head, np.r_[0.2, -0.2, 0.3, 0.01, -0.02, 0.05], 1.0)
    prior = MotionPrior(start, UNINFORMATIVE_SIGMA_SCALES)
    head = gauss_newton.fit_landmarks(load_basis(), start, FOCAL_PX, make_prediction(true_head), prior, CONFIG)
    assert compute_angle_deg(head.rotation, true_head.rotation) < 0.1
    np.testing.assert_allclose(head.position, true_head.position, atol=1e-3)


def test_visibility_excludes_occluded_and_grazing_triangles():
    head = make_centered_head((0, 0, 0.9))
    atlas = load_texture_atlas()
    vertices = compute_vertices(head)
    points = compute_crop_points(head)
    occlusion_probability = np.random.default_rng(0).random(VERTEX_COUNT)
    occlusion_mask = make_random_pixels()
    fit = gauss_newton.create_fit_buffers(head)
    fit.vertex_visibility[:] = 1  # from an earlier frame
    gauss_newton.update_visibility(fit, atlas, vertices, points, occlusion_probability, occlusion_mask)

    relative_cosines = compute_triangle_view_cosines(vertices, points, atlas.triangles) / gauss_newton.MIN_VIEW_COSINE
    unoccluded = 1 - occlusion_probability[atlas.triangles]
    triangle_visibility = ((relative_cosines - 1) / 2).clip(0, 1) * unoccluded.min(1) ** 2
    pixel_visibility = triangle_visibility[atlas.warp_map.triangle].ravel() * atlas.skin_mask * (1 - occlusion_mask)
    np.testing.assert_allclose(fit.pixel_visibility, pixel_visibility, atol=1e-6)
    vertex_visibility = np.zeros(VERTEX_COUNT)
    np.maximum.at(vertex_visibility, atlas.triangles, relative_cosines.clip(0, 1)[:, None] * unoccluded)
    np.testing.assert_allclose(fit.vertex_visibility, vertex_visibility)
