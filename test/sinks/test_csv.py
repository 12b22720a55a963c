import csv
import resource
from dataclasses import replace

import numpy as np
import pytest

from face_tracker_ros.sinks.csv import CsvWriter
from face_tracker_ros.structures.records import create_frame_record
from test.support.posed_faces import CAMERA, create_frame, create_posed_face, create_result

HEADER = (
    "frame,stamp,id,tracked,followed,confidence,x,y,z,qx,qy,qz,qw,yaw,pitch,roll,nose_u,nose_v,"
    "au01,au02,au04,au10,au12,au15,au20,au26,au45,ms,"
    "facing_deg,box_left,box_top,box_width,box_height,gaze_x,gaze_y,gaze_z,"
    "eye_contact,left_eye_closure,right_eye_closure,speaking,liveness,"
    "au01_confidence,au02_confidence,au04_confidence,au10_confidence,au12_confidence,au15_confidence,"
    "au20_confidence,au26_confidence,au45_confidence,file"
)


def test_rows_round_trip_the_face_values_exactly(tmp_path):
    face = replace(
        create_posed_face(yaw_deg=20, au12=1 / 3),
        gaze_direction=np.array([0.6, 0.0, -0.8]),
        eye_contact=np.float64(0.1),
        eye_closure=(0.2, 0.3),
        speaking=0.4,
        liveness=0.7,
        action_unit_confidences=np.linspace(0, 1, 9),
    )
    faces = [face, create_posed_face(face_id=7, followed=False)]
    with CsvWriter(tmp_path / "out.csv") as writer:
        writer.write_record(
            create_frame_record(create_frame(1_700_000_000_033_333_333), create_result(faces, processing_ms=0.25))
        )
        writer.write_record(
            create_frame_record(create_frame(2 * 10**9, index=1), create_result([], processing_ms=0.125))
        )
        lines = (tmp_path / "out.csv").read_text().splitlines()  # readable before it is closed
    assert lines[0] == HEADER
    assert lines[3] == "1,2.0,,0" + "," * 24 + "0.125" + "," * 23
    nose = CAMERA.project(face.point("nose_tip"))[0]
    numbers = [*face.position, *face.orientation, *face.yaw_pitch_roll_deg, *nose, *face.action_units]
    signals = [face.facing_deg, *face.bounding_box, 0.6, 0, -0.8, 0.1, 0.2, 0.3, 0.4, 0.7, *np.linspace(0, 1, 9)]
    expected = [0, 1.7e9 + 1 / 30, 1, 1, 1, 0.9, *numbers, 0.25, *signals]
    assert [float(cell) for cell in lines[1].split(",")[:-1]] == expected
    assert lines[2].split(",")[2:5] == ["7", "1", "0"]
    assert list(csv.DictReader(lines))[1]["gaze_x"] == ""


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [
        ("007.png", "007.png"),
        ('Zoë, "left"\n.png', 'Zoë, "left"\n.png'),
        ("=1+1.png", "./=1+1.png"),
        ("-5.png", "./-5.png"),
        (" @a.png", "./ @a.png"),
        ("a\udcff.png", "a\\udcff.png"),
    ],
)
def test_file_name_is_one_text_cell(tmp_path, file_name, expected):
    with CsvWriter(tmp_path / "out.csv") as writer:
        writer.write_record(
            create_frame_record(create_frame(file_name=file_name), create_result([create_posed_face()]))
        )
        writer.write_record(create_frame_record(create_frame(file_name=file_name), create_result([])))
    with open(tmp_path / "out.csv", encoding="utf-8", newline="") as file:
        assert [row["file"] for row in csv.DictReader(file)] == [expected, expected]


def test_write_error_names_the_file_and_leaves_complete_rows(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    result = create_result([create_posed_face(yaw_deg=20)], processing_ms=0.1)
    writer = CsvWriter(tmp_path / "out.csv")
    writer.write_record(create_frame_record(create_frame(), result))
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"out\.csv"), writer:
            for index in range(1, 100):
                writer.write_record(create_frame_record(create_frame(index=index), result))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert len(rows) > 2 and all(row["ms"] == "0.100" for row in rows)


def test_inherited_descriptor_is_appended_to(tmp_path):
    (tmp_path / "log.csv").write_text("original\n")
    with open(tmp_path / "log.csv", "a") as file, CsvWriter(f"/dev/fd/{file.fileno()}"):
        pass
    assert (tmp_path / "log.csv").read_text().splitlines() == ["original", HEADER]
