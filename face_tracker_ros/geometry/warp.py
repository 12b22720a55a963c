"""The piecewise-affine warp, which maps a face to a texture that is independent of its shape and pose."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from face_tracker_ros.intrinsics import LANE_COUNT, broadcast_value, load_vector, store_vector
from face_tracker_ros.jit import kernel, vector_kernel


class WarpMap(NamedTuple):
    """For each texture pixel, the triangle that contains it, or the nearest triangle if none does."""

    triangle: np.ndarray  # (row, column); uint8, like `corners`, to reduce the memory that a frame reads
    corners: np.ndarray  # (row, column, 3): that triangle's vertex indices
    weights: np.ndarray  # (row, column, 3): barycentric coordinates
    inside: np.ndarray  # (row, column)
    # The same map for vector instructions. A run is up to LANE_COUNT consecutive pixels of one triangle.
    runs: np.ndarray  # (run, 4): its first pixel and its triangle's vertex indices
    padded_weights: np.ndarray  # (3, pixel), with LANE_COUNT more columns than there are pixels


def create_warp_map(triangle: np.ndarray, weights: np.ndarray, triangles: np.ndarray) -> WarpMap:
    """Complete a map from its fields `triangle` and `weights`, and the mesh's `triangles`."""
    corners = triangles[triangle].astype(np.uint8)
    boundaries = np.flatnonzero(np.diff(triangle.ravel().astype(int), prepend=-1, append=-1))
    starts = np.concatenate([np.arange(start, end, LANE_COUNT) for start, end in pairwise(boundaries)])
    return WarpMap(
        triangle=triangle.astype(np.uint8),
        corners=corners,
        weights=weights.astype(np.float32),
        inside=weights.min(2) > -1e-6,
        runs=np.ascontiguousarray(np.c_[starts, corners.reshape(-1, 3)[starts]], np.uint16),
        padded_weights=np.ascontiguousarray(np.pad(weights.reshape(-1, 3), ((0, LANE_COUNT), (0, 0))).T, np.float32),
    )


def build_warp_map(points: np.ndarray, triangles: np.ndarray, height: int, width: int) -> WarpMap:
    """Build the map for a mesh whose vertices are at the texture pixels `points`."""
    corners = np.concatenate([points[triangles], np.ones((len(triangles), 3, 1))], axis=2)
    v, u = np.mgrid[:height, :width].reshape(2, -1)
    all_weights = np.einsum("pc,tck->ptk", np.c_[u, v, np.ones(len(u))], np.linalg.inv(corners), optimize=True)
    min_weights = np.minimum(np.minimum(all_weights[..., 0], all_weights[..., 1]), all_weights[..., 2])
    triangle = min_weights.argmax(1)
    weights = all_weights[np.arange(len(u)), triangle].reshape(height, width, 3)
    return create_warp_map(triangle.reshape(height, width), weights, triangles)


@vector_kernel
def sample_bilinear(image: np.ndarray, coordinates: np.ndarray, count: int) -> np.ndarray:
    """Sample a float32 image at the first `count` of `coordinates` (uv, point), which are overwritten.

    The border is replicated, and a NaN coordinate counts as 0.
    """
    pixels = image.reshape(-1)
    width = np.uint32(image.shape[1])
    us, vs = coordinates[0], coordinates[1]
    max_u = np.float32(image.shape[1] - 1.001)
    max_v = np.float32(image.shape[0] - 1.001)
    offsets = np.empty(count, np.uint32)
    samples = np.empty(count, np.float32)
    # Two loops, because the first vectorizes and the second, which gathers from the image, does not.
    for i in range(count):
        u = min(us[i], max_u) if us[i] > 0 else np.float32(0)
        v = min(vs[i], max_v) if vs[i] > 0 else np.float32(0)
        left, top = np.floor(u), np.floor(v)
        offsets[i] = np.int32(top * np.float32(width) + left)
        us[i], vs[i] = u - left, v - top
    right, below, diagonal = pixels[1:], pixels[width:], pixels[width + 1 :]
    for i in range(count):
        offset = offsets[i]
        upper = pixels[offset] + us[i] * (right[offset] - pixels[offset])
        lower = below[offset] + us[i] * (diagonal[offset] - below[offset])
        samples[i] = upper + vs[i] * (lower - upper)
    return samples


@kernel
def compute_warp_coordinates(points: np.ndarray, warp_map: WarpMap) -> np.ndarray:
    """Return the source pixel of each texture pixel, for vertices at the source pixels `points`.

    The result is (uv, pixel), with LANE_COUNT unused columns at the end.
    """
    runs, weights = warp_map.runs, warp_map.padded_weights
    row_length = weights.shape[1]
    vertex_pixels = np.empty((len(points), 2), np.float32)
    for vertex in range(len(points)):
        vertex_pixels[vertex, 0], vertex_pixels[vertex, 1] = points[vertex, 0], points[vertex, 1]
    coordinates = np.empty((2, row_length), np.float32)
    for run in range(len(runs)):
        start, a, b, c = runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3]
        weights_a = load_vector(weights, start)
        weights_b = load_vector(weights, row_length + start)
        weights_c = load_vector(weights, 2 * row_length + start)
        for axis in range(2):
            values = weights_a * broadcast_value(vertex_pixels[a, axis])
            values = values + weights_b * broadcast_value(vertex_pixels[b, axis])
            values = values + weights_c * broadcast_value(vertex_pixels[c, axis])
            store_vector(coordinates, axis * row_length + start, values)  # the next run overwrites the surplus lanes
    return coordinates


def warp_image(image: np.ndarray, points: np.ndarray, warp_map: WarpMap) -> np.ndarray:
    """Return the texture of a float32 image in which the mesh's vertices are at the pixels `points`."""
    coordinates = compute_warp_coordinates(points, warp_map)
    return sample_bilinear(image, coordinates, warp_map.triangle.size).reshape(warp_map.triangle.shape)
