import cv2
import numpy as np
import pytest
from scipy.special import expit

from face_tracker_ros import Camera
from face_tracker_ros.networks.detector import (
    FaceDetector,
    Region,
    list_local_maxima,
)
from face_tracker_ros.networks.tensor_format import DETECTOR_BLACK_LEVEL, SCORE_MAP


@pytest.mark.parametrize("rotation_deg", [0, 90, 180, 270])
def test_downsampling_returns_log_mean_of_four_green_samples(rotation_deg):
    image = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)
    upright = np.rot90(image, -rotation_deg // 90)
    positions = ((np.arange(16, 48) / 2 + 0.25) * 3.3).astype(int)
    rows, columns = (positions.clip(0, side - 1) for side in upright.shape[:2])
    means = upright[rows][:, columns, 1].reshape(16, 2, 16, 2).mean((1, 3))
    level = FaceDetector(Camera.from_fov(70, 50, 60), rotation_deg).sample_region(image, Region(3.3, 8, 8, 16, 16))
    np.testing.assert_allclose(level, np.log((means + DETECTOR_BLACK_LEVEL) / 128), atol=1e-5)


def test_non_maximum_suppression_matches_dilation():
    maps = np.random.default_rng(0).normal(size=(5, 9, 12)).astype(np.float32)
    logits = maps[SCORE_MAP]
    y, x = np.nonzero((logits == cv2.dilate(logits, np.ones((3, 3)))) & (expit(logits) > 0.8))
    logit, offset_u, offset_v, log_size, roll = maps[:, y, x]
    expected = np.c_[expit(logit), 8 * (x + offset_u) + 3.5, 8 * (y + offset_v) + 3.5, 8 * np.exp(log_size), roll]
    assert len(expected) > 2
    np.testing.assert_allclose(list_local_maxima(maps, 0.8), expected, atol=1e-4)


@pytest.mark.parametrize("rotation_deg", [0, 90, 180, 270])
def test_detection_is_in_camera_frame_for_each_image_rotation(astronaut, rotation_deg):
    center_mask = np.zeros((400, 512), bool)
    center_mask[115, 223] = True
    image = np.rot90(astronaut[:400], rotation_deg // 90)
    expected_px = np.argwhere(np.rot90(center_mask, rotation_deg // 90))[0, ::-1]
    camera = Camera.from_fov(image.shape[1], image.shape[0], 50)
    head = FaceDetector(camera, rotation_deg).detect_faces(image, Region(4.0, 0, 0, 128, 96), 0.4)[0].head
    np.testing.assert_allclose(camera.project(head.position)[0], expected_px, atol=15)
    expected_up = [-np.sin(np.radians(rotation_deg)), -np.cos(np.radians(rotation_deg))]
    assert head.rotation[:2, 2] @ expected_up > 0.9
    assert np.linalg.det(head.rotation) == pytest.approx(1, abs=0.01)
