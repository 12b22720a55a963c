"""Runs the node in this process, and sends it images over ROS topics."""

import os
import time
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image

from face_tracker_ros.messages.fields import build_header
from face_tracker_ros.messages.output_images import build_image_fields
from face_tracker_ros.ros.message_factory import create_message
from face_tracker_ros.ros.node import FaceTrackerNode
from face_tracker_ros.settings import NODE_NAME
from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.results import FrameResult

TIMEOUT_SECONDS = 60.0


class Player:
    def __init__(self) -> None:
        arguments = ["--ros-args", "--disable-stdout-logs", "--disable-external-lib-logs"]  # the command line logs
        for rule in (f"__ns:=/demo_{os.getpid()}", "/tf:=tf", "/diagnostics:=diagnostics"):
            arguments += ["-r", rule]
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        self._tracker_node = FaceTrackerNode()
        self._node = rclpy.create_node("player")
        self._debug_images: list[Any] = []
        self._node.create_subscription(Image, f"{NODE_NAME}/debug_image", self._debug_images.append, 1)
        self._publisher = self._node.create_publisher(Image, "image_raw", 1)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._tracker_node)
        self._executor.add_node(self._node)
        self._tracker_node.start_automatically()
        self._spin_until(self._publisher.get_subscription_count)
        self._spin_until(lambda: self._tracker_node.count_subscribers("~/debug_image"))

    def publish_and_wait(self, frame: Frame) -> tuple[FrameResult, Any]:
        """The node's result for a BGR frame, and its debug image message."""
        header = build_header(create_message, frame.stamp_ns, frame.frame_id)
        self._publisher.publish(Image(**build_image_fields(header, frame.image)))
        self._spin_until(lambda: self._debug_images)
        pipeline = self._tracker_node.pipeline
        assert pipeline is not None and pipeline.last_output is not None
        return pipeline.last_output.result, self._debug_images.pop()

    def close(self) -> None:
        self._tracker_node.destroy_node()
        self._node.destroy_node()
        rclpy.shutdown()

    def _spin_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise OSError(f"the node did not respond within {TIMEOUT_SECONDS:.0f} s")
            self._executor.spin_once(timeout_sec=0.1)
