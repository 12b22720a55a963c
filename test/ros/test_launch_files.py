"""The launch files under the real `launch`, with the real node. Drivers, RViz and `ros2` are stubs.

PyPI has no `launch_ros`, so these run only where ROS is sourced.
"""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import yaml
from sensor_msgs.msg import CompressedImage

from face_tracker_ros.ros import READY_LOG_PREFIX
from face_tracker_ros.ros.transport import PROFILE_FILE_NAME, get_profile_variable
from test.support.camera_driver import CameraDriver
from test.support.node_harness import REPOSITORY_ROOT, TIMEOUT_SECONDS

pytest.importorskip("launch_ros")

LAUNCHER_PROGRAM = """
import sys
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
arguments = [argument.split(":=", 1) for argument in sys.argv[2 : sys.argv.index("--ros-args")]]
file = IncludeLaunchDescription(PythonLaunchDescriptionSource(sys.argv[1]), launch_arguments=arguments)
service = LaunchService()
service.include_launch_description(LaunchDescription([file]))
sys.exit(service.run())
"""
TRACKER_PROGRAM = "from face_tracker_ros.ros.main import main; main()"
COMMAND_STUB = """
import json, os, sys
print("received", json.dumps({"arguments": sys.argv[1:], "profile": os.environ.get("PROFILE_VARIABLE")}))
""".replace("PROFILE_VARIABLE", get_profile_variable())
DRIVER_STUB = """
import json, os, rclpy
rclpy.init()
node = rclpy.create_node("driver", automatically_declare_parameters_from_overrides=True)
values = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
values |= {"node": node.get_fully_qualified_name(), "profile": os.environ.get("PROFILE_VARIABLE")}
print("received", json.dumps(values, default=list))
""".replace("PROFILE_VARIABLE", get_profile_variable())
EXECUTABLES = {
    "face_tracker_ros": ("face_tracker_node", TRACKER_PROGRAM),
    "usb_cam": ("usb_cam_node_exe", DRIVER_STUB),
    "v4l2_camera": ("v4l2_camera_node", DRIVER_STUB),
    "realsense2_camera": ("realsense2_camera_node", DRIVER_STUB),
    "rviz2": ("rviz2", COMMAND_STUB),
    "ros2bag": ("ros2", COMMAND_STUB),
}


def install_packages(prefix, packages):
    index_directory = prefix / "share" / "ament_index" / "resource_index" / "packages"
    index_directory.mkdir(parents=True)
    for package in packages:
        name, program = EXECUTABLES[package]
        (index_directory / package).touch()
        (prefix / "share" / package).mkdir()
        path = prefix / "lib" / package / name
        path.parent.mkdir(parents=True)
        path.write_text(f"#!{sys.executable}\n{program}")
        path.chmod(0o755)
    (prefix / "share" / "face_tracker_ros" / "config").symlink_to(REPOSITORY_ROOT / "config")


def run_launch_file(harness, prefix, name, *arguments, missing_package=None, user_profile=""):
    install_packages(prefix, EXECUTABLES.keys() - {missing_package})
    other_prefixes = [] if missing_package else os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)
    environment = {
        "AMENT_PREFIX_PATH": os.pathsep.join([str(prefix), *filter(None, other_prefixes)]),
        "PATH": f"{prefix}/lib/ros2bag{os.pathsep}{os.environ['PATH']}",
        "PYTHONUNBUFFERED": "1",
        get_profile_variable(): user_profile,
    }
    path = str(REPOSITORY_ROOT / "launch" / f"{name}.launch.py")
    command = [sys.executable, "-c", LAUNCHER_PROGRAM, path, f"namespace:={harness.namespace}", *arguments]
    harness.spawn_process(command=command, environment=environment)


def wait_for_stub_input(harness):
    return json.loads(harness.wait_until(lambda: re.search(r"received (\{.*)\n", harness.log))[1])


