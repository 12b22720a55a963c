import math

import cv2
import numpy as np
import pytest

from face_tracker_ros import Camera, FaceTracker
from face_tracker_ros.estimation.reliability import is_pose_reliable
from face_tracker_ros.geometry.crop import FaceCrop
from face_tracker_ros.structures.measurements import Measurement
from test.support.heads import FOCAL_PX, compute_angle_deg, compute_vertices, make_head, make_prediction

CAMERA = Camera.from_fov(640, 480, 60)


def evaluate_pose(image, error_deg, correlation, blur_px=(1, 1), yaw_deg=0, position=(0, 0, 0.6)):
    gray = cv2.resize(image[60:180, 164:284, 1], (96, 96), interpolation=cv2.INTER_AREA).astype(np.float32)
    crop_head = make_head((0, 0, math.radians(yaw_deg)), (0, 0, 0.6))
    prediction = make_prediction(crop_head)._replace(rotation_error_rad=math.radians(error_deg))
    measurement = Measurement(FaceCrop(np.eye(3), FOCAL_PX, cv2.blur(gray, blur_px)), prediction, crop_head)
    return is_pose_reliable(measurement, correlation, compute_vertices(make_head((0, 0, 0), position)), CAMERA)


@pytest.mark.parametrize("condition", [{"blur_px": (19, 1)}, {"blur_px": (1, 19)}, {"position": (0, -0.27, 0.6)}])
def test_blurred_or_truncated_face_is_withheld_only_at_high_risk(astronaut, condition):
    assert evaluate_pose(astronaut, error_deg=3, correlation=0.7, **condition)
    assert evaluate_pose(astronaut, error_deg=6, correlation=0.95, **condition)
    assert not evaluate_pose(astronaut, error_deg=6, correlation=0.7, **condition)


def test_sharp_face_inside_image_is_published_at_high_risk(astronaut):
    assert evaluate_pose(astronaut, error_deg=6, correlation=0.7)


def test_horizontal_edges_are_not_taken_for_blur(astronaut):
    astronaut = astronaut.copy()
    astronaut[85:100] = 0  # a brim
    astronaut[100:104] = 255
    assert evaluate_pose(astronaut, error_deg=8, correlation=0.7)


def test_uncertain_pose_past_profile_is_withheld(astronaut):
    assert evaluate_pose(astronaut, error_deg=6, correlation=0.95, yaw_deg=85)
    assert not evaluate_pose(astronaut, error_deg=6, correlation=0.95, yaw_deg=100)


def test_tracker_publishes_no_wrong_pose_under_motion_blur_and_keeps_id(astronaut):
    tracker = FaceTracker(Camera.from_fov(512, 512, 50))
    blur_lengths_px = [1] * 15 + [*range(5, 61, 4)] + [1] * 10
    results = [
        tracker.track(cv2.blur(astronaut, (length, 1)), index / 30) for index, length in enumerate(blur_lengths_px)
    ]
    reference = results[14][0]
    faces = [face for result in results for face in result]
    assert max(compute_angle_deg(face.camera_from_head, reference.camera_from_head) for face in faces) < 15
    assert not all(results)
    assert [face.id for face in results[-1]] == [reference.id]
