"""Builders of the small messages that the output topics nest.

They take a MessageFactory, so that the node (rclpy) and the bag writer (rosbags) produce identical messages. Every
field is given explicitly, numeric sequences are `array.array`, and numbers are Python's own types: rclpy silently
corrupts a numpy float32, or an int in a float field.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from face_tracker_ros.settings import Settings
from face_tracker_ros.structures.results import FrameResult

MessageFactory = Callable[..., Any]  # (type_name, **fields) -> message
Fields = dict[str, Any]

ORIGIN = (0, 0, 0)
IDENTITY_QUATERNION = (0, 0, 0, 1)


class DiagnosticLevel(IntEnum):
    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True, eq=False)
class FrameOutput:
    """The input of every topic's builder."""

    header: Any  # the image's stamp, and the optical frame of the poses
    result: FrameResult
    settings: Settings
    draw_debug_image: Callable[[], np.ndarray] | None = None  # BGR

    @cached_property
    def debug_image(self) -> np.ndarray | None:
        return self.draw_debug_image() if self.draw_debug_image else None


def build_header(create_message: MessageFactory, stamp_ns: int, frame_id: str) -> Any:
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    stamp = create_message("builtin_interfaces/msg/Time", sec=seconds, nanosec=nanoseconds)
    return create_message("std_msgs/msg/Header", stamp=stamp, frame_id=frame_id)


def build_point(create_message: MessageFactory, coordinates: Iterable[float]) -> Any:
    x, y, z = map(float, coordinates)
    return create_message("geometry_msgs/msg/Point", x=x, y=y, z=z)


def build_vector(create_message: MessageFactory, components: Iterable[float]) -> Any:
    x, y, z = map(float, components)
    return create_message("geometry_msgs/msg/Vector3", x=x, y=y, z=z)


def build_quaternion(create_message: MessageFactory, components: Iterable[float]) -> Any:
    x, y, z, w = map(float, components)
    return create_message("geometry_msgs/msg/Quaternion", x=x, y=y, z=z, w=w)


def build_pose(create_message: MessageFactory, position: Iterable[float], orientation: Iterable[float]) -> Any:
    return create_message(
        "geometry_msgs/msg/Pose",
        position=build_point(create_message, position),
        orientation=build_quaternion(create_message, orientation),
    )


def build_status(
    create_message: MessageFactory,
    name: str,
    message: str,
    values: Mapping[str, str],
    level: DiagnosticLevel = DiagnosticLevel.OK,
    hardware_id: str = "",
) -> Any:
    return create_message(
        "diagnostic_msgs/msg/DiagnosticStatus",
        level=int(level),
        name=name,
        message=message,
        hardware_id=hardware_id,
        values=[create_message("diagnostic_msgs/msg/KeyValue", key=key, value=value) for key, value in values.items()],
    )
