"""Aligns the head rigidly with a recent frame that had a full fit, at a sixth of that fit's cost.

The keyframe holds a sparse set of surface points, their gray values and their steepest-descent images, so an iteration
only samples the image and takes dot products. The points form square patches. Arrays are flat, in the order
(point of a patch, patch), so that loops over the patches vectorize.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.gauss_newton import CropView, FitBuffers, FitModel
from face_tracker_ros.fitting.normal_equations import solve_normal_equations
from face_tracker_ros.fitting.priors import add_pose_prior
from face_tracker_ros.fitting.texture import (
    EYE_DIFFERENCE_WEIGHT,
    INTENSITY_OFFSET,
    PIXEL_COUNT,
    TEXTURE_HEIGHT,
    TEXTURE_WIDTH,
    load_texture_atlas,
)
from face_tracker_ros.geometry.crop import compute_sampling_stride, map_crop_to_image
from face_tracker_ros.geometry.head_state import (
    CROP_CENTER_PX,
    EXPRESSION_OFFSET,
    ROTATION_OFFSET,
    TRANSLATION_OFFSET,
    HeadState,
    apply_parameter_step,
)
from face_tracker_ros.geometry.image_sampling import sample_gray
from face_tracker_ros.geometry.rotation import transpose_3x3
from face_tracker_ros.jit import kernel, vector_kernel
from face_tracker_ros.structures.measurements import MotionPrior

PATCH_SIDE = 3  # in points
POINT_SPACING_PX = 2  # in the texture
PATCH_COUNT = 56
POINT_COUNT = PATCH_SIDE**2 * PATCH_COUNT
RIGID_COUNT = int(EXPRESSION_OFFSET)  # of parameters
GRADIENT_STEP_PX = 1.0  # in a crop
MAX_ITERATIONS = 3
MOUTH_CHANGE_WEIGHT = 5.0  # speech detection needs a full fit for each faint movement of the lips
INTENSITY_PRECISION = 1000.0  # the inverse variance of a point's normalized intensity
CONVERGENCE_THRESHOLD = 60.0  # of the predicted cost decrease


class Keyframe(NamedTuple):
    texture_pixels: np.ndarray  # of each point
    points: np.ndarray  # (xyz, point), in the head frame
    template: np.ndarray  # normalized intensity
    weights: np.ndarray  # in the alignment
    change_weights: np.ndarray  # in the test for a change, which includes the eyes and the mouth
    steepest_descent_images: np.ndarray  # (parameter, point)
    equations: np.ndarray  # the normal equations, without a right-hand side


def create_keyframe() -> Keyframe:
    return Keyframe(
        texture_pixels=select_texture_pixels(),
        points=np.zeros((3, POINT_COUNT), np.float32),
        template=np.zeros(POINT_COUNT, np.float32),
        weights=np.zeros(POINT_COUNT, np.float32),
        change_weights=np.zeros(POINT_COUNT, np.float32),
        steepest_descent_images=np.zeros((RIGID_COUNT, POINT_COUNT), np.float32),
        equations=np.zeros((RIGID_COUNT, RIGID_COUNT + 1)),
    )


@cache
def select_texture_pixels() -> np.ndarray:
    """Return the pixels of the patches that lie most inside the mesh."""
    patch_size_px = PATCH_SIDE * POINT_SPACING_PX
    row_count = TEXTURE_HEIGHT // patch_size_px
    column_count = TEXTURE_WIDTH // patch_size_px
    grid = np.arange(PIXEL_COUNT).reshape(TEXTURE_HEIGHT, TEXTURE_WIDTH)[1::POINT_SPACING_PX, ::POINT_SPACING_PX]
    blocks = grid[: row_count * PATCH_SIDE].reshape(row_count, PATCH_SIDE, column_count, PATCH_SIDE)
    pixels = blocks.transpose(1, 3, 0, 2).reshape(PATCH_SIDE**2, -1)
    inside_counts = load_texture_atlas().warp_map.inside.ravel()[pixels].sum(0)
    patches = np.sort(np.argsort(-inside_counts, kind="stable")[:PATCH_COUNT])
    return pixels[:, patches].ravel().astype(np.uint16)


@kernel
def locate_points(keyframe: Keyframe, model: FitModel, fit: FitBuffers, shape: np.ndarray) -> None:
    """Write the positions and the weights of the points, for the deformed mesh `shape`."""
    atlas, pixel_visibility = model.atlas, fit.pixel_visibility
    corners = atlas.warp_map.corners.reshape(PIXEL_COUNT, 3)
    barycentric = atlas.warp_map.weights.reshape(PIXEL_COUNT, 3)
    for i in range(POINT_COUNT):
        pixel = keyframe.texture_pixels[i]
        a, b, c = corners[pixel, 0], corners[pixel, 1], corners[pixel, 2]
        weight_a, weight_b, weight_c = barycentric[pixel, 0], barycentric[pixel, 1], barycentric[pixel, 2]
        for axis in range(3):
            keyframe.points[axis, i] = weight_a * shape[axis, a] + weight_b * shape[axis, b] + weight_c * shape[axis, c]
        keyframe.weights[i] = fit.pixel_weights[pixel] * INTENSITY_PRECISION
        feature_weight = EYE_DIFFERENCE_WEIGHT * atlas.eye_mask[pixel] + MOUTH_CHANGE_WEIGHT * atlas.mouth_mask[pixel]
        keyframe.change_weights[i] = max(pixel_visibility[pixel], feature_weight)


@vector_kernel
def sample_points(
    view: CropView, points: np.ndarray, head: HeadState, du: float, dv: float, intensity: np.ndarray
) -> None:
    """Write the intensity at each point's projection, shifted by (du, dv) crop pixels, relative to its patch's mean."""
    # The lens is linearized at the crop's center. The template has the same error, so it cancels.
    image, intrinsics, camera_from_crop, focal_px = view
    center = CROP_CENTER_PX
    u0, v0 = map_crop_to_image(intrinsics, camera_from_crop, focal_px, center + du, center + dv)
    u1, v1 = map_crop_to_image(intrinsics, camera_from_crop, focal_px, center + du + 1, center + dv)
    u2, v2 = map_crop_to_image(intrinsics, camera_from_crop, focal_px, center + du, center + dv + 1)
    projection = np.empty((3, 4), np.float32)  # to the offset from (u0, v0), in homogeneous coordinates
    for j in range(4):
        x = head.rotation[0, j] if j < 3 else head.position[0]
        y = head.rotation[1, j] if j < 3 else head.position[1]
        projection[0, j] = focal_px * ((u1 - u0) * x + (u2 - u0) * y)
        projection[1, j] = focal_px * ((v1 - v0) * x + (v2 - v0) * y)
        projection[2, j] = head.rotation[2, j] if j < 3 else head.position[2]
    coordinates = np.empty((2, POINT_COUNT), np.float32)
    zx, zy, zz, zw = projection[2, 0], projection[2, 1], projection[2, 2], projection[2, 3]
    for axis in range(2):
        px, py, pz, pw = projection[axis, 0], projection[axis, 1], projection[axis, 2], projection[axis, 3]
        origin = np.float32(v0 if axis else u0)
        for i in range(POINT_COUNT):
            depth = zx * points[0, i] + zy * points[1, i] + zz * points[2, i] + zw
            coordinates[axis, i] = origin + (px * points[0, i] + py * points[1, i] + pz * points[2, i] + pw) / depth
    sample_gray(image, coordinates, compute_sampling_stride(intrinsics, camera_from_crop, focal_px), intensity)
    means = compute_patch_means(intensity)
    for start in range(0, POINT_COUNT, PATCH_COUNT):
        row = intensity[start:]
        for patch in range(PATCH_COUNT):
            row[patch] = (row[patch] - means[patch]) / (means[patch] + np.float32(INTENSITY_OFFSET))


@vector_kernel
def compute_patch_means(values: np.ndarray) -> np.ndarray:
    means = np.empty(PATCH_COUNT, np.float32)
    for patch in range(PATCH_COUNT):
        total = np.float32(0)
        for start in range(0, POINT_COUNT, PATCH_COUNT):
            total += values[start + patch]
        means[patch] = total / np.float32(PATCH_SIDE**2)
    return means


@vector_kernel
def capture_template(keyframe: Keyframe, view: CropView, head: HeadState) -> None:
    """Write the template, the steepest-descent images and the equations. `head` is in the crop's frame."""
    points, images = keyframe.points, keyframe.steepest_descent_images
    sample_points(view, points, head, 0.0, 0.0, keyframe.template)
    shifted = np.empty((4, POINT_COUNT), np.float32)
    for side in range(4):
        offset_px = GRADIENT_STEP_PX * (1 - 2 * (side % 2))
        sample_points(view, points, head, offset_px * (side < 2), offset_px * (side >= 2), shifted[side])
    crop_points = _rotate_vectors(head.rotation, points)
    x, y, z = np.float32(head.position[0]), np.float32(head.position[1]), np.float32(head.position[2])
    gain = np.float32(view.focal_px / (2 * GRADIENT_STEP_PX))
    gradients = images[TRANSLATION_OFFSET:]  # of the intensity, per meter along the crop frame's axes
    for i in range(POINT_COUNT):
        inverse_depth = np.float32(1) / (crop_points[2, i] + z)
        along_x = gain * inverse_depth * (shifted[0, i] - shifted[1, i])
        along_y = gain * inverse_depth * (shifted[2, i] - shifted[3, i])
        gradients[0, i] = along_x
        gradients[1, i] = along_y
        gradients[2, i] = -inverse_depth * (along_x * (crop_points[0, i] + x) + along_y * (crop_points[1, i] + y))
    head_gradients = _rotate_vectors(transpose_3x3(head.rotation), gradients)
    for axis in range(3):
        j, k = (axis + 1) % 3, (axis + 2) % 3
        rotation_image = images[ROTATION_OFFSET + axis]
        for i in range(POINT_COUNT):
            rotation_image[i] = points[j, i] * head_gradients[k, i] - points[k, i] * head_gradients[j, i]
    for p in range(RIGID_COUNT):
        for q in range(p + 1):
            keyframe.equations[p, q] = keyframe.equations[q, p] = _sum_products(keyframe.weights, images[p], images[q])


