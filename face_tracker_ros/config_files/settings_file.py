"""Reads Settings from a flat YAML file or from a ROS parameters file."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from face_tracker_ros.config_files.text_file import parse_text_file
from face_tracker_ros.settings import DEFINITIONS, NODE_NAME, Settings, check_setting_name, resembles_setting_name

BUILTIN_PARAMETERS = ("use_sim_time", "qos_overrides", "start_type_description_service")  # of every ROS node
ROS_BOOLEANS = dict.fromkeys(("true", "yes", "y", "on"), True) | dict.fromkeys(("false", "no", "n", "off"), False)

Leaf = tuple[tuple[str, ...], yaml.Node]  # a value, and the path of keys to it
Section = list[tuple[str, yaml.Node]]  # one node's parameters, with dotted names
log = logging.getLogger("face_tracker_ros")


def read_settings(path: str | Path) -> Settings:
    """Settings that the file omits keep their defaults."""
    return parse_text_file(path, _parse_settings)


def _parse_settings(text: str) -> Settings:
    # Composed, not loaded, so that each value gets its setting's type: YAML 1.1 reads 1e-2 as a string and 060 as 48.
    documents = yaml.compose_all(text, yaml.BaseLoader)
    leaves = [leaf for document in documents for leaf in _iter_leaves(document, (), set())]
    return _merge_sections(_group_by_node(leaves))


def _iter_leaves(node: yaml.Node, keys: tuple[str, ...], visited_ids: set[int]) -> Iterator[Leaf]:
    if not isinstance(node, yaml.MappingNode):
        if keys:
            yield keys, node
        elif node.value:
            raise ValueError(f"{_format_location(node)}: expected `name: value`, with a space after the colon")
        return
    if id(node) in visited_ids:
        raise ValueError(f"{_format_location(node)}: ROS does not allow YAML aliases")
    visited_ids.add(id(node))
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"{_format_location(key)}: expected a name before the colon")
        yield from _iter_leaves(value, (*keys, key.value), visited_ids)


def _group_by_node(leaves: list[Leaf]) -> dict[str, Section]:
    """Parameters by the full name of their ROS node. Those of a flat file belong to the tracker."""
    sections: dict[str, Section] = {}
    for keys, value in leaves:
        if "ros__parameters" in keys:
            index = keys.index("ros__parameters")
            node_name = "/".join(key.strip("/") for key in keys[:index]) or NODE_NAME
            parameter_name = ".".join(keys[index + 1 :])
        elif len(keys) == 1 or keys[0] in BUILTIN_PARAMETERS:
            node_name = NODE_NAME
            parameter_name = ".".join(keys)
        else:
            location = _format_location(value)
            raise ValueError(f"{location}: {keys[-1]!r} must be unindented, or under a node's `ros__parameters`")
        section = sections.setdefault(node_name, [])
        if (parameter_name or value.value) and parameter_name.split(".")[0] not in BUILTIN_PARAMETERS:
            section.append((parameter_name, value))
    return sections


def _merge_sections(sections: dict[str, Section]) -> Settings:
    """The tracker's own section overrides the wildcard sections."""
    wildcards = [name for name in sections if name.endswith("*")]
    node_names = [name for name in sections if name not in wildcards]
    tracker_names = [name for name in node_names if name.split("/")[-1] == NODE_NAME]
    tracker_names = tracker_names or [name for name in node_names if _is_renamed_tracker(sections[name])]
    if node_names and not tracker_names and not wildcards:
        raise ValueError(f"there are parameters for {', '.join(map(repr, node_names))}, but none for {NODE_NAME}")
    shared_values: dict[str, Any] = {}
    for name in wildcards:
        shared_values |= _parse_section(_drop_foreign_parameters(sections[name]))
    candidates = {Settings(**shared_values | _parse_section(sections[name])) for name in tracker_names}
    if len(candidates) > 1:
        names = " and ".join(map(repr, tracker_names))
        raise ValueError(f"{names} have different settings: give a file with only one of them")
    return candidates.pop() if candidates else Settings(**shared_values)


def _is_renamed_tracker(section: Section) -> bool:
    return sum(name in DEFINITIONS for name, _ in section) > len(section) / 2


def _drop_foreign_parameters(section: Section) -> Section:
    """A wildcard section applies to every node, so it may have a driver's parameters."""
    foreign_names = [name for name, _ in section if not resembles_setting_name(name)]
    if foreign_names:
        log.warning("ignoring parameters that are not settings of the tracker: %s", ", ".join(foreign_names))
    return [(name, node) for name, node in section if name not in foreign_names]


def _parse_section(section: Section) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, node in section:
        try:
            check_setting_name(name)
            if not isinstance(node, yaml.ScalarNode):
                raise ValueError(f"{name} takes one value, not a list")
            value = _parse_scalar(node.value, type(DEFINITIONS[name].default))
            Settings(**{name: value})  # validated here, where the line is known
            if values.setdefault(name, value) != value:
                raise ValueError(f"{name} is set twice, to {values[name]!r} and to {value!r}")
        except ValueError as error:
            raise ValueError(f"{_format_location(node)}: {error}") from None
    return values


def _parse_scalar(text: str, value_type: type) -> Any:
    """Returns `text` unchanged if it is not of `value_type`, so that Settings rejects it."""
    if value_type is bool:
        return ROS_BOOLEANS.get(text.lower(), text)
    if value_type is not str:
        with suppress(ValueError):
            return int(text) if text.isdecimal() else float(text)
    return text


def _format_location(node: yaml.Node) -> str:
    return f"line {node.start_mark.line + 1}"
