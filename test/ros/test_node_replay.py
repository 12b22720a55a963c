"""A bag that is played into the node, as rosbag2's player does it, gives the command line's results."""

import csv
import signal
import subprocess
import sys
import time

from rclpy.serialization import serialize_message
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image

from face_tracker_ros import Camera
from test.support.camera_driver import (
    CameraDriver,
    compute_offline_poses,
    create_camera_info,
    encode_image,
    flatten_pose_arrays,
    get_frame_stamp_ns,
)
from test.support.node_harness import LATCHED_QOS, REPOSITORY_ROOT

CAMERA = Camera(176, 144, 230.0, 230.0, 90.0, 70.0)
FRAME_COUNT = 40
POSE_COLUMNS = ("x", "y", "z", "qx", "qy", "qz", "qw")


def compute_command_line_poses(images, directory):
    typestore = get_typestore(Stores.ROS2_JAZZY)
    with Writer(directory / "bag", version=8) as bag:
        image_connection = bag.add_connection("/image_raw", "sensor_msgs/msg/Image", typestore=typestore)
        info_connection = bag.add_connection("/camera_info", "sensor_msgs/msg/CameraInfo", typestore=typestore)
        for index, image in enumerate(images):
            bag.write(image_connection, get_frame_stamp_ns(index), serialize_message(image))
            bag.write(info_connection, get_frame_stamp_ns(index) + 1000, serialize_message(create_camera_info(CAMERA)))
    command = [sys.executable, "-m", "face_tracker_ros.cli", "track", directory / "bag", "--csv", directory / "out.csv"]
    subprocess.run(command, check=True, cwd=REPOSITORY_ROOT)
    with open(directory / "out.csv") as file:
        rows = list(csv.DictReader(file))
    return [[[float(row[column]) for column in POSE_COLUMNS]] if row["tracked"] == "1" else [] for row in rows]


def test_replay_at_full_speed_with_a_pause_and_a_loop(harness, carphone, tmp_path):
    images = [encode_image(frame, get_frame_stamp_ns(index)) for index, frame in enumerate(carphone[:FRAME_COUNT])]
    expected_poses = compute_command_line_poses(images, tmp_path)
    assert expected_poses == compute_offline_poses(carphone[:FRAME_COUNT], CAMERA)
    image_publisher = harness.node.create_publisher(Image, "image_raw", 100)
    info_publisher = harness.node.create_publisher(CameraInfo, "camera_info", 100)
    clock_publisher = harness.node.create_publisher(Clock, "clock", 1)
    harness.start_thread(use_sim_time=True, queue_size=300)
    responses = harness.record_topic("~/faces")
    states = harness.record_topic("~/tracking", qos=LATCHED_QOS)
    harness.wait_for_matching(image_publisher, info_publisher, clock_publisher)

    def play_images(segment):
        expected_count = len(responses) + len(segment)
        for image in segment:  # the first image precedes every camera_info
            clock_publisher.publish(Clock(clock=image.header.stamp))
            image_publisher.publish(image)
            info_publisher.publish(create_camera_info(CAMERA))
        harness.wait_until(lambda: len(responses) == expected_count)

    play_images(images[:20])
    harness.wait_until(lambda: len(states) > 1 and not states[-1].data)  # pauses until the node detects it
    play_images(images[20:])
    assert flatten_pose_arrays(responses) == expected_poses
    play_images(images)
    assert [response.header for response in responses[FRAME_COUNT:]] == [image.header for image in images]
    assert all(response.poses for response in responses[FRAME_COUNT + 5 :])


def test_stalled_node_loses_no_frame(harness, carphone):
    harness.start_process(queue_size=300)
    driver = CameraDriver(harness)
    driver.play_frames(carphone[:10])
    harness.process.send_signal(signal.SIGSTOP)
    try:
        for frame in carphone[10:49]:
            driver.publisher.publish(driver.create_next_image(frame))
            time.sleep(1 / 30)
    finally:
        harness.process.send_signal(signal.SIGCONT)
    driver.play_frames(carphone[49:50])
    assert flatten_pose_arrays(driver.responses) == compute_offline_poses(carphone[:50], Camera.from_fov(176, 144, 60))
