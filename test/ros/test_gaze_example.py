"""Closes the loop of a simulated camera on a pan-tilt head, the real node, and the example controller.

Time is simulated: the head moves by one frame period after each response, however slow the machine is.
"""

import math
import runpy
from collections import deque

import cv2
import numpy as np
import pytest
from rclpy.duration import Duration
from sensor_msgs.msg import JointState

from face_tracker_ros import Camera
from test.support.camera_driver import (
    FRAME_PERIOD_NS,
    CameraDriver,
    create_header,
    encode_image,
    get_frame_stamp_ns,
    track_offline,
)
from test.support.node_harness import REPOSITORY_ROOT

CAMERA = Camera.from_fov(400, 300, 60)
CAMERA_MATRIX = np.array([[CAMERA.fx, 0, CAMERA.cx], [0, CAMERA.fy, CAMERA.cy], [0, 0, 1]])
LATENCY_FRAME_COUNT = 2  # from exposure to the image's arrival
SERVO_TIME_CONSTANT_SECONDS = 0.05
FRAME_PERIOD_SECONDS = FRAME_PERIOD_NS / 1e9
OCCLUDED_FRAMES = range(45, 65)


class SimulatedHead:
    """The joints follow a linear trajectory with a first-order lag."""

    def __init__(self, angles):
        self.angles = angles
        self._setpoint = angles
        self._goal = angles
        self._remaining_seconds = 0.0

    def create_joint_state(self, stamp_ns):
        pan, tilt = self.angles.tolist()
        names = ["head_tilt", "wheel", "head_pan"]
        return JointState(header=create_header(stamp_ns, ""), name=names, position=[tilt, 0.0, pan])

    def start_trajectory(self, command):
        assert command.joint_names == ["head_pan", "head_tilt"]
        self._setpoint = self.angles
        self._goal = np.array(command.points[0].positions)
        self._remaining_seconds = Duration.from_msg(command.points[0].time_from_start).nanoseconds / 1e9

    def advance_frame(self):
        fraction = FRAME_PERIOD_SECONDS / max(self._remaining_seconds, FRAME_PERIOD_SECONDS)
        self._setpoint = self._setpoint + fraction * (self._goal - self._setpoint)
        self._remaining_seconds -= FRAME_PERIOD_SECONDS
        response = 1 - math.exp(-FRAME_PERIOD_SECONDS / SERVO_TIME_CONSTANT_SECONDS)
        self.angles = self.angles + response * (self._setpoint - self.angles)

    def render_view(self, portrait, center_px):
        """The portrait is in front of the head, with `center_px` at pan 0 and tilt 0."""
        pan, tilt = self.angles
        rotation = cv2.Rodrigues(np.array([0, -pan, 0.0]))[0] @ cv2.Rodrigues(np.array([-tilt, 0, 0.0]))[0]
        portrait_from_ray = np.array([[450, 0, center_px[0]], [0, 450, center_px[1]], [0, 0, 1]])
        portrait_from_pixel = portrait_from_ray @ rotation @ np.linalg.inv(CAMERA_MATRIX)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpPerspective(portrait, portrait_from_pixel, (CAMERA.width, CAMERA.height), flags=flags)


def create_controller(**node_options):
    return runpy.run_path(str(REPOSITORY_ROOT / "examples" / "pan_tilt_gaze.py"))["PanTiltGaze"](**node_options)


def locate_gaze_target(portrait):
    camera = Camera.from_fov(portrait.shape[1], portrait.shape[0], 60)
    (face,) = track_offline([portrait] * 15, camera)[-1].faces
    return camera.project(face.gaze_target)[0]


@pytest.mark.parametrize("stamp_offset_frames", [0, -30], ids=["correct stamps", "stamps one second early"])
def test_controller_centers_the_face_and_holds_still_during_occlusion(harness, astronaut, stamp_offset_frames):
    center_px = locate_gaze_target(astronaut)
    occluded_portrait = astronaut.copy()
    occluded_portrait[30:220, 130:320] = (40, 70, 120)
    harness.start_thread()
    controller = create_controller(namespace=harness.namespace)
    harness.executor.add_node(controller)
    targets = harness.record_topic("~/gaze_target")
    commands = harness.record_topic("joint_trajectory", "trajectory_msgs/msg/JointTrajectory")
    joint_publisher = harness.node.create_publisher(JointState, "joint_states", 10)
    driver = CameraDriver(harness)
    harness.wait_for_matching(joint_publisher, controller.command_publisher)

    head = SimulatedHead(np.radians([18.0, -9.0]))
    images_in_transit = deque()
    errors_deg = []
    command_counts = [0]
    for index in range(75):
        stamp_ns = get_frame_stamp_ns(index)
        joint_publisher.publish(head.create_joint_state(stamp_ns))
        history = controller.joint_history
        harness.wait_until(lambda stamp=stamp_ns / 1e9, history=history: history and history[-1][0] == stamp)
        view = head.render_view(occluded_portrait if index in OCCLUDED_FRAMES else astronaut, center_px)
        images_in_transit.append(encode_image(view, get_frame_stamp_ns(index + stamp_offset_frames), "mono8"))
        if len(images_in_transit) > LATENCY_FRAME_COUNT:
            response = driver.publish_and_wait(images_in_transit.popleft())
            if response.poses:
                harness.wait_until(lambda header=response.header: targets and targets[-1].header == header)
                for _ in range(8):  # runs the controller's callback, then the one that records its command
                    harness.executor.spin_once(timeout_sec=0)
        if len(commands) > command_counts[-1]:
            head.start_trajectory(commands[-1])
        head.advance_frame()
        errors_deg.append(np.degrees(head.angles))
        command_counts.append(len(commands))
    controller.destroy_node()

    errors_deg = np.array(errors_deg)
    occluded_indices = np.array(OCCLUDED_FRAMES) + LATENCY_FRAME_COUNT
    assert np.linalg.norm(errors_deg[0]) > 20
    assert np.linalg.norm(errors_deg[29:], axis=1).max() < 1.5
    assert (errors_deg * np.sign(errors_deg[0])).min() > -1  # no overshoot
    assert np.ptp(np.array(command_counts[1:])[occluded_indices]) == 0
    assert np.ptp(errors_deg[occluded_indices], axis=0).max() < 0.3
    assert targets[-1].header == response.header


def test_controller_accepts_integer_limits_and_speed(harness):
    arguments = ["--ros-args", "-p", "limits:=[2, 1]", "-p", "max_speed:=3"]
    controller = create_controller(namespace=harness.namespace, cli_args=arguments)
    controller.destroy_node()
    assert controller.limits_rad.tolist() == [2, 1] and controller.max_speed == 3
