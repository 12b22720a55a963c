import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from face_tracker_ros import Camera
from face_tracker_ros.geometry.crop import extract_crop
from face_tracker_ros.geometry.head_state import CROP_CENTER_PX, CROP_SIZE_PX, transform_to_crop_frame
from test.support.cameras import CAMERAS
from test.support.heads import make_head
from test.support.references import sample_bilinear


def compute_image_pixels(crop, camera):
    """Return the image coordinates u and v of each sample of a crop."""
    size = len(crop.gray)
    crop_pixels = (np.mgrid[:size, :size].reshape(2, -1) + 0.5) * CROP_SIZE_PX / size - 0.5
    y, x = (crop_pixels - CROP_CENTER_PX) / crop.focal_px
    return camera.project(np.c_[x, y, np.ones(len(x))] @ crop.camera_from_crop.T).T


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize("position", [(0, 0, 1.0), (0.5, -0.35, 0.9)])
@pytest.mark.parametrize("size", [64, 96])
def test_crop_is_upright_centered_and_matches_numpy(camera, position, size):
    image = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8), (0, 0), 2)
    head = make_head(position=np.multiply(position, CROP_SIZE_PX / size))
    crop = extract_crop(image, camera, head, size)
    crop_head = transform_to_crop_frame(head, crop.camera_from_crop)
    np.testing.assert_allclose(crop.camera_from_crop.T @ crop.camera_from_crop, np.eye(3), atol=1e-9)
    np.testing.assert_allclose([*crop_head.position[:2], crop_head.rotation[0, 2]], 0, atol=1e-9)
    assert crop_head.rotation[1, 2] < 0
    u, v = compute_image_pixels(crop, camera)
    np.testing.assert_allclose(crop.gray.ravel(), sample_bilinear(image @ [0.25, 0.5, 0.25], u, v), atol=0.3)


def test_large_face_is_sampled_with_stride_from_noncontiguous_plane():
    plane = np.random.default_rng(0).integers(0, 256, (400, 420, 2), np.uint8)[:, :400, 1:]
    camera = Camera.from_fov(400, 400, 30)
    crop = extract_crop(plane, camera, make_head(position=(0, 0, 0.42)))  # 3.5 image pixels per crop pixel
    u, v = compute_image_pixels(crop, camera) / 3
    np.testing.assert_allclose(crop.gray.ravel(), sample_bilinear(plane[::3, ::3, 0], u, v), atol=0.05)


@given(st.tuples(*[st.floats()] * 3), st.integers(1, 9), st.integers(1, 9))
def test_crop_never_reads_outside_image(position, width, height):
    padded = np.full((height + 2, width + 2, 1), 255, np.uint8)
    padded[1:-1, 1:-1] = 7
    crop = extract_crop(padded[1:-1, 1:-1], Camera.from_fov(width, height, 60), make_head(position=position))
    assert (crop.gray == 7).all()
