import csv
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Reader

from face_tracker_ros import ACTION_UNITS, Camera, FaceTracker, Settings
from face_tracker_ros.anonymization.anonymizer import MASK_COLOR
from face_tracker_ros.sources import open_source
from test.support.bags import read_bag, record_bag
from test.support.images import create_camera_info, create_image_message
from test.support.posed_faces import read_video, write_video

COMMAND = [sys.executable, "-m", "face_tracker_ros.cli"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
NUMERIC_COLUMNS = ("confidence", "x", "y", "z", "qx", "qy", "qz", "qw", *ACTION_UNITS)
CAMERA = Camera(176, 144, 300.0, 300.0, 80.0, 70.0)
K = [CAMERA.fx, 0.0, CAMERA.cx, 0.0, CAMERA.fy, CAMERA.cy, 0.0, 0.0, 1.0]


@pytest.fixture
def track(run_command, tmp_path, carphone):
    """Runs `face-tracker track` in a directory that has clip.avi."""
    write_video(tmp_path / "clip.avi", carphone[:20])
    return lambda arguments: run_command(f"track {arguments}")


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def assert_csv_matches_api(path, images, camera, settings=None):
    rows, tracker = read_rows(path), FaceTracker(camera, settings or Settings())
    assert [int(row["frame"]) for row in rows] == list(range(len(images)))
    assert rows[-1]["tracked"] == "1"
    for row, image in zip(rows, images, strict=True):
        faces = tracker.track(image, float(row["stamp"]))
        expected = [n for f in faces for n in (f.confidence, *f.position, *f.orientation, *f.action_units)]
        assert [float(row[name]) for name in NUMERIC_COLUMNS if row[name]] == expected


def write_bag(path, images):
    messages = []
    for index, image in enumerate(images):
        stamp_ns = 100 * 10**9 + index * 40_000_000
        messages.append(("/cam/image_raw", create_image_message(image, stamp_ns=stamp_ns)))
        messages.append(("/cam/camera_info", create_camera_info(176, 144, stamp_ns=stamp_ns, k=np.array(K))))
    record_bag(path, messages, storage="sqlite3")


def test_help_imports_no_slow_module():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "track", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT, check=True)
    assert "--camera-info" in process.stdout
    assert not [name for name in ("numpy", "cv2", "numba", "yaml") if name in process.stderr]


def test_video_produces_every_output_and_matches_the_api(track):
    status, stderr = track("clip.avi --fov 40 --csv a.csv --video a.mp4 --plot a.png --bag a")
    assert status == 0 and "warning" not in stderr
    assert_csv_matches_api("a.csv", read_video("clip.avi")[0], Camera.from_fov(176, 144, 40))
    assert len(read_video("a.mp4")[0]) == 20
    assert cv2.imread("a.png") is not None
    with Reader("a") as bag:
        assert bag.topics["/face_tracker/head_pose"].msgcount == sum(
            row["tracked"] == "1" for row in read_rows("a.csv")
        )


def test_summary_events_and_openface_outputs_agree_with_the_csv(track):
    status, stderr = track("clip.avi --fov 40 --csv a.csv --events e.csv --summary s.csv --openface-csv o.csv")
    rows = read_rows("a.csv")
    in_view_seconds = sum(row["tracked"] == "1" for row in rows) / 30
    (person,) = read_rows("s.csv")
    assert status == 0 and float(person["in_view_s"]) == pytest.approx(in_view_seconds, abs=1e-3)
    assert "eye contact" in stderr and f"{in_view_seconds:.1f} s" in stderr
    assert [row["success"] for row in read_rows("o.csv")] == [row["tracked"] for row in rows]
    events = read_rows("e.csv")
    assert events[0]["event"] == "entered"
    assert [events[-1][name] for name in ("frame", "event", "reason")] == ["19", "left", "source_ended"]


