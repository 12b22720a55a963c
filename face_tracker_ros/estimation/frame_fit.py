"""The compiled part of a tracked frame: predict, warp, fit and update, over state that each track allocates once."""

from typing import NamedTuple

import numpy as np

from face_tracker_ros.estimation.measurement import (
    MAX_CROP_ERROR_PX,
    compute_crop_error_px,
    is_within_measurement_noise,
)
from face_tracker_ros.fitting.appearance import compute_appearance_correlation
from face_tracker_ros.fitting.gauss_newton import (
    CropView,
    FitBuffers,
    FitModel,
    create_fit_buffers,
    fit_landmarks,
    fit_pixels,
)
from face_tracker_ros.fitting.keyframe import Keyframe, align_head, capture_template, create_keyframe, locate_points
from face_tracker_ros.fitting.motion import MotionState, advance_motion, create_motion_state
from face_tracker_ros.fitting.texture import INTENSITY_CHANNEL, PIXEL_COUNT, compute_max_patch_difference
from face_tracker_ros.geometry.crop import FaceCrop, aim_virtual_camera
from face_tracker_ros.geometry.head_state import (
    HeadState,
    assign_head_state,
    deform_mesh,
    project_to_crop,
    rotate_frame,
    transform_to_crop_frame,
    transform_vertices,
)
from face_tracker_ros.geometry.image_sampling import IMAGE_TYPE
from face_tracker_ros.geometry.mesh import ACTION_UNITS, VERTEX_COUNT
from face_tracker_ros.geometry.rotation import apply_rotation_vector, compute_relative_rotation_vector
from face_tracker_ros.jit import Handle, PrecompiledKernel, inline_kernel, kernel
from face_tracker_ros.networks.tensor_format import LEVEL_PITCH_RAD
from face_tracker_ros.structures.measurements import LandmarkPrediction, MotionPrior

MAX_USABLE_CHANGE = 0.19  # with more, an alignment is a worse start for the full fit than the prediction


class EstimatorState(NamedTuple):
    motion: MotionState
    fit: FitBuffers
    keyframe: Keyframe
    shape: np.ndarray  # the deformed mesh of the last full fit
    # The last network prediction minus the fit that it led to.
    landmark_residuals: np.ndarray  # (vertex, uv), in crop pixels
    rotation_residual: np.ndarray  # a rotation vector in the head frame
    # The intensity channel in the last accepted fit, and at the last network inference.
    previous_intensity: np.ndarray
    inference_intensity: np.ndarray
    occlusion_mask: np.ndarray  # per texture pixel, from the AAM
    vertices: np.ndarray  # in the camera frame
    camera_from_head: np.ndarray  # the published rotation, which is corrected by LEVEL_PITCH_RAD


def create_estimator_state(head: HeadState, occlusion_mask: np.ndarray) -> EstimatorState:
    return EstimatorState(
        motion=create_motion_state(head),
        fit=create_fit_buffers(head),
        keyframe=create_keyframe(),
        shape=np.zeros((3, VERTEX_COUNT), np.float32),
        landmark_residuals=np.zeros((VERTEX_COUNT, 2)),
        rotation_residual=np.zeros(3),
        previous_intensity=np.zeros(PIXEL_COUNT, np.float32),
        inference_intensity=np.zeros(PIXEL_COUNT, np.float32),
        occlusion_mask=np.array(occlusion_mask, np.float32),
        vertices=np.zeros((VERTEX_COUNT, 3)),
        camera_from_head=np.zeros((3, 3)),
    )


def store_reference(state: EstimatorState, is_inference: bool) -> None:
    """Make an accepted fit the one that later frames are compared with, to test whether the face is static."""
    intensity = state.fit.features[INTENSITY_CHANNEL]
    state.previous_intensity[:] = intensity
    if is_inference:
        state.inference_intensity[:] = intensity


@kernel
def _fit_frame(
    image: np.ndarray,
    intrinsics: np.ndarray,
    handle: Handle,
    prediction: LandmarkPrediction,
    crop: FaceCrop,
    is_coasting: bool,
) -> tuple[float, float, bool]:
    """Fit one image. `handle` holds an EstimatorState, which receives the result, and a FitModel.

    `prediction` is that of `crop`, in this image, or in an earlier one if `is_coasting`.

    Return the crop error in pixels, the appearance correlation, and whether the face is static. With a crop error
    over MAX_CROP_ERROR_PX, only the head is stored, for the next crop.
    """
    state, model = handle.value
    motion = state.motion
    if is_coasting:
        view, head = _aim_view(image, intrinsics, motion.head)
    else:
        view = CropView(image, intrinsics, crop.camera_from_crop, crop.focal_px)
        head = transform_to_crop_frame(motion.head, crop.camera_from_crop)
    _, _, camera_from_crop, focal_px = view
    sigma_scales = motion.sigma_scales[0], motion.sigma_scales[1], motion.sigma_scales[2]
    prior = MotionPrior(transform_to_crop_frame(motion.prior_head, camera_from_crop), sigma_scales)

    crop_error_px = 0.0
    is_warm_start = True
    if is_coasting:
        prediction = _propagate_prediction(state, model, prediction, head, focal_px)
    else:
        landmark_head = fit_landmarks(model.basis, head, focal_px, prediction, prior, model.config)
        crop_error_px = compute_crop_error_px(landmark_head, focal_px)
        if not crop_error_px < MAX_CROP_ERROR_PX and motion.step_seconds[0] > 0:
            assign_head_state(motion.head, rotate_frame(landmark_head, camera_from_crop))
            return crop_error_px, 0.0, False
        # The photometric terms are more exact than the landmarks, but converge only from nearby.
        is_warm_start = is_within_measurement_noise(landmark_head, head, focal_px)
        if not is_warm_start:
            head = landmark_head

    fit = state.fit
    fit_pixels(fit, model, head, view, prediction, prior, state.occlusion_mask, is_warm_start)
    shape = deform_mesh(model.basis, fit.head.coefficients)
    for axis in range(3):
        for v in range(VERTEX_COUNT):
            state.shape[axis, v] = shape[axis, v]
    _store_camera_pose(state, camera_from_crop)
    correlation = compute_appearance_correlation(model.appearance, fit.features, fit.pixel_visibility)
    intensity = fit.features[INTENSITY_CHANNEL]
    reference = state.inference_intensity if is_coasting else state.previous_intensity
    difference = compute_max_patch_difference(reference, intensity, fit.pixel_visibility, model.atlas.eye_mask)
    is_static = difference < model.config.max_static_patch_difference

    if not is_coasting:
        _store_residuals(state, prediction, shape, focal_px)
    return crop_error_px, correlation, is_static


