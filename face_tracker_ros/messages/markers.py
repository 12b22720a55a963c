"""Fields of the visualization topics for RViz and Foxglove."""

from array import array
from collections.abc import Iterable
from functools import cache
from typing import Any

from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.messages.fields import (
    IDENTITY_QUATERNION,
    ORIGIN,
    Fields,
    FrameOutput,
    MessageFactory,
    build_point,
    build_pose,
    build_vector,
)
from face_tracker_ros.structures.palette import get_face_color
from face_tracker_ros.structures.results import Face

MARKER_TYPE = "visualization_msgs/msg/Marker"
# Constants of visualization_msgs/Marker.
ARROW = 0
TEXT_VIEW_FACING = 9
TRIANGLE_LIST = 11
ADD = 0
DELETE = 2
DELETE_ALL = 3

LIFETIME_SECONDS = 1  # so that no face remains on display after the images stop
MESH_COLOR_BGR = (153, 204, 77)
LABEL_HEIGHT_M = 0.03
LABEL_OFFSET_M = 0.13  # from the sellion, along the head's z axis
GAZE_RAY_LENGTH_M = 0.3
GAZE_ARROW_SCALE_M = (0.004, 0.012, 0.02)  # shaft diameter, head diameter, head length
MIN_SIGNAL_PROBABILITY = 0.5


def build_mesh(create_message: MessageFactory, output: FrameOutput) -> Fields:
    """All faces in one marker."""
    faces = output.result.faces
    return _build_default_fields(create_message, output.header, MESH_COLOR_BGR) | {
        "ns": "faces",
        "action": ADD if faces else DELETE,
        "points": [point for face in faces for point in _build_triangle_points(create_message, face)],
    }


def build_markers(create_message: MessageFactory, output: FrameOutput) -> Fields:
    """Deletes the previous frame's markers, then adds each face's mesh, label and gaze ray."""
    markers = [_build_default_fields(create_message, output.header, MESH_COLOR_BGR) | {"action": DELETE_ALL}]
    for face in output.result.faces:
        common = _build_default_fields(create_message, output.header, get_face_color(face.id)) | {"id": face.id}
        markers.append(common | {"ns": "mesh", "points": _build_triangle_points(create_message, face)})
        markers.append(common | _build_label_fields(create_message, face))
        if face.gaze_direction is not None:
            markers.append(common | _build_gaze_ray_fields(create_message, face))
    return {"markers": [create_message(MARKER_TYPE, **fields) for fields in markers]}


def _build_label_fields(create_message: MessageFactory, face: Face) -> Fields:
    signals = {"eye contact": face.eye_contact, "speaking": face.speaking}
    lines = [f"#{face.id}", *(name for name, value in signals.items() if value >= MIN_SIGNAL_PROBABILITY)]
    position = face.position + LABEL_OFFSET_M * face.camera_from_head[:, 2]
    return {
        "ns": "label",
        "type": TEXT_VIEW_FACING,
        "pose": build_pose(create_message, position, IDENTITY_QUATERNION),
        "scale": build_vector(create_message, (0, 0, LABEL_HEIGHT_M)),
        "text": "\n".join(lines),
    }


def _build_gaze_ray_fields(create_message: MessageFactory, face: Face) -> Fields:
    assert face.gaze_direction is not None
    start = face.gaze_target
    end = start + GAZE_RAY_LENGTH_M * face.gaze_direction
    return {
        "ns": "gaze",
        "type": ARROW,
        "scale": build_vector(create_message, GAZE_ARROW_SCALE_M),
        "points": [build_point(create_message, start), build_point(create_message, end)],
    }


def _build_triangle_points(create_message: MessageFactory, face: Face) -> list[Any]:
    points = [build_point(create_message, vertex) for vertex in face.vertices.tolist()]
    return [points[index] for index in _get_skin_vertex_indices()]


@cache
def _get_skin_vertex_indices() -> list[int]:
    mesh = load_mesh()
    return mesh.triangles[mesh.is_skin].ravel().tolist()


def _build_default_fields(create_message: MessageFactory, header: Any, color_bgr: Iterable[int]) -> Fields:
    """Every field of a Marker, for an empty triangle list."""
    blue, green, red = (channel / 255 for channel in color_bgr)
    return {
        "header": header,
        "ns": "",
        "id": 0,
        "type": TRIANGLE_LIST,
        "action": ADD,
        "pose": build_pose(create_message, ORIGIN, IDENTITY_QUATERNION),
        "scale": build_vector(create_message, (1, 1, 1)),
        "color": create_message("std_msgs/msg/ColorRGBA", r=red, g=green, b=blue, a=1.0),
        "lifetime": create_message("builtin_interfaces/msg/Duration", sec=LIFETIME_SECONDS, nanosec=0),
        "frame_locked": False,
        "points": [],
        "colors": [],
        "texture_resource": "",
        "texture": create_message("sensor_msgs/msg/CompressedImage", header=header, format="", data=array("B")),
        "uv_coordinates": [],
        "text": "",
        "mesh_resource": "",
        "mesh_file": create_message("visualization_msgs/msg/MeshFile", filename="", data=array("B")),
        "mesh_use_embedded_materials": False,
    }
