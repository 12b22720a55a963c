"""The node's main loop.

For each message, rclpy's executor collects all services, timers and subscriptions again, in Python. For an image and
its camera_info that costs more than tracking. While images stream they are therefore polled directly, and the executor
runs only when a timer or a service needs it.
"""

from collections.abc import Callable

from rclpy.executors import SingleThreadedExecutor

from face_tracker_ros.ros.node import FaceTrackerNode
from face_tracker_ros.ros.rclpy_internals import has_service_request, run_ready_callbacks

MAX_SERVICE_DELAY_SECONDS = 0.1
MAX_IDLE_WAIT_SECONDS = 0.5  # Python handles a stop signal only after the wait returns


def spin_node(node: FaceTrackerNode, is_stop_requested: Callable[[], bool]) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not is_stop_requested():
        camera_input = node.pipeline.camera_input if node.pipeline else None
        if camera_input is None or not camera_input.is_streaming:
            executor.spin_once(timeout_sec=MAX_IDLE_WAIT_SECONDS)
        elif any(timer.is_ready() for timer in node.timers) or has_service_request(node):
            run_ready_callbacks(executor)
        else:
            camera_input.poll_messages(MAX_SERVICE_DELAY_SECONDS)
