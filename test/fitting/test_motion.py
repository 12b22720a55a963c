import numpy as np
import pytest

from face_tracker_ros.fitting import motion
from face_tracker_ros.geometry.head_state import apply_parameter_step, assign_head_state
from test.support.heads import compute_vertices, make_centered_head

VELOCITY = np.array([0.5, -1, 2, 0.2, 0, -0.3])


@pytest.mark.parametrize("step_seconds", [1 / 120, 1 / 30, 1 / 5])
def test_prediction_is_damped_extrapolation_of_averaged_velocity(step_seconds):
    start = make_centered_head()
    moved = apply_parameter_step(start, VELOCITY, step_seconds)
    state = motion.create_motion_state(start)
    motion.advance_motion(state, step_seconds)
    np.testing.assert_allclose(compute_vertices(state.head), compute_vertices(start), atol=1e-9)
    assign_head_state(state.head, moved)
    motion.advance_motion(state, step_seconds)

    velocity = VELOCITY * (1 - np.exp(-45 * step_seconds))
    np.testing.assert_allclose(state.velocity, velocity, atol=1e-6)
    noise = [motion.ANGULAR_NOISE_RAD_PER_SECOND, motion.LINEAR_NOISE_M_PER_SECOND]
    snr = (velocity.reshape(2, 3) ** 2).sum(1) / np.square(noise)
    damped_seconds = step_seconds / (1 + (step_seconds / motion.VELOCITY_TIME_CONSTANT_SECONDS) ** 2)
    expected = apply_parameter_step(moved, velocity * np.repeat(snr / (1 + snr), 3), damped_seconds)
    for head in (state.head, state.prior_head):
        np.testing.assert_allclose(compute_vertices(head), compute_vertices(expected), atol=1e-8)
