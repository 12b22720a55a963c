"""Back-face and self-occlusion tests for the mesh's triangles."""

import math

import numpy as np

from face_tracker_ros.jit import kernel


@kernel
def _is_left_of_edge(points: np.ndarray, a: int, b: int, u: float, v: float) -> bool:
    return (points[b, 0] - points[a, 0]) * (v - points[a, 1]) < (points[b, 1] - points[a, 1]) * (u - points[a, 0])


@kernel
def compute_triangle_view_cosines(vertices: np.ndarray, points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return the cosine of each triangle's viewing angle, or 0 if it is a back face or is self-occluded."""
    cosines = np.empty(len(triangles))
    depths = np.empty(len(triangles))
    back_faces = np.empty(len(triangles), np.int64)
    back_face_count = 0
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        dot_product = squared_normal = squared_distance = 0.0
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            normal = (vertices[b, j] - vertices[a, j]) * (vertices[c, k] - vertices[a, k])
            normal -= (vertices[b, k] - vertices[a, k]) * (vertices[c, j] - vertices[a, j])
            dot_product += normal * vertices[a, i]
            squared_normal += normal**2
            squared_distance += vertices[a, i] ** 2
        cosines[t] = max(dot_product / math.sqrt(squared_normal * squared_distance + 1e-30), 0.0)
        depths[t] = vertices[a, 2] + vertices[b, 2] + vertices[c, 2]
        if dot_product <= 0:
            back_faces[back_face_count] = t
            back_face_count += 1
    # A ray that has entered the face leaves it through a back face, so only back faces need testing as occluders.
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        u = (points[a, 0] + points[b, 0] + points[c, 0]) / 3
        v = (points[a, 1] + points[b, 1] + points[c, 1]) / 3
        for i in range(back_face_count if cosines[t] > 0 else 0):
            occluder = back_faces[i]
            if depths[occluder] < depths[t]:
                a, b, c = triangles[occluder, 0], triangles[occluder, 1], triangles[occluder, 2]
                if (
                    _is_left_of_edge(points, a, b, u, v)
                    and _is_left_of_edge(points, b, c, u, v)
                    and _is_left_of_edge(points, c, a, u, v)
                ):
                    cosines[t] = 0.0
                    break
    return cosines
