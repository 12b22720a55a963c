"""Draws one face's mesh and gaze rays."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.structures.palette import Color, get_face_color
from face_tracker_ros.structures.results import Face
from face_tracker_ros.visualization.sprites import DARK, WHITE

OCCLUDED_COLOR: Color = (80, 80, 255)
MIN_VISIBILITY = 0.5  # of an edge that is not drawn as occluded
MAX_COORDINATE_PX = 30000  # OpenCV's fixed-point lines overflow past 2 ** 15
SUBPIXEL_BITS = 4
# Substrings of the vertex names of each facial feature.
FEATURE_NAME_PARTS = (("_brow_",), ("_eye_outer", "_eye_inner", "_eye_upper", "_eye_lower"), ("_lip", "_mouth_corner"))

CONTOUR_OPACITY = 0.9
MAX_INTERIOR_OPACITY = 0.4
INTERIOR_OPACITY_PER_PX = 1 / 450  # of face size: a small face would vanish under its mesh
MIN_INTERIOR_FACE_SIZE_PX = 50
SHADOW_OPACITY = 0.7  # relative to its line; it keeps a light line visible on pale skin
FACE_SIZE_PER_LINE_WIDTH = 300

EYELID_PARTS = ("upper_inner", "upper_outer", "lower_inner", "lower_outer")
MIN_EYE_VISIBILITY = 0.25
GAZE_TIP_RADIUS_PX = 1.8
MAX_GAZE_RAY_LENGTH_M = 0.12
MAX_GAZE_RAY_DEPTH_FRACTION = 0.25  # so that the ray of a near face ends in front of the camera


class MeshEdges(NamedTuple):
    vertex_indices: np.ndarray  # (edge, end)
    triangle_edges: np.ndarray  # (triangle, side): edge indices
    is_contour: np.ndarray  # per edge: it outlines the face, a brow, an eye or the lips


def project_points(face: Face, points: np.ndarray, zoom: int) -> np.ndarray:
    """Return the pixels of `points` in the face's image, enlarged by `zoom`."""
    return ((face.camera.project(points) + 0.5) * zoom - 0.5).clip(-MAX_COORDINATE_PX, MAX_COORDINATE_PX)


def draw_mesh(image: np.ndarray, face: Face, pixels: np.ndarray, scale: float) -> None:
    """`pixels` are the face's projected vertices."""
    lower = pixels.min(0)
    upper = pixels.max(0)
    face_size_px = float((upper - lower).max())
    line_width = max(1, round(min(face_size_px / FACE_SIZE_PER_LINE_WIDTH, scale)))
    left, top = np.maximum(lower.astype(int) - 3 * line_width, 0).tolist()
    right, bottom = np.maximum(upper.astype(int) + 4 * line_width, 0).tolist()
    region = image[top:bottom, left:right]
    if min(region.shape[:2]) <= 4 * line_width:
        return

    edges = build_mesh_edges()
    lines = _to_fixed_point(pixels - (left, top))[edges.vertex_indices]
    is_drawn = find_front_edges(pixels)
    if face_size_px < MIN_INTERIOR_FACE_SIZE_PX:
        is_drawn &= edges.is_contour
    is_visible = face.visibility[edges.vertex_indices].max(1) >= MIN_VISIBILITY
    interior_opacity = min(MAX_INTERIOR_OPACITY, face_size_px * INTERIOR_OPACITY_PER_PX)

    opacity = np.zeros(region.shape[:2], np.uint8)
    _draw_lines(opacity, lines[is_drawn & is_visible & ~edges.is_contour], (255 * interior_opacity,), line_width)
    _draw_lines(opacity, lines[is_drawn & is_visible & edges.is_contour], (255 * CONTOUR_OPACITY,), line_width)
    _blend_lines(region, opacity, get_face_color(face.id), line_width)
    if (occluded_lines := lines[is_drawn & ~is_visible]).size:
        opacity.fill(0)
        _draw_lines(opacity, occluded_lines, (255 * MAX_INTERIOR_OPACITY,), line_width)
        _blend_lines(region, opacity, OCCLUDED_COLOR, line_width)


