#!/usr/bin/env python3
"""Turns a pan-tilt head toward the followed face. The camera is mounted on the head and points along its axis.

Pan is positive to the left and tilt is positive down, as for joints about z and y in a URDF. See docs/gaze.md.
"""

import math
from collections import deque
from contextlib import suppress

import numpy as np
import rclpy
from geometry_msgs.msg import Point, PointStamped
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.duration import Duration
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

MAX_IMAGE_AGE_SECONDS = 0.3  # an older stamp is unreliable, so the current joint angles are used instead
GAIN = 0.5  # the fraction of the error that one command corrects; below 1, so a wrong field of view cannot oscillate
DEAD_BAND_RAD = math.radians(0.5)
MIN_MOVE_SECONDS = 0.05


def compute_goal_angles(point: Point, pan: float, tilt: float) -> np.ndarray:
    """The pan and tilt that center `point`, which is in the optical frame of a camera at `pan` and `tilt`."""
    forward = point.z * math.cos(tilt) - point.y * math.sin(tilt)
    down = point.z * math.sin(tilt) + point.y * math.cos(tilt)
    return np.array([pan - math.atan2(point.x, forward), math.atan2(down, math.hypot(point.x, forward))])


def get_stamp_seconds(message: JointState | PointStamped) -> float:
    return Time.from_msg(message.header.stamp).nanoseconds / 1e9


class PanTiltGaze(Node):
    """Sends a command only in response to a target, so the head holds still while the face is occluded."""

    def __init__(self, **node_options: object) -> None:
        super().__init__("pan_tilt_gaze", **node_options)
        self.joint_names = self.declare_parameter("joints", ["head_pan", "head_tilt"]).value
        self.limits_rad = np.array(self.declare_numeric_parameter("limits", [1.5, 0.7]))  # symmetric about 0
        self.max_speed = self.declare_numeric_parameter("max_speed", 2.0)  # radians per second
        self.joint_history = deque()  # stamp in seconds, pan, tilt
        self.command_publisher = self.create_publisher(JointTrajectory, "joint_trajectory", 1)
        self.create_subscription(JointState, "joint_states", self.on_joint_state, qos_profile_sensor_data)
        self.create_subscription(PointStamped, "face_tracker/gaze_target", self.on_target, 1)

    def declare_numeric_parameter(self, name: str, default: float | list[float]) -> float | list[float]:
        """Dynamic typing, because ROS otherwise rejects an integer such as `max_speed:=2`."""
        return self.declare_parameter(name, default, ParameterDescriptor(dynamic_typing=True)).value

    def on_joint_state(self, state: JointState) -> None:
        positions = dict(zip(state.name, state.position, strict=False))
        if not all(name in positions for name in self.joint_names):
            return
        stamp = get_stamp_seconds(state)
        while self.joint_history and not 0 <= stamp - self.joint_history[0][0] <= MAX_IMAGE_AGE_SECONDS:
            self.joint_history.popleft()
        self.joint_history.append([stamp] + [positions[name] for name in self.joint_names])

    def on_target(self, target: PointStamped) -> None:
        if not self.joint_history:
            self.get_logger().warning(f"Waiting for the joint_states of {self.joint_names}", throttle_duration_sec=5)
            return
        # The head has moved since the exposure. Adding the target's angle to the current angles would overshoot.
        stamps, pans, tilts = np.transpose(self.joint_history)
        exposure_pan = np.interp(get_stamp_seconds(target), stamps, pans, left=pans[-1])
        exposure_tilt = np.interp(get_stamp_seconds(target), stamps, tilts, left=tilts[-1])
        goal = compute_goal_angles(target.point, exposure_pan, exposure_tilt).clip(-self.limits_rad, self.limits_rad)
        current = np.array([pans[-1], tilts[-1]])
        max_error = np.abs(goal - current).max()
        if max_error > DEAD_BAND_RAD:
            duration = max(GAIN * max_error / self.max_speed, MIN_MOVE_SECONDS)
            point = JointTrajectoryPoint(positions=(current + GAIN * (goal - current)).tolist())
            point.time_from_start = Duration(nanoseconds=int(duration * 1e9)).to_msg()
            # A trajectory with no stamp starts immediately.
            self.command_publisher.publish(JointTrajectory(joint_names=self.joint_names, points=[point]))


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(PanTiltGaze())
