import csv
import logging
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest

from face_tracker_ros import FaceTracker, cli
from test.support.bags import get_frame_stamp_ns, record_bag
from test.support.images import create_camera_info, create_depth_message, create_image_message


@pytest.fixture
def run_track(tmp_path, monkeypatch, capsys):
    """Runs `track` in this process. Returns the exit status, stderr and the CSV's rows."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    log = logging.getLogger("face_tracker_ros")
    monkeypatch.setattr(log, "handlers", [])

    def run(arguments):
        Path("out.csv").write_text("")
        status = cli.main(["track", *arguments.split(), "--csv", "out.csv"])
        return status, capsys.readouterr().err, list(csv.DictReader(Path("out.csv").read_text().splitlines()))

    yield run
    log.setLevel(logging.NOTSET)


def test_mismatched_calibration_is_an_error_unless_a_field_of_view_is_given(run_track, carphone):
    record_bag("bag", [("/image", create_image_message(carphone[0])), ("/camera_info", create_camera_info(1280, 720))])
    status, stderr, rows = run_track("bag")
    assert (status, rows) == (1, [])
    assert "another aspect ratio" in stderr and "Give --fov" in stderr
    assert run_track("bag --fov 40")[2][0]["tracked"] == "1"
    Path("settings.yaml").write_text("fov: 41")
    status, stderr, rows = run_track("bag --config settings.yaml")
    assert status == 0 and "41 degrees is assumed" in stderr


def test_depth_topic_reaches_the_tracker(run_track, monkeypatch, carphone):
    messages = []
    for index in range(3):
        stamp_ns = get_frame_stamp_ns(index)
        messages.append(("/depth/image", create_depth_message(np.full((72, 88), 500 + index, np.uint16), stamp_ns)))
        messages.append(("/color/image", create_image_message(carphone[index], stamp_ns=stamp_ns)))
    record_bag("bag", messages)
    depths = []
    process = FaceTracker.process
    monkeypatch.setattr(FaceTracker, "process", lambda *arguments: depths.append(arguments[3]) or process(*arguments))
    assert run_track("bag --fov 40 --depth-topic /depth/image")[0] == 0
    assert [depth[0, 0] for depth in depths[-3:]] == [500, 501, 502]


def test_each_unrelated_photograph_gets_the_pose_that_it_gets_alone(run_track, carphone, astronaut):
    Path("photographs").mkdir()
    for index, image in enumerate([astronaut, carphone[0], astronaut[:256, 100:356], carphone[60][:, ::-1]]):
        cv2.imwrite(f"photographs/{index}.png", image)
    rows = run_track("photographs --fov 50")[2]
    assert len({row["id"] for row in rows}) == 4
    for index, row in enumerate(rows):
        (expected,) = run_track(f"photographs/{index}.png --fov 50")[2]
        assert [float(row[name]) for name in ("z", "yaw")] == [float(expected[name]) for name in ("z", "yaw")]


@pytest.mark.parametrize(
    "allocate",
    [lambda: np.empty(2**60, np.uint8), lambda: cv2.resize(np.zeros((2, 2), np.uint8), (2**30, 2**30))],
    ids=["numpy", "opencv"],
)
def test_allocation_failure_prints_one_line(run_track, monkeypatch, astronaut, allocate):
    cv2.imwrite("face.png", astronaut)
    monkeypatch.setattr(cv2, "imdecode", lambda *_: allocate())
    status, stderr, _ = run_track("face.png --fov 50")
    assert status == 1 and stderr.splitlines()[-1].startswith("error: out of memory")
