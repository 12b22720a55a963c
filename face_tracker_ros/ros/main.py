"""The `face_tracker_node` executable. Its slow imports are deferred, so that it responds to Ctrl-C from the start."""

import os
import re
import sys
from typing import NoReturn

from face_tracker_ros.runtime.signals import set_stop_signal_handler
from face_tracker_ros.runtime.startup import load_kernels, suspend_gc

THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
CAMERA_INFO_RULE = re.compile(r"(\w+:)?camera_info:=")


def main() -> NoReturn:
    set_stop_signal_handler(lambda *_: os._exit(0))
    # BLAS and OpenCV thread pools busy-wait between frames, which costs more than they save on such small arrays.
    for name in THREAD_COUNT_VARIABLES:
        os.environ.setdefault(name, "1")
    try:
        _run_node(sys.argv)
    except (OSError, ValueError) as error:
        print(f"face_tracker_node: {error}", file=sys.stderr)
        os._exit(1)
    except ModuleNotFoundError as error:
        print(f"face_tracker_node: {error}: source your ROS 2 setup.bash, or see docs/install.md", file=sys.stderr)
        os._exit(1)


def _run_node(arguments: list[str]) -> NoReturn:
    with suspend_gc():
        import rclpy
        from rclpy.exceptions import ParameterException
        from rclpy.signals import SignalHandlerOptions

        from face_tracker_ros.ros.event_loop import spin_node
        from face_tracker_ros.ros.node import FaceTrackerNode
        from face_tracker_ros.tracker import warm_up

    # While rclpy runs, a signal is only recorded. The loop checks for it between callbacks.
    stop_signals: list[int] = []

    def record_signal(signal_number: int, _: object) -> None:
        stop_signals.append(signal_number)

    set_stop_signal_handler(record_signal)
    try:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        node = FaceTrackerNode(has_info_remapping=any(map(CAMERA_INFO_RULE.match, arguments)))
    except (RuntimeError, ParameterException) as error:  # invalid arguments, or a parameter file that ROS rejects
        raise ValueError(" ".join(str(error).split())) from None

    def shut_down(*_: object) -> NoReturn:
        set_stop_signal_handler(record_signal)
        node.destroy_node()
        rclpy.shutdown()
        os._exit(0)  # skips the interpreter's teardown, during which a second Ctrl-C would change the exit status

    # An exception cannot propagate safely through numba's compiler, so the handler itself exits.
    set_stop_signal_handler(shut_down)
    if not stop_signals:
        load_kernels(warm_up)
    set_stop_signal_handler(record_signal)
    if not stop_signals:
        node.start_automatically()
        spin_node(node, is_stop_requested=lambda: bool(stop_signals))
    shut_down()


if __name__ == "__main__":
    main()