def test_source_error_still_ends_the_visits(track, monkeypatch):
    def read_until_error(source):
        yield from islice(source.frames, 15)
        raise OSError("the camera is unplugged")

    source = open_source("clip.avi")
    failing_source = replace(source, frames=read_until_error(source))
    monkeypatch.setattr("face_tracker_ros.cli.track.open_source", lambda *_: failing_source)
    assert track("clip.avi --fov 40 --events e.csv --summary s.csv")[0] == 1
    assert [read_rows("e.csv")[-1][name] for name in ("frame", "event")] == ["14", "left"]
    assert len(read_rows("s.csv")) == 1


def test_anonymize_masks_faces_past_max_faces_in_the_video_and_the_bag(track, carphone):
    write_video("two.avi", [np.hstack([image, image[:, ::-1]]) for image in carphone[:8]])
    Path("textures.yaml").write_text("debug_textures: true")
    assert track("two.avi --fov 50 --config textures.yaml --anonymize --video a.avi --bag a --csv a.csv")[0] == 0
    messages = read_bag("a")["/face_tracker/debug_image/compressed"]
    images = read_video("a.avi")[0] + [cv2.imdecode(message.data, cv2.IMREAD_COLOR) for _, message in messages]
    assert len(images) == 16 and len({image.shape for image in images}) == 1
    zoom = images[0].shape[1] // 352
    tracked_u = float(read_rows("a.csv")[-1]["nose_u"])
    untracked_face = np.s_[40 * zoom : 85 * zoom, round(zoom * (337 - tracked_u)) : round(zoom * (367 - tracked_u))]
    assert all(abs(image[untracked_face].astype(int) - MASK_COLOR).max() < 12 for image in images)

    assert track("two.avi --fov 50 --bag plain --csv plain.csv")[0] == 0
    assert not any("image" in topic for topic in read_bag("plain"))
    assert [row["z"] for row in read_rows("plain.csv")] == [row["z"] for row in read_rows("a.csv")]


def test_unknown_option_prints_one_line(track, capsys):
    with pytest.raises(SystemExit, match="2"):
        track("clip.avi --sumary a.csv")
    assert capsys.readouterr().err == "error: unrecognized arguments: --sumary a.csv. See face-tracker --help\n"


def test_warm_up_command_succeeds():
    process = subprocess.run([*COMMAND, "warm-up"], capture_output=True, text=True, env=ENVIRONMENT, check=True)
    assert "The kernel cache is up to date" in process.stderr


def test_default_field_of_view_warns_once(track):
    assert track("clip.avi")[1].count("warning: no calibration: assuming a field of view of 60 degrees") == 1


def test_options_override_the_config_file(track):
    Path("my.yaml").write_text("fov: 45\nhead_scale: 0.8\n")
    for option, fov in (("", 45), ("--fov 50", 50)):
        assert "warning" not in track(f"clip.avi --config my.yaml --csv a.csv {option}")[1]
        camera = Camera.from_fov(176, 144, fov)
        assert_csv_matches_api("a.csv", read_video("clip.avi")[0], camera, Settings(head_scale=0.8))


def test_calibration_file_is_used(track):
    Path("c.yaml").write_text(f"image_width: 176\nimage_height: 144\ncamera_matrix: {K}\ndistortion_coefficients: []")
    assert "warning" not in track("clip.avi --camera-info c.yaml --csv a.csv")[1]
    assert_csv_matches_api("a.csv", read_video("clip.avi")[0], CAMERA)


def test_bag_provides_stamps_and_calibration_unless_fov_is_given(track, carphone):
    write_bag("in", carphone[:10])
    for option, camera in (("--topic /cam/image_raw", CAMERA), ("--fov 50", Camera.from_fov(176, 144, 50))):
        assert "warning" not in track(f"in --csv a.csv {option}")[1]
        assert_csv_matches_api("a.csv", carphone[:10], camera)
    assert read_rows("a.csv")[1]["stamp"] == "100.04"
    for arguments in ("in --csv in/in.db3", "in/in.db3 --csv in/metadata.yaml", "in --bag in"):
        assert "is also an input" in track(arguments)[1]


