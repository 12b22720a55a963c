"""The node with the cameras that users have, and with the ways in which those fail."""

import math
from array import array
from dataclasses import replace

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from face_tracker_ros import Camera
from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.messages.image import get_stamp_ns
from test.support.camera_driver import (
    CameraDriver,
    compute_offline_poses,
    create_camera_info,
    create_header,
    create_raw_image,
    encode_image,
    flatten_pose,
    flatten_pose_arrays,
    get_frame_stamp_ns,
    get_status_values,
    track_offline,
)
from test.support.node_harness import LATCHED_QOS

CAMERA = Camera(176, 144, 210.0, 205.0, 80.0, 75.0, "plumb_bob", (-0.2, 0.05, 0.001, 0.0, 0.0))


def wait_for_status(harness, reports, condition, retry_action=lambda: None):
    reports.clear()
    harness.wait_until(lambda: reports and condition(reports[-1].status[0]), retry_action)
    return reports[-1].status[0]


def render_depth_mm(face, head_scale):
    """The fitted mesh of a head that is `head_scale` times as large and as distant, with flat triangles."""
    depth_mm = np.zeros((face.camera.height, face.camera.width), np.uint16)
    pixels = np.rint(face.camera.project(face.vertices)).astype(np.int32)
    for triangle in sorted(load_mesh().triangles, key=lambda triangle: -face.vertices[triangle, 2].mean()):
        cv2.fillConvexPoly(depth_mm, pixels[triangle], 1000 * head_scale * face.vertices[triangle, 2].mean())
    return depth_mm


def test_camera_can_restart_with_another_reliability_size_and_encoding(harness, carphone):
    harness.start_process()
    poses = harness.record_topic("~/head_pose")
    positions = []
    cameras = [("BEST_EFFORT", 1, "yuv422_yuy2"), ("RELIABLE", 2, "rgb8"), ("BEST_EFFORT", 1, "mono8")]
    for index, (reliability, scale, encoding) in enumerate(cameras):
        qos = QoSProfile(depth=1, reliability=ReliabilityPolicy[reliability])
        publisher = harness.node.create_publisher(Image, "image_raw", qos)
        frame = cv2.resize(carphone[0], None, fx=scale, fy=scale)
        image = encode_image(frame, get_frame_stamp_ns(100 * index), encoding)

        def is_tracked(image=image, qos=qos):
            reliabilities = [info.qos_profile.reliability for info in harness.get_subscriptions("image_raw")]
            return reliabilities == [qos.reliability] and sum(pose.header == image.header for pose in poses) >= 5

        harness.wait_until(is_tracked, lambda publisher=publisher, image=image: publisher.publish(image))
        positions.append(flatten_pose(poses[-1].pose)[:3])
        harness.node.destroy_publisher(publisher)
    assert np.ptp(positions, axis=0).max() < 0.1 * positions[0][2]


def test_compressed_images_use_the_latched_camera_info_beside_the_remapped_topic(harness, carphone):
    harness.node.create_publisher(CameraInfo, "head/camera_info", LATCHED_QOS).publish(create_camera_info(CAMERA))
    harness.start_thread("-r", "image_raw:=head/color", image_transport="compressed")
    driver = CameraDriver(harness, "head/color/compressed", CompressedImage)
    frames = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in carphone[:10]]
    assert flatten_pose_arrays(driver.play_frames(frames, "png")) == compute_offline_poses(frames, CAMERA)
    driver.publisher.publish(CompressedImage(header=create_header(0), format="jpeg", data=array("B", b"not an image")))
    harness.wait_for_log("Skipped an image")
    driver.measure_pose(carphone[9], "jpeg")
    assert "No calibration" not in harness.log


@pytest.mark.parametrize(("start_method", "topic"), [("start_thread", "lens/info"), ("start_process", "camera_info")])
def test_camera_info_remapping_overrides_the_sibling_topic(harness, start_method, topic):
    getattr(harness, start_method)("-r", "image_raw:=head/color", "-r", f"camera_info:={topic}")
    assert harness.wait_until(lambda: harness.get_subscriptions(topic))
    assert not harness.get_subscriptions("head/camera_info")


