"""Exposes the settings as ROS parameters."""

from collections.abc import Callable
from dataclasses import Field, replace
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter

from face_tracker_ros.ros.hri_publishers import check_hri_installed
from face_tracker_ros.ros.log_handler import logger
from face_tracker_ros.ros.rclpy_internals import get_parameter_overrides
from face_tracker_ros.settings import (
    DEFINITIONS,
    Settings,
    check_setting_name,
    describe_allowed_values,
    resembles_setting_name,
)


class SettingsParameters:
    """Declares a parameter for each setting, or raises ValueError. `on_change` receives each accepted change."""

    def __init__(self, node: Node, on_change: Callable[[Settings], None]) -> None:
        self._node = node
        self._on_change = on_change
        settings = _read_initial_settings(node)
        for name, definition in DEFINITIONS.items():
            node.declare_parameter(name, getattr(settings, name), _create_descriptor(definition), ignore_override=True)
        # Humble has no post-set callback. This one-shot timer fires once rclpy has stored the validated values.
        self._change_timer = node.create_timer(0.0, self._apply_change, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._change_timer.cancel()
        node.add_on_set_parameters_callback(self._validate_change)

    def get_settings(self) -> Settings:
        return Settings(**{name: self._node.get_parameter(name).value for name in DEFINITIONS})

    def _validate_change(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {parameter.name: parameter.value for parameter in parameters if parameter.name in DEFINITIONS}
        try:
            if replace(self.get_settings(), **changes).ros4hri:
                check_hri_installed()
        except ValueError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._change_timer.reset()
        return SetParametersResult(successful=True)

    def _apply_change(self) -> None:
        self._change_timer.cancel()
        self._on_change(self.get_settings())


def _read_initial_settings(node: Node) -> Settings:
    values: dict[str, Any] = {}
    for name, value in get_parameter_overrides(node).items():
        if name in DEFINITIONS:
            values[name] = value
        elif not node.has_parameter(name):
            _report_unknown_name(name)
    settings = Settings(**values)
    if settings.ros4hri:
        try:
            check_hri_installed()
        except ValueError as error:
            logger.error("%s. Until then ros4hri is false", error)
            return replace(settings, ros4hri=False)
    return settings


def _report_unknown_name(name: str) -> None:
    """A file's `/**` section applies to every node, so a name that resembles no setting may be another node's."""
    try:
        check_setting_name(name)
    except ValueError as error:
        if resembles_setting_name(name):
            raise
        logger.warning("Ignored: %s", error)


def _create_descriptor(definition: Field) -> ParameterDescriptor:
    is_float = isinstance(definition.default, float)
    # `fov: 60` is an integer to ROS, which a statically typed double would reject.
    descriptor = ParameterDescriptor(description=definition.metadata["description"], dynamic_typing=is_float)
    if definition.metadata["limits"]:
        minimum, maximum = definition.metadata["limits"]
        if is_float:
            descriptor.floating_point_range = [FloatingPointRange(from_value=float(minimum), to_value=float(maximum))]
        else:
            descriptor.integer_range = [IntegerRange(from_value=minimum, to_value=maximum, step=1)]
    elif definition.metadata["choices"]:
        descriptor.additional_constraints = describe_allowed_values(definition)
    return descriptor
