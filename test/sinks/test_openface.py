import csv
import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from face_tracker_ros.geometry.rotation import FRONTAL
from face_tracker_ros.sinks.openface import OpenFaceWriter
from test.support.posed_faces import CAMERA, create_frame, create_posed_face, create_result


def export_frames(tmp_path, frames):
    with OpenFaceWriter(tmp_path / "out.csv") as writer:
        for index, faces in enumerate(frames):
            writer.write(create_frame(17 * 10**17 + index * 40_000_000, index=index), create_result(faces))
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    return [{name: float(cell) for name, cell in row.items()} for row in rows]


def test_frames_count_from_one_and_a_frame_without_a_face_is_unsuccessful(tmp_path):
    rows = export_frames(tmp_path, [[create_posed_face(), create_posed_face(face_id=3)], []])
    assert list(rows[0])[:6] == ["frame", "face_id", "timestamp", "confidence", "success", "gaze_0_x"]
    assert [list(row.values())[:5] for row in rows] == [[1, 0, 0, 0.9, 1], [1, 2, 0, 0.9, 1], [2, 0, 0.04, 0, 0]]
    assert not any(list(rows[2].values())[5:])


def test_rotation_angles_compose_as_rx_ry_rz(tmp_path):
    angles = [0.3, -0.5, 0.2]
    x, y, z = (cv2.Rodrigues(vector)[0] for vector in np.diag(angles))
    (row,) = export_frames(tmp_path, [[replace(create_posed_face(), camera_from_head=x @ y @ z @ FRONTAL)]])
    assert [row["pose_Rx"], row["pose_Ry"], row["pose_Rz"]] == angles


def test_turn_to_the_left_of_the_person_is_a_negative_ry_and_translation_is_millimeters(tmp_path):
    (row,) = export_frames(tmp_path, [[create_posed_face((0.1, -0.2, 0.8), yaw_deg=20)]])
    assert row["pose_Ry"] == pytest.approx(-math.radians(20), abs=1e-3)
    assert [row["pose_Tx"], row["pose_Ty"], row["pose_Tz"]] == pytest.approx([95, -160, 815], abs=8)


def test_gaze_angles_are_positive_to_the_right_and_down_in_the_image_and_nan_if_unmeasured(tmp_path):
    face = create_posed_face()
    measured, unmeasured = export_frames(tmp_path, [[replace(face, gaze_direction=np.array([2, 1, -2]) / 3), face]])
    assert (measured["gaze_angle_x"], measured["gaze_angle_y"], measured["gaze_1_z"]) == (0.785, 0.464, -0.666667)
    assert math.isnan(unmeasured["gaze_angle_x"]) and math.isnan(unmeasured["gaze_0_z"])


def test_action_units_are_scaled_to_five_with_a_presence_flag(tmp_path):
    (row,) = export_frames(tmp_path, [[create_posed_face(au12=0.8, au45=0.2)]])
    assert [row[name] for name in ("AU12_r", "AU12_c", "AU45_r", "AU45_c")] == [4, 1, 1, 0]


def test_landmarks_are_in_multi_pie_order(tmp_path):
    face = create_posed_face(au26=0.5)
    (row,) = export_frames(tmp_path, [[face]])
    x, y = (np.array([row[f"{axis}_{index}"] for index in range(68)]) for axis in "xy")
    assert [x[30], y[30]] == pytest.approx(CAMERA.project(face.point("nose_tip"))[0], abs=0.06)
    # The jaw, the brows, the nostrils, the upper eyelids and the upper lip run to the right in the image.
    for start, stop in ((0, 17), (17, 27), (31, 36), (36, 40), (42, 46), (48, 55), (60, 65)):
        assert (np.diff(x[start:stop]) > 0).all()
    for start, stop in ((39, 42), (45, 48), (54, 60), (64, 68)):
        assert (np.diff(x[start:stop]) < 0).all()
    assert (np.diff(y[[27, 28, 29, 30, 33, 51, 62, 66, 57, 8]]) > 0).all()
    assert (y[[37, 38, 43, 44]] < y[[41, 40, 47, 46]]).all()
