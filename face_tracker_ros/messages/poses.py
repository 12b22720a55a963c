"""Fields of the pose topics: head pose, eye gaze and /tf."""

import math
from collections.abc import Iterable
from typing import Any

from face_tracker_ros.messages.fields import (
    IDENTITY_QUATERNION,
    ORIGIN,
    Fields,
    FrameOutput,
    MessageFactory,
    build_point,
    build_pose,
    build_quaternion,
    build_vector,
)
from face_tracker_ros.settings import Settings
from face_tracker_ros.structures.results import Face

Quaternion = tuple[float, float, float, float]  # x, y, z, w

# REP-155's gaze frame has the optical convention: z along the gaze, x right, y down.
OPTICAL_AXES_QUATERNION = (-0.5, 0.5, -0.5, 0.5)
HRI_ID_LENGTH = 5  # hri_rviz compares the last five characters of a frame's name with the id
MAX_HRI_PREFIX_LENGTH = 2


def format_face_id(face_id: int, settings: Settings) -> str:
    """The face's id in /tf and ROS4HRI, such as "f3", or "f0003" with `ros4hri`."""
    if not settings.ros4hri:
        return f"{settings.tf_prefix}{face_id}"
    prefix = settings.tf_prefix[:MAX_HRI_PREFIX_LENGTH]
    digit_count = HRI_ID_LENGTH - len(prefix)
    return f"{prefix}{face_id % 10**digit_count:0{digit_count}d}"


def build_head_pose(create_message: MessageFactory, output: FrameOutput, face: Face) -> Fields:
    return {"header": output.header, "pose": build_pose(create_message, face.position, face.orientation)}


def build_gaze_target(create_message: MessageFactory, output: FrameOutput, face: Face) -> Fields:
    return {"header": output.header, "point": build_point(create_message, face.gaze_target)}


def build_eye_gaze(create_message: MessageFactory, output: FrameOutput, face: Face) -> Fields | None:
    if face.gaze_direction is None:
        return None
    orientation = _multiply_quaternions(face.orientation, _compute_head_from_gaze(face))
    return {"header": output.header, "pose": build_pose(create_message, face.gaze_target, orientation)}


def build_all_poses(create_message: MessageFactory, output: FrameOutput) -> Fields:
    poses = [build_pose(create_message, face.position, face.orientation) for face in output.result.faces]
    return {"header": output.header, "poses": poses}


def build_transforms(create_message: MessageFactory, output: FrameOutput) -> Fields | None:
    header = output.header
    if not output.result.faces or not header.frame_id:  # tf2 rejects a transform with no parent frame
        return None
    transforms = []
    for face in output.result.faces:
        face_id = format_face_id(face.id, output.settings)
        head_frame = f"face_{face_id}"
        head_header = create_message("std_msgs/msg/Header", stamp=header.stamp, frame_id=head_frame)
        gaze_rotation = _multiply_quaternions(_compute_head_from_gaze(face), OPTICAL_AXES_QUATERNION)
        transforms.append(_build_transform(create_message, header, head_frame, face.position, face.orientation))
        transforms.append(_build_transform(create_message, head_header, f"gaze_{face_id}", ORIGIN, gaze_rotation))
    return {"transforms": transforms}


def _build_transform(
    create_message: MessageFactory,
    header: Any,
    child_frame_id: str,
    translation: Iterable[float],
    rotation: Iterable[float],
) -> Any:
    transform = create_message(
        "geometry_msgs/msg/Transform",
        translation=build_vector(create_message, translation),
        rotation=build_quaternion(create_message, rotation),
    )
    return create_message(
        "geometry_msgs/msg/TransformStamped", header=header, child_frame_id=child_frame_id, transform=transform
    )


def _compute_head_from_gaze(face: Face) -> Quaternion:
    """The shortest rotation from the head's x axis to the gaze; the identity if the gaze is not measured."""
    if face.gaze_direction is None:
        return IDENTITY_QUATERNION
    forward, left, up = (face.gaze_direction @ face.camera_from_head).tolist()
    norm = math.hypot(up, left, 1 + forward)
    return 0.0, -up / norm, left / norm, (1 + forward) / norm


def _multiply_quaternions(first: Iterable[float], second: Iterable[float]) -> Quaternion:
    x1, y1, z1, w1 = first
    x2, y2, z2, w2 = second
    return (
        w1 * x2 + x1 * w2 + y1 * z2 - z1 * y2,
        w1 * y2 - x1 * z2 + y1 * w2 + z1 * x2,
        w1 * z2 + x1 * y2 - y1 * x2 + z1 * w2,
        w1 * w2 - x1 * x2 - y1 * y2 - z1 * z2,
    )
