"""Creates rclpy messages by type name."""

from functools import cache
from importlib import import_module
from typing import Any


@cache
def get_message_class(type_name: str) -> Any:
    """Raises ModuleNotFoundError if the type's package is not installed."""
    package, _, name = type_name.split("/")
    return getattr(import_module(f"{package}.msg"), name)


def create_message(type_name: str, /, **fields: Any) -> Any:
    if type_name == "diagnostic_msgs/msg/DiagnosticStatus":
        fields["level"] = bytes([fields["level"]])  # rclpy's representation of a `byte`
    return get_message_class(type_name)(**fields)