@kernel
def _capture_keyframe(image: np.ndarray, intrinsics: np.ndarray, handle: Handle) -> float:
    """Make the keyframe from an image that fit_frame has fitted. Return that fit's largest change of a unit."""
    state, model = handle.value
    view, head = _aim_view(image, intrinsics, state.motion.head)
    locate_points(state.keyframe, model, state.fit, state.shape)
    capture_template(state.keyframe, view, head)
    unit_change = 0.0
    for i in range(len(ACTION_UNITS)):  # they are the first expression coefficients
        unit_change = max(unit_change, abs(head.coefficients[i] - state.motion.previous_head.coefficients[i]))
    return unit_change


@kernel
def _align_frame(image: np.ndarray, intrinsics: np.ndarray, handle: Handle, step_seconds: float) -> float:
    """Advance the motion model, and align the head with the keyframe. Return align_head's remaining change."""
    state, model = handle.value
    advance_motion(state.motion, step_seconds)
    view, head = _aim_view(image, intrinsics, state.motion.head)
    sigma_scales = state.motion.sigma_scales
    prior = MotionPrior(head, (sigma_scales[0], sigma_scales[1], sigma_scales[2]))
    head, change = align_head(state.keyframe, view, prior, model.config)
    if change < MAX_USABLE_CHANGE:
        assign_head_state(state.fit.head, head)
        _store_camera_pose(state, view.camera_from_crop)
    return change


fit_frame = PrecompiledKernel(_fit_frame, IMAGE_TYPE)
capture_keyframe = PrecompiledKernel(_capture_keyframe, IMAGE_TYPE)
align_frame = PrecompiledKernel(_align_frame, IMAGE_TYPE)


@kernel
def _aim_view(image: np.ndarray, intrinsics: np.ndarray, head: HeadState) -> tuple[CropView, HeadState]:
    """Return the view of a head that is given in the camera frame, and the head in the crop's frame."""
    camera_from_crop = np.empty((3, 3))
    focal_px = aim_virtual_camera(head.rotation, head.position, camera_from_crop)
    return CropView(image, intrinsics, camera_from_crop, focal_px), transform_to_crop_frame(head, camera_from_crop)


@inline_kernel
def _propagate_prediction(
    state: EstimatorState, model: FitModel, prediction: LandmarkPrediction, head: HeadState, focal_px: float
) -> LandmarkPrediction:
    """Return what the network would predict for `head` if its residuals had not changed."""
    points = project_to_crop(transform_vertices(head, deform_mesh(model.basis, head.coefficients)), focal_px)
    for v in range(VERTEX_COUNT):
        points[v, 0] += state.landmark_residuals[v, 0]
        points[v, 1] += state.landmark_residuals[v, 1]
    residual = state.rotation_residual
    return LandmarkPrediction(
        prediction.presence,
        apply_rotation_vector(head.rotation, residual[0], residual[1], residual[2]),
        prediction.rotation_error_rad,
        prediction.coefficients,
        points,
        prediction.point_errors_px,
        prediction.occlusion_probability,
        prediction.occlusion_ratio,
    )


@inline_kernel
def _store_residuals(state: EstimatorState, prediction: LandmarkPrediction, shape: np.ndarray, focal_px: float) -> None:
    points = project_to_crop(transform_vertices(state.fit.head, shape), focal_px)
    for v in range(VERTEX_COUNT):
        state.landmark_residuals[v, 0] = prediction.points[v, 0] - points[v, 0]
        state.landmark_residuals[v, 1] = prediction.points[v, 1] - points[v, 1]
    residual = compute_relative_rotation_vector(state.fit.head.rotation, prediction.rotation)
    for i in range(3):
        state.rotation_residual[i] = residual[i]


@kernel
def _store_camera_pose(state: EstimatorState, camera_from_crop: np.ndarray) -> None:
    assign_head_state(state.motion.head, rotate_frame(state.fit.head, camera_from_crop))
    vertices = transform_vertices(state.motion.head, state.shape)
    level_rotation = apply_rotation_vector(state.motion.head.rotation, 0.0, -LEVEL_PITCH_RAD, 0.0)
    for j in range(3):
        for v in range(VERTEX_COUNT):
            state.vertices[v, j] = vertices[v, j]
        for i in range(3):
            state.camera_from_head[i, j] = level_rotation[i, j]
