"""Fields of the topics that carry action units, social signals and events."""

from array import array
from typing import Any

import numpy as np

from face_tracker_ros.geometry.mesh import ACTION_UNITS
from face_tracker_ros.messages.fields import Fields, FrameOutput, MessageFactory, build_pose, build_status, build_vector
from face_tracker_ros.messages.poses import format_face_id
from face_tracker_ros.structures.records import POSITION_COLUMNS, QUATERNION_COLUMNS, create_face_record
from face_tracker_ros.structures.results import Event, Face

POSE_ARRAY_COLUMNS = {*POSITION_COLUMNS, *QUATERNION_COLUMNS}  # ~/faces has these, and ~/faces_info the other columns


def build_tracking(create_message: MessageFactory, output: FrameOutput) -> Fields:
    return {"data": any(face.followed for face in output.result.faces)}


def build_action_units(create_message: MessageFactory, output: FrameOutput, face: Face) -> Fields:
    unit_count = len(ACTION_UNITS)
    dimension = create_message(
        "std_msgs/msg/MultiArrayDimension", label=",".join(ACTION_UNITS), size=unit_count, stride=unit_count
    )
    layout = create_message("std_msgs/msg/MultiArrayLayout", dim=[dimension], data_offset=0)
    return {"layout": layout, "data": array("f", face.action_units.tolist())}


def build_action_units_stamped(create_message: MessageFactory, output: FrameOutput, face: Face) -> Fields:
    return {
        "header": output.header,
        "name": list(ACTION_UNITS),
        "position": array("d", face.action_units.tolist()),
        "velocity": array("d"),
        "effort": array("d"),
    }


def build_faces_info(create_message: MessageFactory, output: FrameOutput) -> Fields:
    statuses = [_build_face_status(create_message, output, face) for face in output.result.faces]
    return {"header": output.header, "status": statuses}


def build_detections(create_message: MessageFactory, output: FrameOutput) -> Fields:
    detections = [_build_detection(create_message, output.header, face) for face in output.result.faces]
    return {"header": output.header, "detections": detections}


def build_events(create_message: MessageFactory, output: FrameOutput) -> Fields | None:
    statuses = [_build_event_status(create_message, event) for event in output.result.events]
    return {"header": output.header, "status": statuses} if statuses else None


def _build_face_status(create_message: MessageFactory, output: FrameOutput, face: Face) -> Any:
    values = {
        "id": str(face.id),
        "followed": "true" if face.followed else "false",
        "confidence": f"{face.confidence:.3f}",
        "facing_deg": f"{face.facing_deg:.1f}",
    }
    for column, value in create_face_record(face).values.items():
        if column not in POSE_ARRAY_COLUMNS:
            values.setdefault(column, f"{value:.3f}")
    name = f"face_{format_face_id(face.id, output.settings)}"
    return build_status(create_message, name, "followed" if face.followed else "tracked", values)


def _build_event_status(create_message: MessageFactory, event: Event) -> Any:
    values = {"id": str(event.face_id)}
    if event.reason:
        values["reason"] = event.reason
    if event.previous_id:
        values["previous_id"] = str(event.previous_id)
    return build_status(create_message, event.name, "", values)


def _build_detection(create_message: MessageFactory, header: Any, face: Face) -> Any:
    pose = create_message(
        "geometry_msgs/msg/PoseWithCovariance",
        pose=build_pose(create_message, face.position, face.orientation),
        covariance=np.array(face.pose_covariance, np.float64).ravel(),
    )
    scores = {
        "face": face.confidence,
        "followed": face.followed,
        "eye_contact": face.eye_contact,
        "speaking": face.speaking,
        "liveness": face.liveness,
        **dict(zip(ACTION_UNITS, face.action_units.tolist(), strict=True)),
    }
    results = []
    for class_id, score in scores.items():
        hypothesis = create_message("vision_msgs/msg/ObjectHypothesis", class_id=class_id, score=float(score))
        results.append(create_message("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis=hypothesis, pose=pose))
    return create_message(
        "vision_msgs/msg/Detection3D",
        header=header,
        results=results,
        bbox=_build_bounding_box(create_message, face),
        id=str(face.id),
    )


def _build_bounding_box(create_message: MessageFactory, face: Face) -> Any:
    """The mesh's extent along the head's axes."""
    coordinates = face.vertices @ face.camera_from_head
    lower = coordinates.min(axis=0)
    upper = coordinates.max(axis=0)
    center = face.camera_from_head @ (lower + upper) / 2
    return create_message(
        "vision_msgs/msg/BoundingBox3D",
        center=build_pose(create_message, center, face.orientation),
        size=build_vector(create_message, upper - lower),
    )
