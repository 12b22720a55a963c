"""Drives the node over real ROS topics and services. The node's tests and benchmarks share it."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import rclpy
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.signals import SignalHandlerOptions

from face_tracker_ros.demo.isolation import isolate_ros_traffic
from face_tracker_ros.messages.topics import TOPICS
from face_tracker_ros.ros import READY_LOG_PREFIX
from face_tracker_ros.ros.event_loop import spin_node
from face_tracker_ros.ros.log_handler import RosLogHandler
from face_tracker_ros.ros.message_factory import get_message_class
from face_tracker_ros.ros.node import FaceTrackerNode
from face_tracker_ros.ros.publishers import create_qos_profile
from face_tracker_ros.ros.transport import get_transport_environment
from face_tracker_ros.settings import NODE_NAME

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
NODE_COMMAND = (sys.executable, "-m", "face_tracker_ros.ros.main")
LATCHED_QOS = create_qos_profile(TOPICS["~/tracking"])
TIMEOUT_SECONDS = 120  # allows a cold compilation on a loaded machine
RETRY_PERIOD_SECONDS = 0.1

_harness_indices = count()


class ResourceUsage(NamedTuple):
    cpu_seconds: float  # of all threads
    resident_mb: float
    thread_count: int


def init_ros(use_launch_profile=True):
    """`use_launch_profile` gives this process and its children the Fast DDS profile that the launch files apply."""
    isolate_ros_traffic()
    if use_launch_profile:
        os.environ.update(get_transport_environment(REPOSITORY_ROOT / "config"))
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)


def format_parameter_arguments(parameters):
    return [argument for name, value in parameters.items() for argument in ("-p", f"{name}:={value}")]


class NodeHarness:
    """A context manager with its own namespace, which also holds the node's absolute topics.

    `start_thread` runs the node and its main loop in this process, which saves the seconds that `start_process` takes.
    """

    def __init__(self):
        self.namespace = f"/test_{os.getpid()}_{next(_harness_indices)}"
        self.node = rclpy.create_node("probe", namespace=self.namespace, start_parameter_services=False)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.process = None
        self.tracker_node = None  # with `start_thread`
        self._thread = None
        self._stop_event = threading.Event()
        self._directory = tempfile.TemporaryDirectory()
        self._log_path = Path(self._directory.name, "log")
        self._log_path.touch()
        ros_logger = SimpleNamespace(info=self._append_log, warning=self._append_log, error=self._append_log)
        self._log_handler = RosLogHandler(ros_logger)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            if self._thread:
                self._stop_thread()
            if self.process and self.process.poll() is None:
                self.stop_process()
        finally:
            if self.process:
                self.process.kill()
            self._log_handler.detach()
            self.executor.shutdown()
            self.node.destroy_node()
            self._directory.cleanup()

    def start_thread(self, *ros_arguments, **parameters):
        self._log_handler.attach()
        arguments = self._get_ros_arguments([*ros_arguments, *format_parameter_arguments(parameters)])
        self.tracker_node = FaceTrackerNode(cli_args=arguments)
        self.tracker_node.start_automatically()
        self._thread = threading.Thread(target=spin_node, args=(self.tracker_node, self._stop_event.is_set))
        self._thread.start()

    def start_process(self, *ros_arguments, **parameters):
        self.spawn_process(*ros_arguments, *format_parameter_arguments(parameters))
        self.wait_for_log(READY_LOG_PREFIX)

    def spawn_process(self, *ros_arguments, command=NODE_COMMAND, environment=None):
        """Does not wait for the node."""
        with self._log_path.open("a") as log_file:
            self.process = subprocess.Popen(
                [*command, *self._get_ros_arguments(ros_arguments)],
                stdout=log_file,
                stderr=log_file,
                cwd=REPOSITORY_ROOT,
                env={**os.environ, "ROS_LOG_DIR": self._directory.name, **(environment or {})},
            )

    def stop_process(self, signal_number=signal.SIGINT):
        """Returns the exit status."""
        self.process.send_signal(signal_number)
        return self.process.wait(TIMEOUT_SECONDS)

    @property
    def log(self):
        return self._log_path.read_text()

    def wait_until(self, condition, retry_action=lambda: None):
        """Spins until `condition` returns a true value, and returns that. Calls `retry_action` periodically."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        next_retry_time = 0.0
        while not (value := condition()):
            now = time.monotonic()
            if now > deadline or self._has_node_exited():
                raise TimeoutError(f"the condition was not met. The node's log:\n{self.log}")
            if now > next_retry_time:
                next_retry_time = now + RETRY_PERIOD_SECONDS
                retry_action()
            else:
                self.executor.spin_once(timeout_sec=RETRY_PERIOD_SECONDS / 2)
        return value

    def wait_for_log(self, text, retry_action=lambda: None):
        self.wait_until(lambda: text in self.log, retry_action)

    def wait_for_matching(self, *publishers):
        """Waits until the node subscribes to `publishers`, and has discovered every subscription so far.

        Subscriptions are announced in order, so it has once a new one receives the latched ~/tracking.
        """
        received = []
        message_class = get_message_class(TOPICS["~/tracking"].type_name)
        subscription = self.node.create_subscription(
            message_class, f"{NODE_NAME}/tracking", received.append, LATCHED_QOS
        )
        self.wait_until(lambda: received and all(publisher.get_subscription_count() for publisher in publishers))
        self.node.destroy_subscription(subscription)

    def record_topic(self, topic, type_name=None, qos=1000):
        """Returns the list that receives the topic's messages. "~" stands for the node under test."""
        received = []
        message_class = get_message_class(type_name or TOPICS[topic].type_name)
        name = "tf" if topic == "/tf" else topic.replace("~", NODE_NAME)
        self.node.create_subscription(message_class, name, received.append, qos)
        return received

    def record_diagnostics(self):
        return self.record_topic("diagnostics", "diagnostic_msgs/msg/DiagnosticArray")

    def call_service(self, service_class, name, **fields):
        client = self.node.create_client(service_class, f"{NODE_NAME}/{name}")
        self.wait_until(client.service_is_ready)
        if self.process:
            self.wait_for_matching()  # otherwise the reply may be sent before the node has discovered the client
        future = client.call_async(service_class.Request(**fields))
        self.wait_until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def get_parameter(self, name):
        return parameter_value_to_python(self.call_service(GetParameters, "get_parameters", names=[name]).values[0])

    def set_parameter(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call_service(SetParameters, "set_parameters", parameters=parameters).results[0]

    def get_subscriptions(self, topic):
        return self.node.get_subscriptions_info_by_topic(f"{self.namespace}/{topic}")

    def measure_usage(self):
        """Of the node's process."""
        cpu_clock_id = (~self.process.pid << 3) | 2  # what clock_getcpuclockid returns on Linux
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        resident_mb = int(fields[21]) * os.sysconf("SC_PAGESIZE") / 1e6
        return ResourceUsage(time.clock_gettime(cpu_clock_id), resident_mb, int(fields[17]))

    def _get_ros_arguments(self, extra_arguments):
        rules = (f"__ns:={self.namespace}", "/tf:=tf", "/diagnostics:=diagnostics", "/clock:=clock")
        return ["--ros-args", *(argument for rule in rules for argument in ("-r", rule)), *extra_arguments]

    def _has_node_exited(self):
        return (self.process and self.process.poll() is not None) or (self._thread and not self._thread.is_alive())

    def _append_log(self, line):
        with self._log_path.open("a") as log_file:
            print(line, file=log_file)

    def _stop_thread(self):
        self._stop_event.set()
        if executor := self.tracker_node.executor:
            executor.wake()
        self._thread.join()
        self.tracker_node.destroy_node()