@vector_kernel
def _rotate_vectors(rotation: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    rotated = np.empty((3, POINT_COUNT), np.float32)
    for axis in range(3):
        x, y, z = np.float32(rotation[axis, 0]), np.float32(rotation[axis, 1]), np.float32(rotation[axis, 2])
        for i in range(POINT_COUNT):
            rotated[axis, i] = x * vectors[0, i] + y * vectors[1, i] + z * vectors[2, i]
    return rotated


@vector_kernel
def _sum_products(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> float:
    total = np.float32(0)
    for i in range(POINT_COUNT):
        total += first[i] * second[i] * third[i]
    return float(total)


@vector_kernel
def align_head(keyframe: Keyframe, view: CropView, prior: MotionPrior, config: FitConfig) -> tuple[HeadState, float]:
    """Return the aligned head, and the RMS change of intensity that remains in the patch where it is largest.

    The change is infinite if the alignment does not converge.
    """
    images = keyframe.steepest_descent_images
    residuals = np.empty(POINT_COUNT, np.float32)
    head = prior.head
    for _ in range(MAX_ITERATIONS):
        sample_points(view, keyframe.points, head, 0.0, 0.0, residuals)
        for i in range(POINT_COUNT):
            residuals[i] = keyframe.template[i] - residuals[i]
        equations = keyframe.equations.copy()
        for p in range(RIGID_COUNT):
            equations[p, RIGID_COUNT] = _sum_products(keyframe.weights, images[p], residuals)
        add_pose_prior(equations, head, prior, config)
        step, predicted_cost_decrease = solve_normal_equations(equations)
        head = apply_parameter_step(head, step, 1.0)
        if predicted_cost_decrease < CONVERGENCE_THRESHOLD:
            break
    else:
        return head, math.inf
    for p in range(RIGID_COUNT):
        parameter_step = np.float32(step[p])
        for i in range(POINT_COUNT):
            residuals[i] -= parameter_step * images[p, i]
    for i in range(POINT_COUNT):
        residuals[i] *= residuals[i] * keyframe.change_weights[i]
    max_square = np.float32(0)
    for square in compute_patch_means(residuals):
        max_square = max(max_square, square)
    return head, math.sqrt(max_square)
