import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from face_tracker_ros.geometry import rotation
from face_tracker_ros.geometry.rotation import FRONTAL
from test.support.heads import make_rotation

rotation_vectors = st.tuples(*[st.floats(-1.7, 1.7)] * 3).map(np.array)


def test_frontal_pose_has_documented_quaternion():
    assert rotation.compute_quaternion(FRONTAL) == pytest.approx([0.5, 0.5, -0.5, 0.5])


@given(rotation_vectors)
def test_quaternion_is_unit_and_reconstructs_matrix(rotation_vector):
    matrix = FRONTAL @ make_rotation(rotation_vector)
    quaternion = rotation.compute_quaternion(matrix)
    x, y, z, w = quaternion
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    assert np.linalg.norm(quaternion) == pytest.approx(1)
    np.testing.assert_allclose(np.eye(3) + 2 * w * cross + 2 * cross @ cross, matrix, atol=1e-9)


@given(st.floats(-170, 170), st.floats(-80, 80), st.floats(-170, 170))
def test_euler_angles_are_intrinsic_zyx(yaw, pitch, roll):
    x, y, z = map(make_rotation, np.radians(np.diag([roll, pitch, yaw])))
    assert rotation.compute_yaw_pitch_roll_deg(FRONTAL @ z @ y @ x) == pytest.approx((yaw, pitch, roll), abs=1e-6)


@given(rotation_vectors, rotation_vectors)
def test_logarithm_inverts_exponential(start_vector, step_vector):
    start = make_rotation(start_vector)
    end = rotation.apply_rotation_vector(start, *step_vector)
    np.testing.assert_allclose(end, start @ make_rotation(step_vector), atol=1e-9)
    np.testing.assert_allclose(rotation.compute_relative_rotation_vector(start, end), step_vector, atol=1e-8)


def test_facing_angle_is_relative_to_line_to_camera():
    assert rotation.compute_facing_angle_deg(FRONTAL[:, 0], np.array([1.0, 0.0, 1.0])) == pytest.approx(45)
