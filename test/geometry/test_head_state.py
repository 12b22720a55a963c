import numpy as np

from face_tracker_ros.geometry import head_state
from face_tracker_ros.geometry.head_state import PARAMETER_COUNT, apply_parameter_step, deform_mesh, load_basis
from test.support.heads import FOCAL_PX, compute_crop_points, compute_vertices, make_head, make_rotation


def test_deformation_transformation_and_projection_match_numpy():
    head = make_head()
    vertices = head_state.transform_vertices(head, deform_mesh(load_basis(), head.coefficients))
    np.testing.assert_allclose(vertices, compute_vertices(head), atol=1e-6)
    np.testing.assert_allclose(head_state.project_to_crop(vertices, FOCAL_PX), compute_crop_points(head), atol=1e-3)


def test_frame_rotations_match_numpy():
    head = make_head()
    rotation = make_rotation([0.3, 0.1, -0.2])
    rotated = head_state.rotate_frame(head, rotation)
    in_crop_frame = head_state.transform_to_crop_frame(head, rotation)
    np.testing.assert_allclose(compute_vertices(rotated), compute_vertices(head) @ rotation.T, atol=1e-9)
    np.testing.assert_allclose(compute_vertices(in_crop_frame), compute_vertices(head) @ rotation, atol=1e-9)


def test_assignment_copies_every_field():
    source = make_head()
    destination = head_state.HeadState(*map(np.zeros_like, source))
    head_state.assign_head_state(destination, source)
    np.testing.assert_equal(destination, source)


def test_analytic_jacobian_matches_central_differences():
    head = make_head()
    shape = deform_mesh(load_basis(), head.coefficients)
    jacobian = head_state.compute_point_jacobian(load_basis(), head, shape, FOCAL_PX, PARAMETER_COUNT)
    for derivative, step in zip(jacobian, np.eye(PARAMETER_COUNT), strict=True):
        forward, backward = (compute_crop_points(apply_parameter_step(head, step, size)) for size in (1e-5, -1e-5))
        np.testing.assert_allclose(derivative.T, (forward - backward) / 2e-5, atol=2e-3, rtol=1e-4)
