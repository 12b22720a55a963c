"""Programs and files that follow the first release's manual keep working.

The names and values here are that release's. Do not update them to follow the code.
"""

import dataclasses
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Reader

from face_tracker_ros import ACTION_UNITS, Camera, Face, FaceTracker, Settings
from face_tracker_ros.aam.fit import FACE_MISFIT, FAR, fit_aam
from face_tracker_ros.config_files.settings_file import read_settings
from face_tracker_ros.tracker import warm_up

SETTINGS_FILE = """\
/**:
  ros__parameters:
    fov: 78
    rectified: true
    image_rotation: 180
    max_faces: 4
    min_face_size: 0.03125  # from 0.00390625 to 0.5
    head_scale: 0.9
    follow_policy: "facing"
    follow_id: 3
    follow_wait: 1.5
    max_distance: 2.5
    enabled: false
    image_transport: "compressed"
    queue_size: 300
    frame_id: "head_camera"
    tf_prefix: "left"
    ros4hri: true
"""
SETTINGS = {
    "fov": 78, "rectified": True, "image_rotation": 180, "max_faces": 4, "min_face_size": 0.03125, "head_scale": 0.9,
    "follow_policy": "facing", "follow_id": 3, "follow_wait": 1.5, "max_distance": 2.5, "enabled": False,
    "image_transport": "compressed", "queue_size": 300, "frame_id": "head_camera", "tf_prefix": "left", "ros4hri": True,
}  # fmt: skip
SETTING_BOUNDARY_VALUES = {
    "fov": (5, 170),
    "image_rotation": (0, 90, 180, 270),
    "max_faces": (1, 16),
    "min_face_size": (0.00390625, 0.5),
    "head_scale": (0.5, 1.5),
    "follow_policy": ("nearest", "central", "facing"),
    "follow_id": (0, 2147483647),
    "follow_wait": (0, 60),
    "max_distance": (0, 100),
    "image_transport": ("raw", "compressed"),
    "queue_size": (1, 10000),
}
ACTION_UNIT_NAMES = ("au01", "au02", "au04", "au10", "au12", "au15", "au20", "au26", "au45")
CSV_COLUMNS = (
    "frame", "stamp", "id", "tracked", "followed", "confidence", "x", "y", "z", "qx", "qy", "qz", "qw",
    "yaw", "pitch", "roll", "nose_u", "nose_v", *ACTION_UNIT_NAMES, "ms",
)  # fmt: skip
BAG_TOPICS = {
    "/face_tracker/head_pose": "geometry_msgs/msg/PoseStamped",
    "/face_tracker/gaze_target": "geometry_msgs/msg/PointStamped",
    "/face_tracker/action_units": "std_msgs/msg/Float32MultiArray",
    "/face_tracker/action_units_stamped": "sensor_msgs/msg/JointState",
    "/face_tracker/faces": "geometry_msgs/msg/PoseArray",
    "/face_tracker/faces_info": "diagnostic_msgs/msg/DiagnosticArray",
    "/face_tracker/mesh": "visualization_msgs/msg/Marker",
    "/face_tracker/tracking": "std_msgs/msg/Bool",
    "/tf": "tf2_msgs/msg/TFMessage",
}
FRAME_COUNT = 10


def run_command(arguments, directory):
    command = [sys.executable, "-m", "face_tracker_ros.cli", *arguments.split()]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.check_output(command, cwd=directory, env=environment, text=True)


@pytest.fixture
def tracker():
    warm_up()
    return FaceTracker(Camera.from_fov(176, 144, 60), Settings(max_faces=4))


@pytest.fixture
def face(tracker, carphone):
    for index in range(FRAME_COUNT):
        faces = tracker.track(image=carphone[index], stamp=index / 30)
    return faces[0]


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory, carphone):
    directory = tmp_path_factory.mktemp("released")
    (directory / "frames").mkdir()
    for index in range(FRAME_COUNT):
        cv2.imwrite(str(directory / "frames" / f"{index}.png"), carphone[index])
    (directory / "my.yaml").write_text("head_scale: 0.9\n")
    outputs = "--csv poses.csv --video overlay.mp4 --plot plot.png --bag tracked"
    run_command(f"track frames --fov 70 --config my.yaml --max-faces 4 {outputs}", directory)
    return directory


