"""The re-identification embedding, which is invariant to pose, expression and illumination."""

from functools import cache

import numpy as np

from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.geometry.warp import WarpMap, build_warp_map, warp_image
from face_tracker_ros.jit import kernel, vector_kernel
from face_tracker_ros.networks.onnx_session import run_model
from face_tracker_ros.structures.measurements import LandmarkPrediction

UV_TEXTURE_SIZE_PX = 48
MIN_FRONTAL_AREA_RATIO = 0.7  # a triangle's area in the crop over its UV area; at less, it is turning away


def compute_embedding(gray: np.ndarray, prediction: LandmarkPrediction) -> np.ndarray:
    """Return a vector whose direction identifies the face, and whose norm, 0 to 1, is its quality."""
    return run_model("reid", extract_uv_texture(gray, prediction)[None, None])[0]


def extract_uv_texture(gray: np.ndarray, prediction: LandmarkPrediction) -> np.ndarray:
    """Return the network's input. It depends on the landmarks alone, and on nothing that a track has learned."""
    warp_map, uv_points = _build_uv_map()
    texture = warp_image(gray, prediction.points, warp_map)
    triangles = load_mesh().triangles
    return normalize_uv_texture(
        texture, prediction.points, prediction.occlusion_probability, warp_map, triangles, uv_points
    )


@cache
def _build_uv_map() -> tuple[WarpMap, np.ndarray]:
    mesh = load_mesh()
    low, high = mesh.uv_coordinates.min(0), mesh.uv_coordinates.max(0)
    uv_points = (mesh.uv_coordinates - low) / (high - low) * (UV_TEXTURE_SIZE_PX - 1)
    return build_warp_map(uv_points, mesh.triangles, UV_TEXTURE_SIZE_PX, UV_TEXTURE_SIZE_PX), uv_points


@kernel
def _compute_signed_area(points: np.ndarray, corners: np.ndarray) -> float:
    a, b, c = points[corners[0]], points[corners[1]], points[corners[2]]
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


@vector_kernel
def normalize_uv_texture(
    texture: np.ndarray,
    points: np.ndarray,
    occlusion_probability: np.ndarray,
    warp_map: WarpMap,
    triangles: np.ndarray,
    uv_points: np.ndarray,
) -> np.ndarray:
    """Normalize `texture` in place to zero mean and unit variance, fading to 0 where it is not visible."""
    visibility = np.empty(len(triangles), np.float32)
    for t in range(len(triangles)):
        a, b, c = triangles[t]
        occlusion = (occlusion_probability[a] + occlusion_probability[b] + occlusion_probability[c]) / 3
        area_ratio = _compute_signed_area(points, triangles[t]) / _compute_signed_area(uv_points, triangles[t])
        visibility[t] = min(max(area_ratio / MIN_FRONTAL_AREA_RATIO, 0.0), 1.0) * (1 - occlusion)
    weights = np.empty((UV_TEXTURE_SIZE_PX, UV_TEXTURE_SIZE_PX), np.float32)
    weight_sum = value_sum = square_sum = 0.0
    for y in range(UV_TEXTURE_SIZE_PX):
        for x in range(UV_TEXTURE_SIZE_PX):
            value = texture[y, x] = np.sqrt(texture[y, x] + np.float32(1))  # raises the contrast of shadows
            weight = weights[y, x] = visibility[warp_map.triangle[y, x]] * warp_map.inside[y, x]
            weight_sum += weight
            value_sum += weight * value
            square_sum += weight * value * value
    if weight_sum < 1:  # less than one pixel is visible, so the variance is undefined
        return np.zeros((UV_TEXTURE_SIZE_PX, UV_TEXTURE_SIZE_PX), np.float32)
    mean = value_sum / weight_sum
    gain = 1 / np.sqrt(max(square_sum / weight_sum - mean * mean, 0.0) + 0.01)
    for y in range(UV_TEXTURE_SIZE_PX):
        for x in range(UV_TEXTURE_SIZE_PX):
            texture[y, x] = (texture[y, x] - mean) * gain * weights[y, x]
    return texture