@pytest.mark.parametrize(("driver", "frame_parameter"), [("usb_cam", "frame_id"), ("v4l2_camera", "camera_frame_id")])
def test_v4l_driver_receives_device_frame_calibration_and_profile(harness, tmp_path, driver, frame_parameter):
    calibration_path = tmp_path / "lens: #1.yaml"
    calibration_path.touch()
    (tmp_path / "by-id").mkdir()
    (tmp_path / "by-id" / "usb-camera").symlink_to("../video2")
    device = tmp_path / "by-id" / "usb-camera" if driver == "usb_cam" else 2
    run_launch_file(harness, tmp_path, driver, f"device:={device}", f"camera_info_url:={calibration_path}")
    values = wait_for_stub_input(harness)
    assert values["node"] == f"{harness.namespace}/{driver}" and values["pixel_format"].lower() == "yuyv"
    assert values["video_device"] == (str(tmp_path / "video2") if driver == "usb_cam" else "/dev/video2")
    assert values[frame_parameter] == "camera_optical_frame"
    assert values["camera_info_url"] == f"file://{calibration_path}"
    assert Path(values["profile"]).name == PROFILE_FILE_NAME
    harness.wait_for_log(f"{READY_LOG_PREFIX} on {harness.namespace}/image_raw")
    assert harness.get_parameter("correct_stamps") == (driver == "usb_cam")


def test_realsense_aligns_depth_and_keeps_the_users_profile(harness, tmp_path):
    user_profile = tmp_path / "robot.xml"
    user_profile.write_text("<profiles/>")
    arguments = ["camera_name:=head", "serial_no:=0123"]
    run_launch_file(harness, tmp_path, "realsense2_camera", *arguments, user_profile=str(user_profile))
    values = wait_for_stub_input(harness)
    assert (values["node"], values["camera_name"], values["serial_no"]) == (f"{harness.namespace}/head", "head", "0123")
    assert values["align_depth.enable"] and values["profile"] == str(user_profile)
    topics = ("color/image_raw", "color/camera_info", "aligned_depth_to_color/image_raw")
    harness.wait_until(lambda: all(harness.get_subscriptions(f"head/{topic}") for topic in topics))


@pytest.mark.parametrize(
    ("name", "argument", "cause"),
    [
        ("v4l2_camera", "device:=0", "sudo apt install ros-$ROS_DISTRO-v4l2-camera"),
        ("topic", "params_file:=/no/such.yaml", "/no/such.yaml does not exist"),
    ],
)
def test_missing_package_or_file_is_named_before_any_process_starts(harness, tmp_path, name, argument, cause):
    run_launch_file(harness, tmp_path, name, argument, missing_package="v4l2_camera")
    assert harness.process.wait(TIMEOUT_SECONDS) == 1
    assert cause in harness.log and "process started" not in harness.log


def test_topic_launch_tracks_compressed_images_and_starts_rviz(harness, tmp_path, carphone):
    arguments = ["image_topic:=head/color/compressed", "depth_topic:=head/depth", "frame_id:=123", "rviz:=true"]
    run_launch_file(harness, tmp_path, "topic", *arguments)
    rviz_config = tmp_path / "share/face_tracker_ros/config/face_tracker.rviz"
    assert wait_for_stub_input(harness)["arguments"][:4] == ["-d", str(rviz_config), "-f", "123"]
    driver = CameraDriver(harness, "head/color/compressed", CompressedImage)
    driver.measure_pose(carphone[0], "jpeg")
    assert driver.responses[-1].header.frame_id == "123"
    assert harness.get_subscriptions("head/depth")


def test_bag_plays_reliably_once_the_node_is_ready(harness, tmp_path):
    bag_path = tmp_path / "my bag; $(date)"
    bag_path.mkdir()
    params_path = tmp_path / "settings.yaml"
    params_path.write_text(f"{harness.namespace}/face_tracker:\n  ros__parameters:\n    queue_size: 1\n")
    run_launch_file(
        harness, tmp_path, "bag", f"bag:={bag_path}", "loop:=true", "rate:=2", f"params_file:={params_path}"
    )
    values = wait_for_stub_input(harness)
    arguments = values["arguments"]
    assert arguments[:5] == ["bag", "play", str(bag_path), "--rate", "2"] and {"--loop", "--clock"} <= set(arguments)
    assert Path(values["profile"]).name == PROFILE_FILE_NAME
    overrides = yaml.safe_load(Path(arguments[arguments.index("--qos-profile-overrides-path") + 1]).read_text())
    image_qos = overrides[f"{harness.namespace}/image_raw"]
    assert (image_qos["reliability"], image_qos["depth"]) == ("reliable", 300)
    assert harness.log.index(READY_LOG_PREFIX) < harness.log.index("[ros2-")
    assert harness.get_parameter("queue_size") == 300
