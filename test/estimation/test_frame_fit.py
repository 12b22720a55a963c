"""The compiled frame, on a real image with a mesh whose pose is known."""

import cv2
import numpy as np
import pytest

from face_tracker_ros import Camera
from face_tracker_ros.estimation.frame_fit import (
    align_frame,
    capture_keyframe,
    create_estimator_state,
    fit_frame,
    store_reference,
)
from face_tracker_ros.estimation.measurement import MAX_CROP_ERROR_PX
from face_tracker_ros.estimation.schedule import MAX_KEYFRAME_CHANGE
from face_tracker_ros.fitting.appearance import create_appearance, update_appearance
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.gauss_newton import FitModel
from face_tracker_ros.fitting.motion import advance_motion
from face_tracker_ros.fitting.texture import PIXEL_COUNT, compute_feature_channels, load_texture_atlas
from face_tracker_ros.geometry.crop import extract_crop
from face_tracker_ros.geometry.head_state import apply_parameter_step, load_basis, transform_to_crop_frame
from face_tracker_ros.geometry.warp import warp_image
from face_tracker_ros.jit import create_handle
from face_tracker_ros.networks.tensor_format import LEVEL_PITCH_RAD
from test.support.heads import compute_crop_points, compute_vertices, make_centered_head, make_prediction, make_rotation

CAMERA = Camera(96, 96, 300, 300, 47.5, 47.5)
TRUE_HEAD = make_centered_head()


@pytest.fixture
def image(astronaut):
    return cv2.resize(astronaut[60:180, 164:284, 1], (96, 96), interpolation=cv2.INTER_AREA)[..., None]


def train_model(image, config):
    atlas = load_texture_atlas()
    texture = warp_image(image[..., 0].astype(np.float32), compute_crop_points(TRUE_HEAD), atlas.warp_map)
    features = np.empty((2, PIXEL_COUNT), np.float32)
    compute_feature_channels(texture.ravel(), features)
    appearance = create_appearance()
    for _ in range(30):
        update_appearance(appearance, features, atlas.skin_mask, 1 / 30, 0.01, 1)
    return FitModel(load_basis(), atlas, appearance, config)


def measure_head(image, head, error_px=1.0):
    """Return the crop of TRUE_HEAD, and the prediction of a network that sees `head` in it."""
    crop = extract_crop(image, CAMERA, TRUE_HEAD)
    return crop, make_prediction(transform_to_crop_frame(head, crop.camera_from_crop), error_px, crop.focal_px)


def run_fit(image, state, model, prediction, crop, is_coasting=False):
    handle = create_handle((state, model))
    return fit_frame.call(image, CAMERA.packed_intrinsics, handle, prediction, crop, is_coasting)


def start_state(image, model, head=TRUE_HEAD, error_px=1.0):
    state = create_estimator_state(head, np.zeros(PIXEL_COUNT))
    crop, prediction = measure_head(image, head, error_px)
    run_fit(image, state, model, prediction, crop)
    store_reference(state, is_inference=True)
    return state, prediction, crop


def compute_mean_error_px(head, shift_px=(0, 0)):
    return np.linalg.norm(compute_crop_points(head) - compute_crop_points(TRUE_HEAD) - shift_px, axis=1).mean()


@pytest.mark.parametrize("config", [FitConfig(), FitConfig(intensity_weight=0.0), FitConfig(edge_weight=0.0)])
@pytest.mark.parametrize("is_occluded", [False, True])
def test_photometric_terms_correct_biased_landmarks(image, config, is_occluded):
    model = train_model(image, config)
    if is_occluded:
        image[62:, :48, 0] = np.random.default_rng(0).uniform(0, 255, (34, 48))
    biased_head = apply_parameter_step(TRUE_HEAD, np.r_[0.02, 0, 0, 0.001, -0.001, 0], 1.0)
    state, prediction, crop = start_state(image, model, biased_head, error_px=2.0)
    for _ in range(5):
        run_fit(image, state, model, prediction, crop)
    assert compute_mean_error_px(state.motion.head) < compute_mean_error_px(biased_head) / 3