def draw_gaze_rays(image: np.ndarray, face: Face, zoom: int, scale: float) -> None:
    """Draw a ray from each visible eye. It shrinks to a dot when the person looks into the lens."""
    if face.gaze_direction is None:
        return
    points = _get_gaze_point_weights() @ face.vertices
    points[-1] += min(MAX_GAZE_RAY_LENGTH_M, MAX_GAZE_RAY_DEPTH_FRACTION * points.item(-1, 2)) * face.gaze_direction
    *eyes, origin, end = _to_fixed_point(project_points(face, points, zoom)).tolist()
    eye_visibilities = (_get_gaze_point_weights()[:2] @ face.visibility).tolist()
    line_width = max(1, round(scale))
    tip_radius = round(GAZE_TIP_RADIUS_PX * scale * 2**SUBPIXEL_BITS)
    for (u, v), visibility in zip(eyes, eye_visibilities, strict=True):
        if visibility < MIN_EYE_VISIBILITY:
            continue
        for color, offset in ((DARK, line_width << SUBPIXEL_BITS), (WHITE, 0)):  # the shadow, then the ray
            # Both eyes get the same displacement: in perspective, parallel rays would seem to diverge.
            tip = u + offset + end[0] - origin[0], v + offset + end[1] - origin[1]
            cv2.line(image, (u + offset, v + offset), tip, color, line_width, cv2.LINE_AA, SUBPIXEL_BITS)
            cv2.circle(image, tip, tip_radius, color, cv2.FILLED, cv2.LINE_AA, SUBPIXEL_BITS)


def find_front_edges(pixels: np.ndarray) -> np.ndarray:
    """Return, for each edge, whether it belongs to a skin triangle that faces the camera."""
    mesh = load_mesh()
    edges = build_mesh_edges()
    corners = pixels[mesh.triangles]
    first_side = corners[:, 1] - corners[:, 0]
    second_side = corners[:, 2] - corners[:, 0]
    is_front_triangle = first_side[:, 0] * second_side[:, 1] > first_side[:, 1] * second_side[:, 0]
    is_front = np.zeros(len(edges.vertex_indices), bool)
    is_front[edges.triangle_edges[mesh.is_skin & is_front_triangle]] = True
    return is_front


@cache
def build_mesh_edges() -> MeshEdges:
    mesh = load_mesh()
    sides = np.sort(mesh.triangles[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2), axis=1)
    vertex_indices, side_edges = np.unique(sides, axis=0, return_inverse=True)
    triangle_edges = side_edges.reshape(-1, 3)

    def count_triangles(is_selected: np.ndarray) -> np.ndarray:
        return np.bincount(triangle_edges[is_selected].ravel(), minlength=len(vertex_indices))

    is_contour = count_triangles(mesh.is_skin) == 1  # the face's border, and the rims of the eyes and the mouth
    for name_parts in FEATURE_NAME_PARTS:
        is_member = np.array([any(part in name for part in name_parts) for name in mesh.names])
        is_contour |= is_member[vertex_indices].all(1) & (count_triangles(~is_member[mesh.triangles].all(1)) > 0)
    return MeshEdges(vertex_indices, triangle_edges, is_contour)


@cache
def _get_gaze_point_weights() -> np.ndarray:
    """Return the matrix that maps the vertices to each eye's center, and twice to the point between them."""
    mesh = load_mesh()
    weights = np.zeros((4, len(mesh.names)))
    for row, side in enumerate(("left", "right")):
        weights[row, [mesh.get_vertex_index(f"{side}_eye_{part}") for part in EYELID_PARTS]] = 1 / len(EYELID_PARTS)
    weights[2:] = weights[:2].mean(0)
    return weights


def _to_fixed_point(pixels: np.ndarray) -> np.ndarray:
    return (pixels * 2**SUBPIXEL_BITS).astype(np.int32)


def _draw_lines(image: np.ndarray, lines: np.ndarray, color: tuple[float, ...], line_width: int) -> None:
    if len(lines):
        cv2.polylines(image, list(lines), False, color, line_width, cv2.LINE_AA, SUBPIXEL_BITS)


def _blend_lines(region: np.ndarray, opacity: np.ndarray, color: Color, shadow_offset_px: int) -> None:
    """Blend `color` into `region` by the uint8 mask `opacity`, over a shadow below and to the right of it."""
    coverage = opacity.copy()
    shadowed = np.s_[shadow_offset_px:, shadow_offset_px:]
    shifted = opacity[:-shadow_offset_px, :-shadow_offset_px]
    cv2.addWeighted(opacity[shadowed], 1, shifted, SHADOW_OPACITY, 0, dst=coverage[shadowed])
    transparency = cv2.cvtColor(cv2.bitwise_not(coverage), cv2.COLOR_GRAY2BGR)
    premultiplied = cv2.merge([cv2.convertScaleAbs(opacity, alpha=channel / 255) for channel in color])
    cv2.add(cv2.multiply(region, transparency, scale=1 / 255), premultiplied, dst=region)
