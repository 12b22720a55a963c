"""The shape-free texture and its two feature channels: intensity and edge strength (Wang et al., eqs. 15 and 16).

Textures and channels are flattened to one axis, so that each loop over them vectorizes.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from face_tracker_ros.geometry.mesh import ACTION_UNITS, load_mesh
from face_tracker_ros.geometry.warp import WarpMap, build_warp_map
from face_tracker_ros.intrinsics import LANE_COUNT, broadcast_value, load_vector, store_vector
from face_tracker_ros.jit import vector_kernel

TEXTURE_HEIGHT, TEXTURE_WIDTH = 56, 48
PIXEL_COUNT = TEXTURE_HEIGHT * TEXTURE_WIDTH
INTENSITY_CHANNEL, EDGE_CHANNEL = range(2)
INTENSITY_OFFSET = 6.0  # in gray levels; keeps noise in a black region from becoming contrast
EDGE_STRENGTH_OFFSET = 0.01  # likewise for noise on smooth skin
MIN_EYELID_TRAVEL_M = 0.004  # a vertex that a blink moves this far is on an eyelid
EYE_DIFFERENCE_WEIGHT = 3.0  # a blink covers few pixels, and the mesh's eyelids must follow it
# A numpy integer, because numba compiles a kernel again for each Python integer constant that it is passed.
TENSOR_DILATION = np.int64(1)


class TextureAtlas(NamedTuple):
    warp_map: WarpMap
    triangles: np.ndarray
    points: np.ndarray  # each vertex's pixel in the texture
    edges: np.ndarray  # (triangle, 2, xy): from its first vertex to the other two, in the texture
    skin_mask: np.ndarray  # per pixel: 1 inside the mesh, except in the eyes and the open mouth
    eye_mask: np.ndarray  # per pixel: 1 on and around the eyes
    mouth_mask: np.ndarray  # per pixel: 1 on and between the lips
    skin_pixels: np.ndarray  # pixel indices, sorted by triangle
    triangle_ends: np.ndarray  # per triangle: the end of its range in skin_pixels


@cache
def load_texture_atlas() -> TextureAtlas:
    mesh = load_mesh()
    low, high = mesh.uv_coordinates.min(0), mesh.uv_coordinates.max(0)
    points = 0.5 + (mesh.uv_coordinates - low) / (high - low) * (TEXTURE_WIDTH - 2, TEXTURE_HEIGHT - 2)
    warp_map = build_warp_map(points, mesh.triangles, TEXTURE_HEIGHT, TEXTURE_WIDTH)
    is_skin = (warp_map.inside & mesh.is_skin[warp_map.triangle]).ravel()
    is_eyelid = np.abs(mesh.expression_blendshapes[ACTION_UNITS.index("au45")]).sum(1) > MIN_EYELID_TRAVEL_M
    is_eye = (warp_map.inside & is_eyelid[warp_map.corners].any(2)).ravel()
    is_lip = np.array(["_lip" in name or "_mouth_corner" in name for name in mesh.names])
    skin_pixels = np.flatnonzero(is_skin)
    skin_triangles = warp_map.triangle.ravel()[skin_pixels]
    return TextureAtlas(
        warp_map=warp_map,
        triangles=mesh.triangles.astype(np.uint8),  # unsigned indices need no test for negative values
        points=points,
        edges=np.ascontiguousarray(points[mesh.triangles[:, 1:]] - points[mesh.triangles[:, :1]]),
        skin_mask=is_skin.astype(np.float32),
        eye_mask=is_eye.astype(np.float32),
        mouth_mask=is_lip[warp_map.corners].all(2).ravel().astype(np.float32),
        skin_pixels=skin_pixels[np.argsort(skin_triangles, kind="stable")].astype(np.uint16),
        triangle_ends=np.bincount(skin_triangles, minlength=len(mesh.triangles)).cumsum().astype(np.uint32),
    )


@vector_kernel
def copy_pixels(destination: np.ndarray, source: np.ndarray) -> None:
    for i in range(0, PIXEL_COUNT, LANE_COUNT):
        store_vector(destination, i, load_vector(source, i))


@vector_kernel
def average_patches(values: np.ndarray) -> None:
    """Replace each value with the weighted mean of the 7x7 patch around it."""
    scratch = np.empty(PIXEL_COUNT, np.float32)
    for dilation in range(1, 3):
        apply_binomial_blur(values, dilation, scratch)


@vector_kernel
def apply_binomial_blur(values: np.ndarray, dilation: int | np.int64, scratch: np.ndarray) -> None:
    """Convolve in place with (1, 2, 1) / 4 along both axes, with taps `dilation` pixels apart.

    Rows wrap into each other. `scratch` has the size of `values`.
    """
    _blur_along_axis(values, dilation, scratch)
    _blur_along_axis(scratch, dilation * TEXTURE_WIDTH, values)


@vector_kernel
def _blur_along_axis(source: np.ndarray, step: Any, output: np.ndarray) -> None:
    quarter = broadcast_value(0.25)
    half = broadcast_value(0.5)
    last_start = PIXEL_COUNT - step - LANE_COUNT
    for start in range(step, last_start + LANE_COUNT, LANE_COUNT):
        i = min(start, last_start)
        neighbors = load_vector(source, i - step) + load_vector(source, i + step)
        store_vector(output, i, quarter * neighbors + half * load_vector(source, i))
    for first in range(step):
        last = PIXEL_COUNT - step + first
        output[first] = np.float32(0.5) * (source[first] + source[np.uint32(first + step)])
        output[np.uint32(last)] = np.float32(0.5) * (source[np.uint32(last - step)] + source[np.uint32(last)])


@vector_kernel
def compute_gradient(values: np.ndarray, pixel: int) -> tuple[np.float32, np.float32]:
    """Return the central differences along x and y, at a pixel that is not in the first or the last row."""
    gradient_x = np.float32(0.5) * (values[pixel + 1] - values[pixel - 1])
    gradient_y = np.float32(0.5) * (values[pixel + TEXTURE_WIDTH] - values[pixel - TEXTURE_WIDTH])
    return gradient_x, gradient_y


@vector_kernel
def compute_feature_channels(gray: np.ndarray, features: np.ndarray) -> None:
    """Fill `features` (channel, pixel). Both are relative to their neighborhood, for invariance to illumination."""
    intensity, edges = features[INTENSITY_CHANNEL], features[EDGE_CHANNEL]
    buffers = np.empty((4, PIXEL_COUNT), np.float32)
    scratch = buffers[3]
    illumination = buffers[0]
    copy_pixels(illumination, gray)
    for dilation in range(1, 4):
        apply_binomial_blur(illumination, dilation, scratch)
    for i in range(len(gray)):
        intensity[i] = (gray[i] - illumination[i]) / (illumination[i] + np.float32(INTENSITY_OFFSET))

    # The structure tensor.
    xx, yy, xy = buffers[0], buffers[1], buffers[2]
    for i in range(TEXTURE_WIDTH):
        xx[i] = yy[i] = xy[i] = 0
        last = PIXEL_COUNT - TEXTURE_WIDTH + i
        xx[last] = yy[last] = xy[last] = 0
    for i in range(TEXTURE_WIDTH, PIXEL_COUNT - TEXTURE_WIDTH):
        x, y = compute_gradient(intensity, i)
        xx[i] = x * x
        yy[i] = y * y
        xy[i] = x * y
    for component in range(3):
        apply_binomial_blur(buffers[component], TENSOR_DILATION, scratch)
    for i in range(len(gray)):
        strength = (xx[i] + yy[i]) * math.sqrt((xx[i] - yy[i]) * (xx[i] - yy[i]) + np.float32(4) * xy[i] * xy[i])
        # Eq. 15 grows with the fourth power of contrast, so one hard shadow would suppress all other edges.
        edges[i] = math.sqrt(math.sqrt(strength))
    # Eq. 16 divides by the mean of the whole face, so a hand on the chin would attenuate the brows.
    local_mean = buffers[0]
    copy_pixels(local_mean, edges)
    for dilation in range(3, 7, 3):
        apply_binomial_blur(local_mean, dilation, scratch)
    for i in range(len(gray)):
        edges[i] /= edges[i] + local_mean[i] + np.float32(EDGE_STRENGTH_OFFSET)


@vector_kernel
def compute_max_patch_difference(
    first: np.ndarray, second: np.ndarray, pixel_visibility: np.ndarray, eye_mask: np.ndarray
) -> float:
    """Return the RMS difference of two intensity channels, in the patch where it is largest."""
    squares = np.empty(len(first), np.float32)
    for i in range(len(first)):
        weight = max(pixel_visibility[i], np.float32(EYE_DIFFERENCE_WEIGHT) * eye_mask[i])
        squares[i] = (first[i] - second[i]) * (first[i] - second[i]) * weight
    average_patches(squares)
    # Non-negative floats are ordered as their bits are, and only the maximum of integers vectorizes.
    bits = squares.view(np.int32)
    max_bits = np.int32(0)
    for i in range(len(bits)):
        max_bits = max(max_bits, bits[i])
    return math.sqrt(np.int32(max_bits).view(np.float32))