def test_stored_outputs_match_numpy(image):
    state, prediction, crop = start_state(image, train_model(image, FitConfig()))
    head = state.motion.head
    np.testing.assert_allclose(state.vertices, compute_vertices(head), atol=1e-6)
    np.testing.assert_allclose(state.vertices, compute_vertices(state.fit.head) @ crop.camera_from_crop.T, atol=1e-6)
    np.testing.assert_allclose(state.camera_from_head, head.rotation @ make_rotation([0, -LEVEL_PITCH_RAD, 0]))
    fitted_points = compute_crop_points(state.fit.head, crop.focal_px)
    np.testing.assert_allclose(fitted_points + state.landmark_residuals, prediction.points, atol=1e-3)
    corrected_rotation = state.fit.head.rotation @ make_rotation(state.rotation_residual)
    np.testing.assert_allclose(corrected_rotation, prediction.rotation, atol=1e-9)


def test_coasting_follows_translation(image):
    model = train_model(image, FitConfig())
    state, prediction, crop = start_state(image, model)
    shifted = np.roll(image, 1, axis=1)
    for _ in range(4):
        advance_motion(state.motion, 1 / 30)
        _, correlation, is_static = run_fit(shifted, state, model, prediction, crop, is_coasting=True)
    assert is_static and correlation > 0.95
    assert compute_mean_error_px(state.motion.head, shift_px=(1, 0)) < 0.2


def test_coasting_detects_changed_face(image):
    model = train_model(image, FitConfig())
    state, prediction, crop = start_state(image, model)
    image[55:, :, 0] = np.random.default_rng(0).uniform(0, 255, (41, 96))
    advance_motion(state.motion, 1 / 30)
    _, _, is_static = run_fit(image, state, model, prediction, crop, is_coasting=True)
    assert not is_static


def run_alignment(keyframe_image, image):
    model = train_model(keyframe_image, FitConfig())
    state, _, _ = start_state(keyframe_image, model)
    handle = create_handle((state, model))
    capture_keyframe.call(keyframe_image, CAMERA.packed_intrinsics, handle)
    return state, align_frame.call(image, CAMERA.packed_intrinsics, handle, 1 / 30)


@pytest.mark.parametrize("gain", [1.0, 0.7])
def test_alignment_follows_translation_at_any_exposure(image, gain):
    state, change = run_alignment(image, (gain * np.roll(image, 1, axis=0)).astype(np.uint8))
    assert change < MAX_KEYFRAME_CHANGE
    assert compute_mean_error_px(state.motion.head, shift_px=(0, 1)) < 0.2
    np.testing.assert_allclose(state.vertices, compute_vertices(state.motion.head), atol=1e-6)


@pytest.mark.parametrize("region", [np.s_[55:70, 40:56], np.s_[:]], ids=["patch", "image"])
def test_alignment_detects_changed_face(image, region):
    changed = image.copy()
    changed[region] = np.random.default_rng(0).uniform(0, 255, changed[region].shape)
    _, change = run_alignment(image, changed)
    assert change > MAX_KEYFRAME_CHANGE


def test_off_center_face_moves_head_for_next_crop(image):
    model = train_model(image, FitConfig())
    state, _, _ = start_state(image, model)
    moved_head = apply_parameter_step(TRUE_HEAD, np.r_[0, 0, 0, 0.03, 0, 0], 1.0)
    crop, prediction = measure_head(image, moved_head)
    advance_motion(state.motion, 1 / 30)
    crop_error_px, _, _ = run_fit(image, state, model, prediction, crop)
    assert crop_error_px > MAX_CROP_ERROR_PX
    np.testing.assert_allclose(state.motion.head.position, moved_head.position, atol=0.005)
