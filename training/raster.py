"""A z-buffer rasterizer for textured, shaded triangles."""

import numpy as np
from numba import njit

# Vertex attributes. A pixel is BASE_GRAY + PHOTO_GAIN * photo[PHOTO_V, PHOTO_U] + HAIR_GAIN * hair[HAIR_V, HAIR_U].
ATTRIBUTE_COUNT = 7
BASE_GRAY, PHOTO_GAIN, HAIR_GAIN, PHOTO_U, PHOTO_V, HAIR_U, HAIR_V = range(ATTRIBUTE_COUNT)


@njit(cache=True, fastmath=True)
def compute_vertex_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    normals = np.zeros_like(vertices)
    for triangle in range(len(triangles)):
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        for axis, i, j in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
            area = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            area -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            normals[a, axis] += area
            normals[b, axis] += area
            normals[c, axis] += area
    for vertex in range(len(normals)):
        length = np.sqrt(normals[vertex, 0] ** 2 + normals[vertex, 1] ** 2 + normals[vertex, 2] ** 2) + 1e-20
        for axis in range(3):
            normals[vertex, axis] /= length
    return normals


@njit(inline="always", fastmath=True)
def _sample_bilinear(image: np.ndarray, u: float, v: float) -> float:
    u = min(max(u, 0.0), image.shape[1] - 1.001)
    v = min(max(v, 0.0), image.shape[0] - 1.001)
    x, y = int(u), int(v)
    top = image[y, x] * (x + 1 - u) + image[y, x + 1] * (u - x)
    bottom = image[y + 1, x] * (x + 1 - u) + image[y + 1, x + 1] * (u - x)
    return top + (bottom - top) * (v - y)


@njit(cache=True, fastmath=True, error_model="numpy")
def rasterize_triangles(
    points: np.ndarray,
    triangles: np.ndarray,
    attributes: np.ndarray,
    photo: np.ndarray,
    hair: np.ndarray,
    canvas: np.ndarray,
) -> np.ndarray:
    """Draw the front-facing triangles of points (u, v, depth) on a square (gray, alpha) canvas. Return the z-buffer."""
    size = len(canvas)
    z_buffer = np.full((size, size), 1e9, np.float32)
    fragment = np.empty(ATTRIBUTE_COUNT, np.float32)
    for triangle in range(len(triangles)):
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        ax, ay = points[a, 0], points[a, 1]
        bx, by = points[b, 0] - ax, points[b, 1] - ay
        cx, cy = points[c, 0] - ax, points[c, 1] - ay
        area = bx * cy - by * cx
        if area >= 0:
            continue
        left = max(int(np.ceil(ax + min(0.0, bx, cx))), 0)
        right = min(int(np.floor(ax + max(0.0, bx, cx))), size - 1)
        top = max(int(np.ceil(ay + min(0.0, by, cy))), 0)
        bottom = min(int(np.floor(ay + max(0.0, by, cy))), size - 1)
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                weight_b = ((x - ax) * cy - (y - ay) * cx) / area
                weight_c = (bx * (y - ay) - by * (x - ax)) / area
                weight_a = 1 - weight_b - weight_c
                z = weight_a * points[a, 2] + weight_b * points[b, 2] + weight_c * points[c, 2]
                if min(weight_a, weight_b, weight_c) < -1e-5 or z >= z_buffer[y, x]:
                    continue
                z_buffer[y, x] = z
                for k in range(ATTRIBUTE_COUNT):
                    fragment[k] = (
                        weight_a * attributes[k, a] + weight_b * attributes[k, b] + weight_c * attributes[k, c]
                    )
                gray = fragment[BASE_GRAY]
                gray += fragment[PHOTO_GAIN] * _sample_bilinear(photo, fragment[PHOTO_U], fragment[PHOTO_V])
                if fragment[HAIR_GAIN] > 0:
                    gray += fragment[HAIR_GAIN] * _sample_bilinear(hair, fragment[HAIR_U], fragment[HAIR_V])
                canvas[y, x, 0] = min(max(gray, 0.0), 255.0)
                canvas[y, x, 1] = 255
    return z_buffer