def test_silent_camera_info_publisher_delays_only_the_first_frame(harness, carphone):
    harness.node.create_publisher(CameraInfo, "camera_info", 1)
    harness.start_thread(fov=45)
    poses = flatten_pose_arrays(CameraDriver(harness).play_frames(carphone[:10]))
    assert poses == compute_offline_poses(carphone[:10], Camera.from_fov(176, 144, 45))


def test_rotated_camera_gives_the_poses_of_the_python_api(harness, carphone):
    frames = [np.rot90(frame) for frame in carphone[:10]]
    harness.start_thread(image_rotation=90)
    poses = flatten_pose_arrays(CameraDriver(harness).play_frames(frames))
    assert poses == compute_offline_poses(frames, Camera.from_fov(144, 176, 60), image_rotation=90)


def test_calibration_can_change_while_images_stream(harness, carphone):
    info_publisher = harness.node.create_publisher(CameraInfo, "camera_info", 1)
    harness.start_thread()
    driver = CameraDriver(harness)
    harness.wait_for_matching(info_publisher)
    distances = []
    for scale in (1, 2):
        info_publisher.publish(create_camera_info(replace(CAMERA, fx=scale * CAMERA.fx, fy=scale * CAMERA.fy)))
        driver.measure_pose(carphone[0])
        distances.append(driver.measure_pose(carphone[0])[2])
    assert distances[1] == pytest.approx(2 * distances[0], rel=0.15)


def test_diagnostics_warn_when_a_new_frame_id_has_no_calibration(harness, carphone):
    harness.node.create_publisher(CameraInfo, "camera_info", LATCHED_QOS).publish(create_camera_info(CAMERA))
    harness.start_thread()
    reports = harness.record_diagnostics()
    driver = CameraDriver(harness)

    def play_frame():
        driver.play_frames(carphone[:1])

    status = wait_for_status(harness, reports, lambda status: status.message == "tracking", play_frame)
    assert (status.level, get_status_values(status)["calibration"]) == (DiagnosticStatus.OK, "camera_info")
    driver.frame_id = "other_optical_frame"
    status = wait_for_status(harness, reports, lambda status: "No calibration" in status.message, play_frame)
    assert status.level == DiagnosticStatus.WARN and "fov" in get_status_values(status)["calibration"]


def test_diagnostics_warn_of_lost_frames_and_of_two_publishers(harness, carphone):
    info_publisher = harness.node.create_publisher(CameraInfo, "camera_info", 10)
    harness.start_thread()
    reports = harness.record_diagnostics()
    driver = CameraDriver(harness)
    harness.wait_for_matching(info_publisher)

    def play_frames_and_drop_one():
        for _ in range(4):
            info_publisher.publish(create_camera_info(CAMERA))
        driver.play_frames(carphone[:3])

    status = wait_for_status(harness, reports, lambda status: "get lost" in status.message, play_frames_and_drop_one)
    assert status.level == DiagnosticStatus.WARN and "config/fastdds_large_images.xml" in status.message
    harness.node.create_publisher(Image, "image_raw", 1)
    status = wait_for_status(harness, reports, lambda status: "has 2 publishers" in status.message)
    assert status.level == DiagnosticStatus.WARN


def test_log_lists_the_image_topics_when_no_image_arrives(harness):
    harness.node.create_publisher(Image, "other/image", 1)
    harness.node.create_publisher(CompressedImage, "image_raw/compressed", 1)
    harness.start_thread()
    harness.wait_for_log(f"Waiting for images on {harness.namespace}/image_raw")
    assert f"{harness.namespace}/other/image" in harness.log
    assert f"{harness.namespace}/image_raw/compressed (for image_transport:=compressed)" in harness.log
    assert "get lost" not in harness.log


