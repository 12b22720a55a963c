"""Runs the `face-tracker` commands of docs/bags.md and docs/studies.md on a recorded bag."""

import csv
import re
import subprocess
import sys
from pathlib import Path

import pytest

from face_tracker_ros import Camera, FaceTracker
from face_tracker_ros.demo import clip
from test.support.bags import get_frame_stamp_ns, read_bag, record_bag
from test.support.images import create_camera_info, create_image_message

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"
FOCAL_PX = 190.0


def record_clip(path, focal_px=FOCAL_PX):
    messages = []
    for index, frame in enumerate(clip.load_occluded_frames()):
        messages.append(("/image_raw", create_image_message(frame, "rgb8", stamp_ns=get_frame_stamp_ns(index))))
        messages.append(("/camera_info", create_camera_info(176, 144, focal_px, get_frame_stamp_ns(index))))
    record_bag(path, messages)


def find_commands(page, heading=""):
    """Returns the arguments of each command from `heading` to the end of the page."""
    text = (DOCS_DIRECTORY / page).read_text()
    return re.findall(r"^face-tracker (.*)$", text[text.index(heading) :], re.MULTILINE)


def run_in_subprocess(arguments, directory):
    command = [sys.executable, "-m", "face_tracker_ros.cli", *arguments.split()]
    return subprocess.run(command, cwd=directory, check=False).returncode


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bags")
    record_clip(directory / "hallway")
    commands = find_commands("bags.md")
    assert [run_in_subprocess(arguments, directory) for arguments in commands] == [0] * len(commands)
    return directory


def test_regression_test_detects_a_wrong_distance(directory, tmp_path):
    (tmp_path / "hallway.csv").write_bytes((directory / "hallway.csv").read_bytes())
    record_clip(tmp_path / "hallway", 1.2 * FOCAL_PX)
    commands = find_commands("bags.md", "After each upgrade")
    assert [run_in_subprocess(arguments, tmp_path) for arguments in commands] == [0, 1]


def test_csv_from_the_results_bag_has_every_value_of_the_original(directory):
    for expected, actual in zip(read_rows(directory / "hallway.csv"), read_rows(directory / "poses.csv"), strict=True):
        expected_values = {name: float(cell) for name, cell in expected.items() if cell and name != "ms"}
        assert {name: float(cell) for name, cell in actual.items() if cell} == pytest.approx(expected_values, abs=0.051)
    assert run_in_subprocess("compare hallway.csv poses.csv --max-outliers 0 --signals 0.001", directory) == 0


def test_csv_and_results_bag_match_the_python_api(directory):
    tracker = FaceTracker(Camera(176, 144, FOCAL_PX, FOCAL_PX, 87.5, 71.5))
    frames = clip.load_occluded_frames()
    results = [tracker.track(frame, get_frame_stamp_ns(index) / 1e9) for index, frame in enumerate(frames)]
    expected = {get_frame_stamp_ns(index): faces[0].position[2] for index, faces in enumerate(results) if faces}
    assert 60 < len(expected) <= len(results) - len(clip.OCCLUDED_FRAMES)
    rows = read_rows(directory / "hallway.csv")
    assert {get_frame_stamp_ns(int(row["frame"])): float(row["z"]) for row in rows if row["z"]} == expected
    poses = read_bag(directory / "hallway_faces")["/face_tracker/head_pose"]
    assert {time_ns: pose.pose.position.z for time_ns, pose in poses} == expected


def test_study_gives_the_same_table_from_the_shared_bag(tmp_path):
    record_clip(tmp_path / "session")
    commands = find_commands("studies.md")
    assert [run_in_subprocess(arguments, tmp_path) for arguments in commands] == [0] * len(commands)
    expected_rows = read_rows(tmp_path / "people.csv")
    assert float(expected_rows[0]["in_view_s"]) > 1
    for expected, actual in zip(expected_rows, read_rows(tmp_path / "shared_people.csv"), strict=True):
        # The bag's three decimals can move a frame across a threshold.
        assert list(map(float, actual.values())) == pytest.approx(list(map(float, expected.values())), abs=0.04)
    assert (tmp_path / "shared_timeline.pdf").read_bytes().startswith(b"%PDF")
