"""Results as flat records, which is all that a results CSV or a results bag stores."""

from dataclasses import dataclass

from face_tracker_ros.geometry.mesh import ACTION_UNITS
from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.results import Face, FrameResult

POSITION_COLUMNS = ("x", "y", "z")
QUATERNION_COLUMNS = ("qx", "qy", "qz", "qw")
ANGLE_COLUMNS = ("yaw", "pitch", "roll")
GAZE_COLUMNS = ("gaze_x", "gaze_y", "gaze_z")
POSE_COLUMNS = ("confidence", *POSITION_COLUMNS, *QUATERNION_COLUMNS, *ANGLE_COLUMNS, "nose_u", "nose_v", *ACTION_UNITS)
SIGNAL_COLUMNS = (
    *("facing_deg", "box_left", "box_top", "box_width", "box_height"),
    *GAZE_COLUMNS,
    *("eye_contact", "left_eye_closure", "right_eye_closure", "speaking", "liveness"),
    *(f"{unit}_confidence" for unit in ACTION_UNITS),
)
FACE_COLUMNS = (*POSE_COLUMNS, *SIGNAL_COLUMNS)


@dataclass(frozen=True)
class FaceRecord:
    id: int
    followed: bool
    values: dict[str, float]  # by column; a value that was not measured or not stored is absent


@dataclass(frozen=True)
class FrameRecord:
    index: int
    stamp: float
    faces: list[FaceRecord]
    processing_ms: float | None = None
    file_name: str | None = None


def create_frame_record(frame: Frame, result: FrameResult) -> FrameRecord:
    faces = [create_face_record(face) for face in result.faces]
    return FrameRecord(frame.index, frame.stamp, faces, result.processing_ms, frame.file_name)


def create_face_record(face: Face) -> FaceRecord:
    values = [
        face.confidence,
        *face.position.tolist(),
        *face.orientation.tolist(),
        *face.yaw_pitch_roll_deg,
        *face.camera.project(face.point("nose_tip"))[0].tolist(),
        *face.action_units.tolist(),
        face.facing_deg,
        *face.bounding_box,
        *([None] * len(GAZE_COLUMNS) if face.gaze_direction is None else face.gaze_direction.tolist()),
        face.eye_contact,
        *face.eye_closure,
        face.speaking,
        face.liveness,
        *face.action_unit_confidences.tolist(),
    ]
    by_column = {column: float(value) for column, value in zip(FACE_COLUMNS, values, strict=True) if value is not None}
    return FaceRecord(face.id, bool(face.followed), by_column)