def test_image_size_may_change_within_a_directory(track, carphone):
    Path("images").mkdir()
    for index, image in enumerate(carphone[:20]):
        cv2.imwrite(f"images/{index}.png", image if index < 10 else cv2.resize(image, None, fx=2, fy=2))
    status, stderr = track("images --fov 40 --csv a.csv --video a.avi")
    assert status == 0 and "30 frames a second" in stderr
    rows = read_rows("a.csv")
    assert float(rows[19]["z"]) == pytest.approx(float(rows[9]["z"]), rel=0.2)
    assert float(rows[19]["nose_v"]) == pytest.approx(2 * float(rows[9]["nose_v"]), rel=0.2)
    assert len(read_video("a.avi")[0]) == 20
    assert "one of the source's images" in track("images --plot images/plot.png")[1]


def test_max_faces_writes_a_row_for_each_face(track, carphone):
    write_video("two.avi", [np.hstack([image, image[:, ::-1]]) for image in carphone[:20]])
    assert track("two.avi --fov 50 --max-faces 2 --csv a.csv")[0] == 0
    last = [row for row in read_rows("a.csv") if row["frame"] == "19"]
    assert [row["followed"] for row in last] == ["1", "0"] and last[0]["id"] != last[1]["id"]


def test_camera_preview_runs_until_quit_key_or_disconnection(track, monkeypatch):
    open_capture, shown_images = cv2.VideoCapture, []
    monkeypatch.setattr(cv2, "VideoCapture", lambda index: open_capture({3: "clip.avi"}.get(index, "none.avi")))
    assert track("4")[1].startswith("error: cannot open camera 4")
    status, stderr = track("3 --fov 40 --csv a.csv")
    assert status == 1 and "No preview" in stderr and "camera 3 stopped delivering images" in stderr
    assert len(read_rows("a.csv")) == 20

    os.environ["DISPLAY"] = ":99"
    monkeypatch.setattr(cv2, "namedWindow", lambda _: None)
    monkeypatch.setattr(cv2, "destroyAllWindows", lambda: None)
    monkeypatch.setattr(cv2, "imshow", lambda _, image: shown_images.append(image))
    monkeypatch.setattr(cv2, "waitKey", lambda _: ord("q") if len(shown_images) == 5 else -1)
    assert track("/dev/video3 --fov 40 --csv a.csv")[0] == 0
    assert len(shown_images) == len(read_rows("a.csv")) == 5


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ("missing.mp4", "missing.mp4: no such file"),
        ("invalid.mp4", "invalid.mp4 is not a video"),
        ("invalid.png", "invalid.png is not a readable image"),
        ("empty", "contains no images"),
        ("clip.avi --topic /image", "--topic is for bags"),
        ("clip.avi --fov nan", "fov must be from 5 to 170"),
        ("clip.avi --max-faces 99", "max_faces must be from 1 to 16"),
        ("clip.avi --config missing.yaml", "missing.yaml: No such file"),
        ("clip.avi --camera-info invalid.mp4", "invalid.mp4: there is no camera_matrix"),
        ("clip.avi --video ./clip.avi", "--video clip.avi is also an input"),
        ("clip.avi --video link.avi", "--video link.avi is also an input"),
        ("clip.avi --config my.yaml --bag my.yaml", "is also an input"),
        ("clip.avi --video a.mp4 --bag empty/../a.mp4", "is also the output of --video"),
        ("clip.avi --summary old.csv", "is also the output of --csv"),
        ("clip.avi --events a.csv --openface-csv a.csv", "--openface-csv a.csv is also the output of --events"),
        ("clip.avi --anonymize", "masks the images of --video and --bag"),
        ("clip.avi --video nowhere/a.mp4", "there is no directory"),
        ("clip.avi --video a.gif", "must end in one of .mp4"),
        ("clip.avi --plot a", "must end in one of .png"),
        ("clip.avi --bag empty", "a directory of that name exists"),
        ("clip.avi --bag invalid.mp4", "never overwritten"),
    ],
)
def test_invalid_input_prints_one_line_and_modifies_no_file(track, tmp_path, arguments, expected_text):
    for name in ("invalid.mp4", "invalid.png", "old.csv"):
        Path(name).write_text("original")
    Path("my.yaml").write_text("fov: 50")
    Path("empty").mkdir()
    os.link("clip.avi", "link.avi")
    before = {path: path.is_dir() or path.read_bytes() for path in tmp_path.iterdir()}
    status, stderr = track(f"{arguments} --csv old.csv")
    (error,) = [text for text in stderr.splitlines() if not text.startswith(("warning: no calibration", "Compiling"))]
    assert status == 1 and error.startswith("error: ") and expected_text in error
    assert {path: path.is_dir() or path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("module", "name", "result", "expected_text"),
    [(shutil, "disk_usage", SimpleNamespace(free=0), "disk is full"), (os, "access", False, "permission denied")],
)
def test_unwritable_disk_is_detected_before_an_output_is_truncated(
    track, monkeypatch, module, name, result, expected_text
):
    Path("old.csv").write_text("original")
    monkeypatch.setattr(module, name, lambda *_: result)
    status, stderr = track("clip.avi --csv old.csv")
    assert status == 1 and expected_text in stderr
    assert Path("old.csv").read_text() == "original"


