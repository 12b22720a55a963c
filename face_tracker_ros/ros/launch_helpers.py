"""Shared parts of the files in launch/. Argument values are passed on as text, never through a shell or YAML."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ament_index_python.packages import PackageNotFoundError, get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from face_tracker_ros.ros.transport import get_transport_environment
from face_tracker_ros.settings import NODE_NAME
from launch import LaunchDescription

Arguments = Mapping[str, str]  # the launch arguments' values, by name
Remappings = Sequence[tuple[str, str]]

PACKAGE_NAME = "face_tracker_ros"
DEFAULT_OPTICAL_FRAME = "camera_optical_frame"
BOOLEAN_CHOICES = ["true", "false", "True", "False"]


def create_launch_description(
    declarations: list[DeclareLaunchArgument],
    create_actions: Callable[[Arguments], list[Any]],
    use_sim_time: str = "false",
    get_image_frame: Callable[[Arguments], str] = lambda _: DEFAULT_OPTICAL_FRAME,
) -> LaunchDescription:
    """Adds the common arguments to `declarations`, and RViz to the actions if it is requested."""
    common_declarations = [
        declare_argument("namespace", "", "Namespace of the nodes and their topics."),
        declare_argument("params_file", get_config_path("face_tracker.yaml"), "The tracker's parameters."),
        declare_flag("use_sim_time", use_sim_time, "Take the time from /clock."),
        declare_flag("rviz", "false", "Show the faces and the debug image in RViz."),
    ]

    def create_all_actions(context: Any) -> list[Any]:
        arguments = context.launch_configurations
        actions = create_actions(arguments)
        if parse_flag(arguments["rviz"]):
            actions.append(_create_rviz_node(arguments, arguments["frame_id"] or get_image_frame(arguments)))
        return actions

    return LaunchDescription([*declarations, *common_declarations, OpaqueFunction(function=create_all_actions)])


def declare_argument(name: str, default: str | None, description: str) -> DeclareLaunchArgument:
    return DeclareLaunchArgument(name, default_value=default, description=description)


def declare_flag(name: str, default: str, description: str) -> DeclareLaunchArgument:
    return DeclareLaunchArgument(name, default_value=default, description=description, choices=BOOLEAN_CHOICES)


def declare_topic_arguments() -> list[DeclareLaunchArgument]:
    """For images that another process publishes."""
    return [
        declare_argument("image_topic", "image_raw", "The images; a name that ends in /compressed selects that type."),
        declare_argument("camera_info_topic", "", "The calibration, if it is not beside the images."),
        declare_argument("depth_topic", "", "Depth images that are registered to the images."),
        declare_argument("frame_id", "", "The camera's optical frame, if the images name another."),
    ]


def declare_v4l_arguments(driver_package: str) -> list[DeclareLaunchArgument]:
    return [
        declare_argument("device", "/dev/video0", "The camera's device, a link to it, or its number."),
        declare_argument("frame_id", DEFAULT_OPTICAL_FRAME, "The camera's optical frame: x right, y down, z forward."),
        declare_argument("camera_info_url", "", "The calibration's path or URL. Empty: look in ~/.ros/camera_info."),
        declare_driver_params_file(driver_package),
    ]


def declare_driver_params_file(driver_package: str) -> DeclareLaunchArgument:
    return declare_argument("driver_params_file", get_config_path(f"{driver_package}.yaml"), "The driver's parameters.")


def create_tracker_node(arguments: Arguments, remappings: Remappings = (), **parameters: Any) -> Node:
    params_file = arguments["params_file"]
    return create_node(arguments, PACKAGE_NAME, "face_tracker_node", NODE_NAME, params_file, parameters, remappings)


def create_topic_tracker_node(arguments: Arguments, **parameters: Any) -> Node:
    """For the arguments of `declare_topic_arguments`."""
    image_topic = arguments["image_topic"].removesuffix("/compressed")
    if image_topic != arguments["image_topic"]:
        parameters["image_transport"] = "compressed"
    if arguments["frame_id"]:
        parameters["frame_id"] = arguments["frame_id"]
    topics = {
        "image_raw": image_topic,
        "camera_info": arguments["camera_info_topic"],
        "depth_image": arguments["depth_topic"],
    }
    return create_tracker_node(arguments, [(name, topic) for name, topic in topics.items() if topic], **parameters)


def create_v4l_driver_node(arguments: Arguments, package: str, executable: str, frame_parameter: str) -> Node:
    """For the arguments of `declare_v4l_arguments`."""
    device = arguments["device"]
    parameters = {
        # usb_cam 0.8.1 cannot open a relative link, as those in /dev/v4l/by-id are.
        "video_device": f"/dev/video{device}" if device.isdecimal() else os.path.realpath(device),
        frame_parameter: arguments["frame_id"],
    }
    if url := arguments["camera_info_url"]:
        parameters["camera_info_url"] = url if "://" in url else f"file://{resolve_existing_path(url)}"
    return create_node(arguments, package, executable, package, arguments["driver_params_file"], parameters)


def create_node(
    arguments: Arguments,
    package: str,
    executable: str,
    name: str,
    params_file: str,
    parameters: Mapping[str, Any],
    remappings: Remappings = (),
) -> Node:
    """`parameters` override those in `params_file`."""
    check_package_installed(package)
    parameters = {"use_sim_time": parse_flag(arguments["use_sim_time"]), **parameters}
    typed_parameters = {key: ParameterValue(value, value_type=type(value)) for key, value in parameters.items()}
    return Node(
        package=package,
        executable=executable,
        name=name,
        namespace=arguments["namespace"],
        parameters=[resolve_existing_path(params_file), typed_parameters],
        remappings=remappings,
        additional_env=get_process_environment(),
        output="screen",
    )


def get_process_environment() -> dict[str, str]:
    """The additional variables for each process that publishes images."""
    return get_transport_environment(Path(get_config_path("")))


def get_config_path(file_name: str) -> str:
    return str(Path(get_package_share_directory(PACKAGE_NAME), "config", file_name))


def check_package_installed(package: str) -> None:
    try:
        get_package_share_directory(package)
    except PackageNotFoundError:
        apt_name = package.replace("_", "-")
        raise RuntimeError(f"{package} is not installed: sudo apt install ros-$ROS_DISTRO-{apt_name}") from None


def resolve_existing_path(text: str) -> str:
    """Raises for a missing path, where launch_ros would only warn and then run on the defaults."""
    path = Path(text).expanduser().absolute()  # the shell does not expand the ~ in name:=~/file
    if not path.exists():
        raise RuntimeError(f"{path} does not exist")
    return str(path)


def parse_flag(text: str) -> bool:
    return text.lower() == "true"


def _create_rviz_node(arguments: Arguments, fixed_frame: str) -> Node:
    check_package_installed("rviz2")
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=arguments["namespace"],
        arguments=["-d", get_config_path("face_tracker.rviz"), "-f", fixed_frame],
        parameters=[{"use_sim_time": parse_flag(arguments["use_sim_time"])}],
        output="screen",
    )
