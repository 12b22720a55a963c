import codecs
from dataclasses import replace
from pathlib import Path

import pytest

from face_tracker_ros.sinks.csv import CsvWriter
from face_tracker_ros.structures.records import FrameRecord
from test.support.posed_faces import create_posed_record

FRAME_COUNT = 200
FORMAT_1_COLUMN_COUNT = 28  # up to `ms`
GAZE = {"gaze_x": 0.0, "gaze_y": 0.0, "gaze_z": -1.0}
LEFT = create_posed_record(GAZE, position=(-0.2, 0, 1))
RIGHT = create_posed_record(GAZE, position=(0.2, 0, 1), face_id=2, followed=False)
BASELINE = [[LEFT, RIGHT]] * FRAME_COUNT


def write_run(path, frames, rate_hz=10):
    with CsvWriter(path) as writer:
        for index, faces in enumerate(frames):
            writer.write_record(FrameRecord(index, index / rate_hz, faces, 0.5))


def replace_frames(faces, start=50, stop=80):
    return BASELINE[:start] + [faces] * (stop - start) + BASELINE[stop:]


def replace_values(face, **values):
    return replace(face, values=face.values | values)


@pytest.fixture
def compare(run_command):
    """Compares expected.csv, which has BASELINE, with actual.csv. Returns the exit status and the output."""
    write_run("expected.csv", BASELINE)

    def run_compare(frames=None, options=""):
        if frames is not None:
            write_run("actual.csv", frames)
        return run_command(f"compare expected.csv actual.csv {options}")

    return run_compare


def test_runs_agree_whatever_their_ids_row_order_and_quaternion_signs(compare):
    negated = replace_values(LEFT, **{name: -LEFT.values[name] for name in ("qx", "qy", "qz", "qw")})
    status, output = compare([[replace(RIGHT, id=1), replace(negated, id=7)]] * FRAME_COUNT)
    assert status == 0 and "1 is 7, 2 is 1" in output and "skipped" not in output


@pytest.mark.parametrize(
    ("faces", "check", "expected_text"),
    [
        ([LEFT], "presence", "id 2 is missing from ACTUAL"),
        ([LEFT, RIGHT, create_posed_record(position=(0, 0.4, 1), face_id=3)], "presence", "extra face, its id 3"),
        ([replace(LEFT, id=2), replace(RIGHT, id=1)], "identity", "id 1 has id 2 in ACTUAL"),
        ([LEFT, replace(RIGHT, id=3)], "identity", "id 2 has id 3 in ACTUAL"),
        ([replace(LEFT, followed=False), RIGHT], "followed", "30 of 400"),
        ([LEFT, replace_values(RIGHT, z=1.3)], "position", "maximum 0.3 m at frame 50, id 2"),
        ([create_posed_record(GAZE, position=(-0.2, 0, 1), yaw_deg=8), RIGHT], "rotation", "maximum 8 deg"),
        ([replace_values(LEFT, gaze_x=1.0), RIGHT], "gaze", "maximum 45 deg"),
        ([create_posed_record(position=(-0.2, 0, 1)), RIGHT], "gaze", "30 have a value in only one file"),
        ([LEFT, replace_values(RIGHT, au12=0.4)], "action-units", "maximum 0.4 at frame 50, id 2, au12"),
        ([replace_values(LEFT, speaking=1.0), RIGHT], "signals", "speaking (30)"),
    ],
)
def test_difference_fails_only_its_check_and_is_located(compare, faces, check, expected_text):
    status, output = compare(replace_frames(faces))
    assert status == 1 and output.endswith(f"The runs differ in: {check}.\n")
    assert "frames 50 to 79 (3.0 s)" in output and expected_text in output
    assert compare(options=f"--ignore {check}")[0] == 0


def test_two_people_under_one_id_fail_identity(compare):
    write_run("expected.csv", [[LEFT]] * 100 + [[replace(LEFT, id=2)]] * 100)
    assert compare([[LEFT]] * 200)[1].endswith("differ in: identity.\n")


def test_tolerances_can_be_set(compare):
    faces = [LEFT, replace_values(RIGHT, z=1.05)]
    assert compare(replace_frames(faces, 50, 54))[0] == 0
    assert compare(options="--max-outliers 0")[0] == 1
    assert compare(replace_frames(faces), "--position 0.06")[0] == 0
    assert compare(options="--max-outliers 10")[0] == 1
    assert compare(options="--max-outliers 10 --max-duration 4")[0] == 0
    assert compare(options="--gaze nan") == (2, "error: --gaze must be 0 or more, not nan\n")


def test_one_missing_frame_or_another_frame_rate_fails(compare):
    status, output = compare(BASELINE[:-1])
    assert status == 1 and "frame 199: only in EXPECTED" in output
    write_run("actual.csv", BASELINE, rate_hz=11)
    assert compare()[1].endswith("differ in: stamp.\n")


def test_format_1_csv_is_compared_on_its_own_columns(compare):
    lines = Path("expected.csv").read_text().splitlines()
    format_1_lines = [",".join(line.split(",")[:FORMAT_1_COLUMN_COUNT]) for line in lines]
    assert format_1_lines[0].endswith(",au45,ms")
    Path("expected.csv").write_text("\n".join(format_1_lines))
    status, output = compare(replace_frames([replace_values(LEFT, speaking=1.0), RIGHT]))
    assert status == 0 and output.count("skipped") == 2
    assert compare(replace_frames([replace_values(LEFT, au04=1.0), RIGHT]))[0] == 1


@pytest.mark.parametrize(
    "convert",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.replace(",", ";").replace(".", ",").encode(),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: ("Hallway, día 1\n\n" + text.upper() + ",,,\n\n").encode("cp1252"),
    ],
    ids=["utf8_bom_crlf", "decimal_comma", "utf16_tabs", "title_and_empty_rows"],
)
def test_csv_saved_by_a_spreadsheet_is_read(compare, convert):
    Path("actual.csv").write_bytes(convert(Path("expected.csv").read_text()))
    status, output = compare()
    assert status == 0 and "skipped" not in output


@pytest.mark.parametrize(
    ("convert", "expected_text"),
    [
        (lambda lines: [], "actual.csv is not the output of --csv: it has no header"),
        (lambda lines: ["frame,stamp,id,event"], "it lacks tracked, followed, x"),
        (lambda lines: lines[:1], "actual.csv has no rows"),
        (lambda lines: [*lines[:3], "1,0.1,1,1,1,0.9"], "actual.csv, line 4: x must be a number, not ''"),
        (lambda lines: [*lines[:3], lines[3].replace("0.9", "high")], "confidence must be a number, not 'high'"),
        (lambda lines: [lines[0], *lines[:0:-1]], "sort the rows by frame"),
        (lambda lines: [lines[0], lines[1].replace(".", ",")], "but the header has"),
    ],
)
def test_invalid_file_prints_one_line(compare, convert, expected_text):
    Path("actual.csv").write_text("\n".join(convert(Path("expected.csv").read_text().splitlines())))
    status, output = compare()
    assert status == 2 and output.count("\n") == 1 and expected_text in output


def test_missing_file_prints_one_line(compare):
    assert compare() == (2, "error: actual.csv: No such file or directory\n")
