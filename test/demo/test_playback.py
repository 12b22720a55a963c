import csv
import os
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from face_tracker_ros.demo import clip

REPOSITORY_ROOT = Path(__file__).parents[2]


def test_demo_writes_a_video_and_a_csv_and_prints_their_paths(tmp_path):
    pytest.importorskip("rclpy")
    output_directory = tmp_path / "new directory"
    video_path = output_directory / "overlay.mp4"
    csv_path = output_directory / "poses.csv"
    command = [sys.executable, "-m", "face_tracker_ros.cli", "demo", "--out", output_directory]
    environment = {**os.environ, "ROS_PYTHON_CHECK_FIELDS": "0"}  # it would validate each pixel of each image
    process = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=REPOSITORY_ROOT)
    assert process.returncode == 0, process.stderr
    assert str(video_path) in process.stdout and str(csv_path) in process.stdout
    assert cv2.VideoCapture(str(video_path)).get(cv2.CAP_PROP_FRAME_COUNT) == 120
    with open(csv_path) as file:
        rows = list(csv.DictReader(file))
    is_tracked = [row["tracked"] == "1" for row in rows]
    assert len(rows) == 120 and all(float(row["ms"]) > 0 for row in rows)
    assert all(is_tracked[5:30]) and all(is_tracked[95:])
    assert not any(is_tracked[index] for index in clip.OCCLUDED_FRAMES)


@pytest.mark.parametrize(("module", "advice"), [("cli", "make demo"), ("ros.main", "setup.bash")])
def test_missing_rclpy_gives_one_line_of_installation_advice(module, advice):
    program = f"import sys; sys.modules['rclpy'] = None; from face_tracker_ros.{module} import main; sys.exit(main())"
    process = subprocess.run([sys.executable, "-c", program, "demo"], capture_output=True, text=True)
    assert process.returncode == 1
    assert advice in process.stderr and len(process.stderr.splitlines()) == 1