def test_full_disk_during_tracking_leaves_a_valid_bag_and_the_old_plot(track, monkeypatch):
    Path("old.png").write_text("original")
    Path("a.csv").touch()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9 * (len(read_rows("a.csv")) < 5)))
    status, stderr = track("clip.avi --fov 40 --csv a.csv --bag a --plot old.png")
    assert status == 1 and "the disk is full" in stderr
    assert Path("old.png").read_text() == "original"
    with Reader("a") as bag:
        assert bag.topics["/face_tracker/faces"].msgcount == 4


def test_source_without_a_decodable_frame_modifies_no_output(track):
    Path("images").mkdir()
    for name in ("images/1.png", "images/2.png", "old.csv"):
        Path(name).write_text("original")
    status, stderr = track("images --csv old.csv")
    assert status == 1 and "cannot decode any frame" in stderr
    assert Path("old.csv").read_text() == "original"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_stop_signal_during_tracking_leaves_valid_outputs(tmp_path, carphone, signal_number):
    write_video(tmp_path / "clip.avi", carphone * 10)
    arguments = "track clip.avi --fov 40 --csv /dev/stdout --video a.mp4 --plot a.png --bag a"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *arguments.split()], cwd=tmp_path, env=ENVIRONMENT, **pipes) as process:
        # The pipe holds too few rows for the process to reach the clip's end before the signal does.
        lines = [process.stdout.readline() for _ in range(3)]
        process.send_signal(signal_number)
        rows, stderr = list(csv.DictReader(lines + process.stdout.readlines())), process.stderr.read()
    assert process.returncode == 128 + signal_number
    assert "Stopped early" in stderr and "Traceback" not in stderr
    assert all(row["ms"] for row in rows) and len(read_video(tmp_path / "a.mp4")[0]) == len(rows) < 1200
    assert cv2.imread(str(tmp_path / "a.png")) is not None
    with Reader(tmp_path / "a") as bag:
        assert bag.topics["/face_tracker/faces"].msgcount == len(rows)


@pytest.mark.parametrize(("stderr_marker", "signal_number"), [("numpy", signal.SIGTERM), ("Compiling", signal.SIGINT)])
def test_stop_signal_during_import_or_compilation_exits_without_traceback(
    tmp_path, carphone, stderr_marker, signal_number
):
    write_video(tmp_path / "clip.avi", carphone[:2])
    (tmp_path / "old.csv").write_text("original")
    environment = {**ENVIRONMENT, "NUMBA_CACHE_DIR": str(tmp_path / "cold"), "PYTHONPROFILEIMPORTTIME": "1"}
    command = [*COMMAND, "track", "clip.avi", "--csv", "old.csv"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as process:
        assert any(stderr_marker in arguments for arguments in process.stderr)
        process.send_signal(signal_number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + signal_number
    assert (tmp_path / "old.csv").read_text() == "original"
