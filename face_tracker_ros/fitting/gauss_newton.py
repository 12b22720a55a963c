"""Estimates pose and expression from landmarks, pixels and priors, by Gauss-Newton with step halving."""

from typing import NamedTuple

import numpy as np

from face_tracker_ros.fitting.appearance import Appearance, compute_pixel_weights
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.data_terms import TERM_COUNT, add_landmark_terms, add_pixel_terms, compute_pixel_terms
from face_tracker_ros.fitting.normal_equations import build_normal_equations, solve_normal_equations
from face_tracker_ros.fitting.priors import add_motion_prior, add_network_prior
from face_tracker_ros.fitting.texture import PIXEL_COUNT, TextureAtlas, compute_feature_channels
from face_tracker_ros.geometry.crop import compute_sampling_stride, map_crop_to_image
from face_tracker_ros.geometry.head_state import (
    SHAPE_OFFSET,
    Basis,
    HeadState,
    apply_parameter_step,
    assign_head_state,
    compute_point_jacobian,
    copy_head_state,
    deform_mesh,
    project_to_crop,
    transform_vertices,
)
from face_tracker_ros.geometry.image_sampling import sample_gray
from face_tracker_ros.geometry.mesh import VERTEX_COUNT
from face_tracker_ros.geometry.visibility import compute_triangle_view_cosines
from face_tracker_ros.geometry.warp import compute_warp_coordinates
from face_tracker_ros.jit import inline_kernel, kernel
from face_tracker_ros.structures.measurements import LandmarkPrediction, MotionPrior

MAX_PIXEL_ITERATIONS = 3
MAX_LANDMARK_ITERATIONS = 6
# Predicted cost decreases. Under the first, a fit ends. Under the second, the texture is warped once more.
CONVERGENCE_THRESHOLD = 20.0
FINAL_STEP_THRESHOLD = 150.0
MIN_VIEW_COSINE = 0.25  # a triangle at a more grazing angle has no weight


class FitBuffers(NamedTuple):
    """The outputs of fit_pixels. Each track allocates them once."""

    head: HeadState  # in the crop's frame
    texture: np.ndarray  # gray, per pixel
    features: np.ndarray  # (channel, pixel)
    pixel_visibility: np.ndarray  # 0 where the texture is occluded or turned away, up to 1
    pixel_weights: np.ndarray
    vertex_visibility: np.ndarray
    vertex_terms: np.ndarray


def create_fit_buffers(head: HeadState) -> FitBuffers:
    return FitBuffers(
        head=copy_head_state(head),
        texture=np.zeros(PIXEL_COUNT, np.float32),
        features=np.zeros((2, PIXEL_COUNT), np.float32),
        pixel_visibility=np.zeros(PIXEL_COUNT, np.float32),
        pixel_weights=np.zeros(PIXEL_COUNT, np.float32),
        vertex_visibility=np.zeros(VERTEX_COUNT),
        vertex_terms=np.zeros((TERM_COUNT, VERTEX_COUNT), np.float32),
    )


class FitModel(NamedTuple):
    """The constant inputs of a fit, and what has been learned of the face."""

    basis: Basis
    atlas: TextureAtlas
    appearance: Appearance
    config: FitConfig


class CropView(NamedTuple):
    """A camera image as the virtual camera of a crop sees it."""

    image: np.ndarray
    intrinsics: np.ndarray
    camera_from_crop: np.ndarray
    focal_px: float


@kernel
def build_landmark_equations(
    basis: Basis,
    head: HeadState,
    focal_px: float,
    prediction: LandmarkPrediction,
    config: FitConfig,
    parameter_count: int,
) -> np.ndarray:
    """Return the normal equations of the network's prediction, for the first `parameter_count` parameters."""
    shape = deform_mesh(basis, head.coefficients)
    points = project_to_crop(transform_vertices(head, shape), focal_px)
    vertex_terms = np.zeros((TERM_COUNT, len(points)), np.float32)
    add_landmark_terms(vertex_terms, points, prediction, config)
    jacobian = compute_point_jacobian(basis, head, shape, focal_px, parameter_count)
    equations = build_normal_equations(vertex_terms, jacobian)
    add_network_prior(equations, head, prediction, config)
    return equations


@kernel
def fit_landmarks(
    basis: Basis,
    head: HeadState,
    focal_px: float,
    prediction: LandmarkPrediction,
    prior: MotionPrior,
    config: FitConfig,
) -> HeadState:
    """Fit without the photometric terms, to bring the mesh within their convergence radius of about two pixels."""
    for _ in range(MAX_LANDMARK_ITERATIONS):
        equations = build_landmark_equations(basis, head, focal_px, prediction, config, SHAPE_OFFSET)
        add_motion_prior(equations, head, prior, config)
        step, predicted_cost_decrease = solve_normal_equations(equations)
        head = apply_parameter_step(head, step, 1.0)
        if not predicted_cost_decrease > CONVERGENCE_THRESHOLD:
            break
    return head


