import numpy as np
import pytest

from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.geometry.visibility import compute_triangle_view_cosines
from test.support.heads import compute_crop_points, compute_vertices, make_head


@pytest.mark.parametrize("yaw_rad", [0.0, 0.7, -1.2])
def test_view_cosine_is_zero_for_back_faces_and_self_occlusion(yaw_rad):
    head = make_head((0, 0, yaw_rad))
    triangles = load_mesh().triangles
    vertices = compute_vertices(head)
    points = compute_crop_points(head)
    a, b, c = vertices[triangles.T]
    normals = np.cross(b - a, c - a)
    cosines = (normals * a).sum(1) / np.linalg.norm(normals, axis=1) / np.linalg.norm(a, axis=1)
    corners = np.concatenate([points[triangles], np.ones((len(triangles), 3, 1))], 2)
    contains_centroid = (np.einsum("pc,tck->ptk", corners.mean(1), np.linalg.inv(corners)) > 0).all(2)
    depths = (a + b + c)[:, 2]
    is_occluded = (contains_centroid & (cosines <= 0) & (depths < depths[:, None])).any(1) & (cosines > 0)
    assert is_occluded.any() or abs(yaw_rad) < 1
    expected = np.maximum(cosines, 0) * ~is_occluded
    np.testing.assert_allclose(compute_triangle_view_cosines(vertices, points, triangles), expected, atol=1e-9)
