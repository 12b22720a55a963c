"""The keyframe's kernels, on a smooth image and a camera that looks straight at the head."""

import cv2
import numpy as np
import pytest

from face_tracker_ros import Camera
from face_tracker_ros.fitting import keyframe as kernels
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.gauss_newton import CropView, FitModel, create_fit_buffers
from face_tracker_ros.fitting.motion import UNINFORMATIVE_SIGMA_SCALES
from face_tracker_ros.fitting.texture import EYE_DIFFERENCE_WEIGHT, INTENSITY_OFFSET, load_texture_atlas
from face_tracker_ros.geometry.head_state import apply_parameter_step, deform_mesh, load_basis
from face_tracker_ros.structures.measurements import MotionPrior
from test.support.heads import FOCAL_PX, compute_crop_points, make_centered_head
from test.support.references import make_random_appearance, make_random_pixels, sample_bilinear

HEAD = make_centered_head()
NOISE = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(96, 96)), (0, 0), 4)
IMAGE = (128 + 35 * NOISE / NOISE.std()).clip(0, 255).astype(np.uint8)
INTRINSICS = Camera(96, 96, 0.99 * FOCAL_PX, 0.99 * FOCAL_PX, 47.5, 47.5).packed_intrinsics
VIEW = CropView(IMAGE[..., None], INTRINSICS, np.eye(3), FOCAL_PX)
SHAPE = deform_mesh(load_basis(), HEAD.coefficients)
FIT = create_fit_buffers(HEAD)._replace(pixel_weights=make_random_pixels(), pixel_visibility=make_random_pixels(seed=1))


@pytest.fixture(scope="module")
def keyframe():
    keyframe = kernels.create_keyframe()
    model = FitModel(load_basis(), load_texture_atlas(), make_random_appearance(), FitConfig())
    kernels.locate_points(keyframe, model, FIT, SHAPE)
    kernels.capture_template(keyframe, VIEW, HEAD)
    return keyframe


def project_points(points, head):
    x, y, z = head.rotation @ points + head.position[:, None]
    return FOCAL_PX * np.array([x, y]) / z


def sample_points(points, head, shift_px=(0, 0)):
    u, v = 47.5 + 0.99 * (project_points(points, head).T + shift_px).T
    patches = sample_bilinear(IMAGE.astype(float), u, v).reshape(-1, kernels.PATCH_COUNT)
    return ((patches - patches.mean(0)) / (patches.mean(0) + INTENSITY_OFFSET)).ravel()


def test_points_and_weights_match_numpy(keyframe):
    atlas = load_texture_atlas()
    pixels = keyframe.texture_pixels
    corners = atlas.warp_map.corners.reshape(-1, 3)[pixels]
    expected_points = (SHAPE[:, corners] * atlas.warp_map.weights.reshape(-1, 3)[pixels]).sum(2)
    feature_weights = EYE_DIFFERENCE_WEIGHT * atlas.eye_mask + kernels.MOUTH_CHANGE_WEIGHT * atlas.mouth_mask
    expected_change_weights = np.maximum(FIT.pixel_visibility, feature_weights)[pixels]
    assert atlas.eye_mask[pixels].sum() >= 10 and atlas.mouth_mask[pixels].sum() >= 10
    assert len(set(pixels)) == kernels.POINT_COUNT
    np.testing.assert_allclose(keyframe.points, expected_points, atol=1e-6)
    np.testing.assert_allclose(keyframe.weights, kernels.INTENSITY_PRECISION * FIT.pixel_weights[pixels], rtol=1e-5)
    np.testing.assert_allclose(keyframe.change_weights, expected_change_weights)


def test_template_and_equations_match_numpy(keyframe):
    images = keyframe.steepest_descent_images.astype(float)
    np.testing.assert_allclose(keyframe.template, sample_points(keyframe.points, HEAD), atol=1e-4)
    np.testing.assert_allclose(keyframe.equations[:, :-1], (images * keyframe.weights) @ images.T, rtol=1e-3)


@pytest.mark.parametrize("parameter", range(kernels.RIGID_COUNT))
def test_steepest_descent_images_match_numpy(keyframe, parameter):
    points = keyframe.points
    gradients = [(sample_points(points, HEAD, shift) - sample_points(points, HEAD, -shift)) / 2 for shift in np.eye(2)]
    moved_head = apply_parameter_step(HEAD, np.eye(kernels.RIGID_COUNT)[parameter], 1e-6)
    expected = (gradients * (project_points(points, moved_head) - project_points(points, HEAD)) / 1e-6).sum(0)
    np.testing.assert_allclose(keyframe.steepest_descent_images[parameter], expected, atol=2e-3 * abs(expected).max())


def test_alignment_returns_to_the_keyframe_pose(keyframe):
    start = apply_parameter_step(HEAD, np.array([0.01, -0.02, 0.02, 0.001, -0.001, 0.004]), 1.0)
    head, change = kernels.align_head(keyframe, VIEW, MotionPrior(start, UNINFORMATIVE_SIGMA_SCALES), FitConfig())
    assert np.linalg.norm(compute_crop_points(head) - compute_crop_points(HEAD), axis=1).mean() < 0.1
    assert change < 0.01


def test_change_is_the_largest_rms_residual_of_a_patch(keyframe):
    offsets = np.zeros((kernels.PATCH_SIDE**2, kernels.PATCH_COUNT), np.float32)
    offsets[:, 20] = 0.3
    changed = keyframe._replace(
        template=keyframe.template + offsets.ravel(), weights=keyframe.weights * (offsets == 0).ravel()
    )
    _, change = kernels.align_head(changed, VIEW, MotionPrior(HEAD, UNINFORMATIVE_SIGMA_SCALES), FitConfig())
    assert change == pytest.approx(
        np.sqrt((offsets**2 * keyframe.change_weights.reshape(offsets.shape)).mean(0).max()), rel=1e-3
    )
