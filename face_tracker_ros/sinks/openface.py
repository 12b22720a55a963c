"""A CSV with the columns, units and signs of OpenFace 2.2 (RecorderCSV.cpp), for the values that we measure."""

import math
from functools import cache
from pathlib import Path

import numpy as np

from face_tracker_ros.geometry.mesh import ACTION_UNITS, load_mesh
from face_tracker_ros.geometry.rotation import FRONTAL
from face_tracker_ros.sinks.csv_file import CsvFile
from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.frame_timer import FrameTimer
from face_tracker_ros.structures.results import Face, FrameResult

MAX_INTENSITY = 5.0
MIN_PRESENT_VALUE = 0.5  # of an action unit, from 0 to 1
# The 68 landmarks of Multi-PIE as mesh vertices. The mesh lacks 32 and 34, which are the midpoints of two vertices.
LANDMARK_VERTICES = (
    *(f"right_jaw_{index}" for index in range(8)),
    "chin_bottom",
    *(f"left_jaw_{index}" for index in reversed(range(8))),
    *(f"right_brow_{part}" for part in ("outer", "mid_outer", "mid", "mid_inner", "inner")),
    *(f"left_brow_{part}" for part in ("inner", "mid_inner", "mid", "mid_outer", "outer")),
    *("sellion", "nose_bridge", "nose_ridge", "nose_tip"),
    *("right_nostril", "right_nostril nose_base", "nose_base", "left_nostril nose_base", "left_nostril"),
    *(f"right_eye_{part}" for part in ("outer", "upper_outer", "upper_inner", "inner", "lower_inner", "lower_outer")),
    *(f"left_eye_{part}" for part in ("inner", "upper_inner", "upper_outer", "outer", "lower_outer", "lower_inner")),
    *("right_mouth_corner", "right_upper_lip_outer", "right_upper_lip_peak", "upper_lip"),
    *("left_upper_lip_peak", "left_upper_lip_outer", "left_mouth_corner"),
    *("left_lower_lip_outer", "left_lower_lip", "lower_lip", "right_lower_lip", "right_lower_lip_outer"),
    *("right_mouth_corner", "right_upper_lip_inner", "upper_lip_inner", "left_upper_lip_inner"),
    *("left_mouth_corner", "left_lower_lip_inner", "lower_lip_inner", "right_lower_lip_inner"),
)
# Each column after `success`, with its number of decimals.
COLUMN_DECIMALS = {
    **{f"gaze_{eye}_{axis}": 6 for eye in range(2) for axis in "xyz"},
    **{f"gaze_angle_{axis}": 3 for axis in "xy"},
    **{f"pose_T{axis}": 1 for axis in "xyz"},
    **{f"pose_R{axis}": 3 for axis in "xyz"},
    **{f"{axis}_{index}": 1 for axis in "xy" for index in range(len(LANDMARK_VERTICES))},
    **{f"{unit.upper()}_r": 2 for unit in ACTION_UNITS},
    **{f"{unit.upper()}_c": 1 for unit in ACTION_UNITS},
}
COLUMNS = ("frame", "face_id", "timestamp", "confidence", "success", *COLUMN_DECIMALS)
VALUES_FORMAT = ",".join(f"%.{decimals}f" for decimals in COLUMN_DECIMALS.values())
NO_FACE_CELLS = VALUES_FORMAT % ((0.0,) * len(COLUMN_DECIMALS))


class OpenFaceWriter(CsvFile):
    """OpenFace counts frames from 1, faces from 0, and seconds from the first frame."""

    def __init__(self, path: str | Path) -> None:
        super().__init__(path, COLUMNS)
        self._timer = FrameTimer()

    def write(self, frame: Frame, result: FrameResult) -> None:
        self._timer.advance_time(frame.stamp)
        frame_number = frame.index + 1
        timestamp = f"{self._timer.time:.3f}"
        rows = [
            f"{frame_number},{face.id - 1},{timestamp},{face.confidence:.2f},1,{_format_values(face)}"
            for face in result.faces
        ]
        self.append_rows(rows or [f"{frame_number},0,{timestamp},0.00,0,{NO_FACE_CELLS}"])


def _format_values(face: Face) -> str:
    landmarks = _get_landmark_weights() @ face.vertices
    # An unmeasured gaze is NaN, because 0 would mean a gaze along the optical axis.
    gaze_x, gaze_y, gaze_z = [math.nan] * 3 if face.gaze_direction is None else face.gaze_direction.tolist()
    values = (
        *(gaze_x, gaze_y, gaze_z) * 2,
        math.atan2(gaze_x, -gaze_z),
        math.atan2(gaze_y, -gaze_z),
        *(1000 * landmarks.mean(0)).tolist(),  # the origin of OpenFace's model is the centroid of its landmarks
        *_compute_euler_angles(face.camera_from_head),
        *face.camera.project(landmarks).T.ravel().tolist(),
        *(MAX_INTENSITY * face.action_units).tolist(),
        *(face.action_units >= MIN_PRESENT_VALUE).tolist(),
    )
    return (VALUES_FORMAT % values).replace("nan", "NaN")  # the spelling that R and MATLAB read too


def _compute_euler_angles(camera_from_head: np.ndarray) -> tuple[float, float, float]:
    """Return the radians for which Rx * Ry * Rz is the rotation from the frontal pose, in the optical frame."""
    rotation = camera_from_head @ FRONTAL.T
    return (
        math.atan2(-rotation[1, 2], rotation[2, 2]),
        math.atan2(rotation[0, 2], math.hypot(rotation[0, 0], rotation[0, 1])),
        math.atan2(-rotation[0, 1], rotation[0, 0]),
    )


@cache
def _get_landmark_weights() -> np.ndarray:
    """Return the matrix (landmark, vertex) that maps the mesh to the landmarks."""
    mesh = load_mesh()
    weights = np.zeros((len(LANDMARK_VERTICES), len(mesh.names)))
    for row, names in zip(weights, map(str.split, LANDMARK_VERTICES), strict=True):
        row[[mesh.get_vertex_index(name) for name in names]] = 1 / len(names)
    return weights