@kernel
def update_visibility(
    fit: FitBuffers,
    atlas: TextureAtlas,
    vertices: np.ndarray,
    points: np.ndarray,
    occlusion_probability: np.ndarray,
    occlusion_mask: np.ndarray,
) -> None:
    """Write the visibility, 0 to 1, of each vertex and of each texture pixel."""
    view_cosines = compute_triangle_view_cosines(vertices, points, atlas.triangles)
    triangle_visibility = np.empty(len(view_cosines), np.float32)
    vertex_visibility = fit.vertex_visibility
    for v in range(len(points)):
        vertex_visibility[v] = 0
    for t in range(len(view_cosines)):
        relative_cosine = view_cosines[t] / MIN_VIEW_COSINE
        max_occlusion = 0.0
        for corner in range(3):
            v = atlas.triangles[t, corner]
            max_occlusion = max(max_occlusion, occlusion_probability[v])
            vertex_visibility[v] = max(vertex_visibility[v], min(relative_cosine, 1.0) * (1 - occlusion_probability[v]))
        triangle_visibility[t] = min(max(relative_cosine - 1, 0.0) / 2, 1.0) * (1 - max_occlusion) ** 2
    triangle = atlas.warp_map.triangle.reshape(-1)
    pixel_visibility = fit.pixel_visibility
    for i in range(PIXEL_COUNT):
        pixel_visibility[i] = (
            triangle_visibility[triangle[i]] * atlas.skin_mask[i] * (np.float32(1) - occlusion_mask[i])
        )


@kernel
def compute_texture_coordinates(view: CropView, points: np.ndarray, atlas: TextureAtlas) -> np.ndarray:
    """Return the image pixel of each texture pixel, for vertices at the crop pixels `points`."""
    pixels = np.empty((len(points), 2))
    for v in range(len(points)):
        pixels[v, 0], pixels[v, 1] = map_crop_to_image(
            view.intrinsics, view.camera_from_crop, view.focal_px, points[v, 0], points[v, 1]
        )
    return compute_warp_coordinates(pixels, atlas.warp_map)


@inline_kernel
def fit_pixels(
    fit: FitBuffers,
    model: FitModel,
    head: HeadState,
    view: CropView,
    prediction: LandmarkPrediction,
    prior: MotionPrior,
    occlusion_mask: np.ndarray,
    is_warm_start: bool,
) -> None:
    """Fit with all terms, from `head`. The Jacobian, the visibility and the pixel weights are computed once.

    `is_warm_start` says that `head` derives from an earlier photometric fit, so that fewer iterations suffice.
    """
    basis, atlas, appearance, config = model
    shape = deform_mesh(basis, head.coefficients)
    vertices = transform_vertices(head, shape)
    points = project_to_crop(vertices, view.focal_px)
    jacobian = compute_point_jacobian(basis, head, shape, view.focal_px, SHAPE_OFFSET)
    update_visibility(fit, atlas, vertices, points, prediction.occlusion_probability, occlusion_mask)
    stride = compute_sampling_stride(view.intrinsics, view.camera_from_crop, view.focal_px)

    best_head = head
    best_cost = np.inf
    step = np.zeros(SHAPE_OFFSET)
    step_size = 1.0
    predicted_cost_decrease = 0.0
    is_final_warp = False
    for iteration in range(MAX_PIXEL_ITERATIONS + 1):
        if iteration:
            points = project_to_crop(transform_vertices(head, deform_mesh(basis, head.coefficients)), view.focal_px)
        sample_gray(view.image, compute_texture_coordinates(view, points, atlas), stride, fit.texture)
        compute_feature_channels(fit.texture, fit.features)
        if is_final_warp:
            break
        if iteration == 0:
            compute_pixel_weights(appearance, fit.features, fit.pixel_visibility, fit.pixel_weights)
        pixel_terms, cost = compute_pixel_terms(appearance, fit.features, fit.pixel_weights, config)
        fit.vertex_terms.fill(0)
        add_pixel_terms(fit.vertex_terms, points, pixel_terms, atlas)
        cost += add_landmark_terms(fit.vertex_terms, points, prediction, config)
        equations = build_normal_equations(fit.vertex_terms, jacobian)
        cost += add_network_prior(equations, head, prediction, config)
        cost += add_motion_prior(equations, head, prior, config)
        if cost < best_cost:
            step, predicted_cost_decrease = solve_normal_equations(equations)
            best_head = head
            best_cost = cost
            step_size = 1.0
        else:  # the previous step overshot
            step_size /= 2
        head = apply_parameter_step(best_head, step, step_size)
        if predicted_cost_decrease * step_size < CONVERGENCE_THRESHOLD:
            break
        # After a moderate step the pose is exact enough, but the texture must be aligned before it is learned.
        is_moderate_step = is_warm_start and predicted_cost_decrease * step_size < FINAL_STEP_THRESHOLD
        is_final_warp = is_moderate_step or iteration + 1 == MAX_PIXEL_ITERATIONS
    assign_head_state(fit.head, head)
