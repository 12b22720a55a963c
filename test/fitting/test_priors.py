import numpy as np
import pytest

from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.priors import add_motion_prior, add_network_prior
from face_tracker_ros.geometry.head_state import SHAPE_OFFSET, apply_parameter_step
from face_tracker_ros.structures.measurements import MotionPrior
from test.support.heads import make_centered_head, make_prediction

MEAN = make_centered_head()


@pytest.mark.parametrize(
    ("add_prior", "prior"),
    [(add_network_prior, make_prediction(MEAN)), (add_motion_prior, MotionPrior(MEAN, (1.0, 2.0, 1.0)))],
)
def test_right_hand_side_is_negative_half_gradient_of_cost(add_prior, prior):
    def compute_cost(head):
        return add_prior(np.zeros((SHAPE_OFFSET, SHAPE_OFFSET + 1)), head, prior, FitConfig())

    assert compute_cost(MEAN) == pytest.approx(0, abs=1e-9)
    offset = np.random.default_rng(0).normal(size=SHAPE_OFFSET) * np.r_[[0.02] * 3, [0.001] * 3, [0.1] * 16]
    head = apply_parameter_step(MEAN, offset, 1.0)
    equations = np.zeros((SHAPE_OFFSET, SHAPE_OFFSET + 1))
    add_prior(equations, head, prior, FitConfig())
    for parameter in range(SHAPE_OFFSET):
        step = np.eye(SHAPE_OFFSET)[parameter]
        forward, backward = (compute_cost(apply_parameter_step(head, step, size)) for size in (1e-6, -1e-6))
        assert equations[parameter, -1] == pytest.approx((backward - forward) / 4e-6, rel=0.02, abs=0.05)
