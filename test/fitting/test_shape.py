import numpy as np

from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.shape import ShapeEstimator
from face_tracker_ros.geometry.head_state import EXPRESSION_COUNT, SHAPE_COUNT
from face_tracker_ros.geometry.mesh import load_mesh
from test.support.heads import FOCAL_PX, make_centered_head, make_prediction


def compute_displacement_norm(shape_coefficients):
    return np.linalg.norm(np.tensordot(shape_coefficients, load_mesh().shape_blendshapes, 1))


def test_shape_converges_with_landmarks_from_several_directions():
    estimator = ShapeEstimator()
    true_shape = np.random.default_rng(1).normal(size=SHAPE_COUNT)
    for yaw_rad in np.tile(np.linspace(-0.9, 0.9, 6), 10):
        head = make_centered_head((0, 0, yaw_rad))
        head.coefficients[EXPRESSION_COUNT:] = true_shape
        prediction = make_prediction(head, error_px=0.5)
        head.coefficients[EXPRESSION_COUNT:] = estimator.coefficients
        estimator.update_shape(head, FOCAL_PX, prediction, FitConfig())
    assert compute_displacement_norm(estimator.coefficients - true_shape) < compute_displacement_norm(true_shape) / 3