def test_depth_images_set_the_distance_and_invalid_ones_are_ignored(harness, carphone):
    frame = carphone[0]
    camera = Camera.from_fov(176, 144, 60)
    (face,) = track_offline([frame] * 15, camera)[-1].faces
    depth_mm = render_depth_mm(face, head_scale=0.85)
    depth_publisher = harness.node.create_publisher(Image, "depth_image", 10)
    harness.start_thread()
    driver = CameraDriver(harness)
    harness.wait_for_matching(depth_publisher)

    def measure_distance(depth):
        header = create_header(get_frame_stamp_ns(driver.frame_count))
        depth_publisher.publish(create_raw_image(depth, header, "16UC1"))
        return [pose.position.z for pose in driver.play_frames([frame])[0].poses]

    distances = [measure_distance(depth_mm) for _ in range(45)]
    assert distances[-1] == pytest.approx([0.85 * face.position[2]], rel=0.02)
    assert measure_distance(depth_mm[:50]) == pytest.approx(distances[-1], rel=0.02)
    assert "Ignored a depth image" in harness.log


def test_correct_stamps_removes_a_constant_offset(harness, carphone):
    harness.start_thread(correct_stamps=True)
    driver = CameraDriver(harness)
    start_ns = harness.node.get_clock().now().nanoseconds
    driver.publisher.publish(encode_image(carphone[0], start_ns - 900_000_000))
    (response,) = harness.wait_until(lambda: driver.responses)
    assert start_ns - 50_000_000 < get_stamp_ns(response) < harness.node.get_clock().now().nanoseconds


def test_enabled_false_removes_the_subscription(harness, carphone):
    harness.start_thread()
    states = harness.record_topic("~/tracking", qos=LATCHED_QOS)
    driver = CameraDriver(harness)
    driver.measure_pose(carphone[0])
    assert harness.set_parameter("enabled", False).successful
    harness.wait_until(lambda: not driver.publisher.get_subscription_count() and not states[-1].data)
    assert harness.set_parameter("enabled", True).successful
    harness.wait_for_matching(driver.publisher)
    driver.measure_pose(carphone[0])


def test_invalid_images_are_skipped_with_a_throttled_error(harness, carphone):
    harness.start_thread(queue_size=100)
    driver = CameraDriver(harness)
    driver.measure_pose(carphone[0])
    invalid_fields = [("encoding", "hsv8"), ("width", 0), ("step", 5), ("data", array("B", bytes(1000)))]
    for error_count, (name, value) in enumerate(invalid_fields, 1):
        image = driver.create_next_image(carphone[0])
        setattr(image, name, value)
        driver.publisher.publish(image)
        assert driver.play_frames(carphone[:1])[0].poses
        assert harness.log.count("Skipped an image") == error_count
    for _ in range(50):
        driver.publisher.publish(image)
    driver.play_frames(carphone[:1])
    assert "hsv8" in harness.log and harness.log.count("Skipped an image") < 10


def test_degenerate_frames_stamps_and_calibrations_give_only_valid_poses(harness, carphone):
    frame = carphone[0]
    info_publisher = harness.node.create_publisher(CameraInfo, "camera_info", 10)
    harness.start_thread()
    driver = CameraDriver(harness)
    harness.wait_for_matching(info_publisher)
    info_publisher.publish(CameraInfo(width=176, height=144))  # as an uncalibrated usb_cam sends it
    distance = driver.measure_pose(frame)[2]

    noise = np.random.default_rng(0).integers(0, 256, frame.shape, np.uint8)
    for faceless_frame in (frame * 0, frame | 255, noise, frame[:2, :2], frame[:3, :175]):
        assert not driver.play_frames([faceless_frame] * 3)[-1].poses
        driver.measure_pose(frame)
    driver.measure_pose(frame[:143, :175])
    for stamp_ns in (0, 0, *map(get_frame_stamp_ns, (5, 5, -900, 108_000)), -(10**9)):
        driver.publish_and_wait(encode_image(frame, stamp_ns))
    for focal_length in (math.nan, -200.0):
        info = create_camera_info(CAMERA)
        info.k[0] = focal_length
        info_publisher.publish(info)
        assert driver.measure_pose(frame)[2] == pytest.approx(distance, rel=0.1)
    assert "Ignored a camera_info" in harness.log

    poses = np.array([pose for poses in flatten_pose_arrays(driver.responses) for pose in poses])
    assert np.isfinite(poses).all()
    assert np.linalg.norm(poses[:, 3:], axis=1) == pytest.approx(1)