def test_tracker_members(tracker, face):
    assert tracker.state == "tracking"
    tracker.reset()
    assert tracker.state == "searching"
    tracker.camera = Camera.from_fov(64, 48, 70)
    tracker.settings = Settings(max_faces=2)
    for shape in ((48, 64), (48, 64, 3), (48, 64, 4)):
        assert tracker.track(np.zeros(shape, np.uint8), 1.0) == []
    with pytest.raises(ValueError, match="64x48"):
        tracker.track(np.zeros((10, 10), np.uint8), 2.0)


def test_camera_takes_positional_and_keyword_arguments():
    arguments = {"width": 640, "height": 480, "fx": 500.0, "fy": 400.0, "cx": 320.0, "cy": 240.0}
    arguments |= {"distortion_model": "plumb_bob", "distortion": (0.0,) * 5}
    for camera in (Camera(**arguments), Camera(*arguments.values())):
        np.testing.assert_allclose(camera.project(np.array([[0.1, 0.1, 1.0]])), [[370, 280]])


def test_face_members(face):
    assert isinstance(face, Face)
    assert tuple(ACTION_UNITS) == ACTION_UNIT_NAMES
    assert face.id == 1
    assert face.followed
    assert 0 < face.confidence <= 1
    assert 0 <= face.facing_deg < 90
    expected_shapes = {
        "position": (3,),
        "orientation": (4,),
        "camera_from_head": (3, 3),
        "yaw_pitch_roll_deg": (3,),
        "action_units": (9,),
        "gaze_target": (3,),
        "vertices": (124, 3),
        "visibility": (124,),
    }
    assert {name: np.shape(getattr(face, name)) for name in expected_shapes} == expected_shapes
    assert face.point("nose_tip")[2] < face.position[2]


def test_aam_arguments_and_result(tracker, face, carphone):
    pixels = tracker.camera.project(face.vertices)
    scale = 1.4
    translation = 47.5 - scale * pixels.mean(0)
    gray = cv2.cvtColor(carphone[FRAME_COUNT - 1], cv2.COLOR_BGR2GRAY)
    crop = cv2.warpAffine(gray, np.c_[scale * np.eye(2), translation], (96, 96))
    fit = fit_aam(crop, scale * pixels + translation, face.camera_from_head, covered=np.zeros(124), start=FAR)
    assert fit.points.shape == (124, 2)
    assert fit.mask.shape == (96, 96)
    assert fit.covered_share < 0.5
    assert fit.misfit < FACE_MISFIT


def test_settings_file_loads_every_value(tmp_path):
    path = tmp_path / "my.yaml"
    path.write_text(SETTINGS_FILE)
    assert SETTINGS.items() <= dataclasses.asdict(read_settings(path)).items()


@pytest.mark.parametrize(("name", "values"), SETTING_BOUNDARY_VALUES.items())
def test_settings_accept_released_ranges(name, values):
    for value in values:
        assert getattr(Settings(**{name: value}), name) == value


@pytest.mark.parametrize(("command", "options"), [("track", ["--camera-info", "--topic"]), ("demo", ["--out"])])
def test_help_lists_remaining_options(tmp_path, command, options):
    assert set(options) <= set(run_command(f"{command} --help", tmp_path).split())


def test_csv_starts_with_released_columns(output_directory):
    rows = np.genfromtxt(output_directory / "poses.csv", delimiter=",", names=True)
    assert rows.dtype.names[: len(CSV_COLUMNS)] == CSV_COLUMNS
    assert len(rows) == FRAME_COUNT
    assert np.isfinite([rows[name][-1] for name in CSV_COLUMNS]).all()


def test_bag_has_released_topics(output_directory):
    with Reader(output_directory / "tracked") as reader:
        topics = {connection.topic: connection.msgtype for connection in reader.connections}
    assert BAG_TOPICS.items() <= topics.items()


def test_video_and_plot_are_decodable(output_directory):
    assert cv2.VideoCapture(str(output_directory / "overlay.mp4")).read()[0]
    assert cv2.imread(str(output_directory / "plot.png")) is not None
