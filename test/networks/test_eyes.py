import cv2
import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from face_tracker_ros import Camera
from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.networks import eyes
from face_tracker_ros.networks.eye_format import CONTRAST_FLOOR, CROP_HEIGHT_PX, CROP_WIDTH_PX
from face_tracker_ros.structures.sensor_frame import SensorFrame

CAMERA = Camera(640, 480, 600, 590, 325, 235, "plumb_bob", (-0.2, 0.05, 0.001, 0.002, 0))
CAMERA_FROM_HEAD = (Rotation.from_quat([0.5, 0.5, -0.5, 0.5]) * Rotation.from_rotvec([0.3, -0.2, 0.4])).as_matrix()
VERTICES = load_mesh().neutral @ CAMERA_FROM_HEAD.T + (0.15, -0.05, 0.7)
CROPS_SHAPE = (2, 1, CROP_HEIGHT_PX, CROP_WIDTH_PX)


def make_image(seed=0):
    noise = np.random.default_rng(seed).integers(0, 256, (120, 160, 3), np.uint8)
    return cv2.resize(noise, (CAMERA.width, CAMERA.height))


def sample_crops(image, affines, reference_crops):
    crops = np.empty(CROPS_SHAPE, np.float32)
    difference = eyes.sample_eye_crops(image, np.float32(affines), crops, reference_crops)
    return crops, difference


def sample_crop_with_numpy(green, affine):
    rows, columns = np.mgrid[:CROP_HEIGHT_PX, :CROP_WIDTH_PX] + 0.5
    coordinates = np.stack([np.ones_like(rows), columns - CROP_WIDTH_PX / 2, rows - CROP_HEIGHT_PX / 2], -1) @ affine
    crop = map_coordinates(green.astype(float), [coordinates[..., 1], coordinates[..., 0]], order=1, mode="nearest")
    return (crop - crop.mean()) / np.sqrt(crop.var() + CONTRAST_FLOOR**2)


def test_crop_geometry_matches_numpy():
    axes = np.empty((3, 3))
    head = np.empty((1, 2), np.float32)
    affines = np.empty((2, 3, 2), np.float32)
    indices = eyes.get_corner_indices()
    scale = eyes.compute_crop_geometry(
        CAMERA.packed_intrinsics, CAMERA_FROM_HEAD, VERTICES, indices, axes, head, affines
    )

    ray = VERTICES[indices[:, 1]].sum(0)
    down = np.cross(ray, CAMERA_FROM_HEAD[:, 1])
    expected_axes = np.array([axis / np.linalg.norm(axis) for axis in (np.cross(down, ray), down, ray)])
    np.testing.assert_allclose(axes, expected_axes, atol=1e-9)
    np.testing.assert_allclose(head[0], expected_axes[:2] @ CAMERA_FROM_HEAD[:, 0], atol=1e-6)
    for affine, center, sign in zip(affines, VERTICES[indices].mean(1), (1, -1), strict=True):
        steps = eyes.CROP_PIXEL_M * np.array([sign * expected_axes[0], expected_axes[1]])
        np.testing.assert_allclose(affine[:1], CAMERA.project(center), atol=1e-3)
        np.testing.assert_allclose(affine[1:], CAMERA.project(center + steps) - CAMERA.project(center), atol=1e-4)
    assert scale == pytest.approx(CAMERA.fy / 0.7, rel=0.05)


@pytest.mark.parametrize("step_px", [0.6, 3.0])
@pytest.mark.parametrize("center", [(300.3, 200.8), (2.0, 478.0), (5000.0, -70.0)])
@pytest.mark.parametrize("is_gray", [False, True])
def test_crops_and_their_difference_match_numpy(step_px, center, is_gray):
    image = make_image()
    affines = np.array([[center, (sign * step_px, 0.1), (-0.1, step_px)] for sign in (1, -1)])
    reference_crops = np.random.default_rng(1).standard_normal(CROPS_SHAPE, np.float32)
    crops, difference = sample_crops(image[..., 1:2] if is_gray else image, affines, reference_crops)

    expected = np.array([[sample_crop_with_numpy(image[..., 1], affine)] for affine in affines])
    np.testing.assert_allclose(crops, expected, atol=2e-3)
    block_means = (expected - reference_crops).reshape(2, 6, 4, 10, 4).mean((2, 4))
    assert difference == pytest.approx(abs(block_means[:, 1:-1, 1:-1]).max(), abs=1e-3)


def test_non_finite_geometry_reads_only_inside_the_image():
    crops, _ = sample_crops(make_image(), np.full((2, 3, 2), np.nan), np.zeros(CROPS_SHAPE, np.float32))
    np.testing.assert_allclose(crops, 0, atol=1e-4)


def test_prediction_is_reused_until_the_crops_change_or_it_expires():
    network = eyes.EyeNetwork()

    def predict_eyes(seed, time):
        return network.predict_eyes(SensorFrame(make_image(seed), CAMERA, time), CAMERA_FROM_HEAD, VERTICES)

    first = predict_eyes(0, 0.0)
    assert predict_eyes(0, 0.03) is first
    changed = predict_eyes(1, 0.06)
    assert changed != first
    expired = predict_eyes(1, 0.07 + eyes.MAX_CACHE_AGE_SECONDS)
    assert expired is not changed
    assert expired == changed
