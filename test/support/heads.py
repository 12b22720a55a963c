"""Heads in known states, with numpy references for their vertices and crop pixels."""

import cv2
import numpy as np

from face_tracker_ros.geometry.head_state import CROP_CENTER_PX, EXPRESSION_COUNT, SHAPE_COUNT, HeadState
from face_tracker_ros.geometry.mesh import HEAD_CENTER_M, VERTEX_COUNT, load_mesh
from face_tracker_ros.geometry.rotation import FRONTAL
from face_tracker_ros.structures.measurements import LandmarkPrediction

FOCAL_PX = 300.0


def make_rotation(rotation_vector):
    return cv2.Rodrigues(np.array(rotation_vector, float))[0]


def compute_angle_deg(first_rotation, second_rotation):
    return np.degrees(np.linalg.norm(cv2.Rodrigues(first_rotation.T @ second_rotation)[0]))


def make_head(rotation_vector=(0.1, -0.2, 0.4), position=(0.01, -0.02, 0.6)):
    coefficients = np.random.default_rng(0).normal(0, 0.3, EXPRESSION_COUNT + SHAPE_COUNT)
    return HeadState(FRONTAL @ make_rotation(rotation_vector), np.array(position, float), coefficients)


def make_centered_head(rotation_vector=(0.05, -0.1, 0.2)):
    """Return a head on the optical axis, with a plausible expression."""
    head = make_head(rotation_vector, (0, 0, 0.6))
    head.coefficients[:EXPRESSION_COUNT] = abs(head.coefficients[:EXPRESSION_COUNT]) / 3 + 0.05
    return head


def compute_vertices(head):
    expression, shape = np.split(head.coefficients, [EXPRESSION_COUNT])
    return (load_mesh().compute_vertices(shape, expression) - HEAD_CENTER_M) @ head.rotation.T + head.position


def compute_crop_points(head, focal_px=FOCAL_PX):
    vertices = compute_vertices(head)
    return CROP_CENTER_PX + focal_px * vertices[:, :2] / vertices[:, 2:]


def make_prediction(head, error_px=1.0, focal_px=FOCAL_PX):
    """Return the output of an exact landmark network, for a head in its crop's frame."""
    return LandmarkPrediction(
        presence=1.0,
        rotation=head.rotation,
        rotation_error_rad=0.05 * error_px,
        coefficients=head.coefficients[:EXPRESSION_COUNT].copy(),
        points=compute_crop_points(head, focal_px),
        point_errors_px=np.full(VERTEX_COUNT, error_px),
        occlusion_probability=np.zeros(VERTEX_COUNT),
        occlusion_ratio=0.0,
    )
