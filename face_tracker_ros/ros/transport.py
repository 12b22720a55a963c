"""Selects the Fast DDS profile for large images."""

import os
from pathlib import Path

PROFILE_FILE_NAME = "fastdds_large_images.xml"
USER_CONFIGURATION_VARIABLES = (
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
)
USER_CONFIGURATION_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")  # in the working directory


def get_profile_variable() -> str:
    """Fast DDS 3 renamed it, which ROS ships from Kilted on. With no ROS_DISTRO, rclpy is from Jazzy's wheels."""
    is_fast_dds_3 = (os.environ.get("ROS_DISTRO") or "jazzy") >= "kilted"  # distributions are named alphabetically
    return "FASTDDS_DEFAULT_PROFILES_FILE" if is_fast_dds_3 else "FASTRTPS_DEFAULT_PROFILES_FILE"


def get_transport_environment(config_directory: Path) -> dict[str, str]:
    """The variables to add to a process's environment: none if the user has a Fast DDS configuration."""
    has_variable = any(os.environ.get(name) for name in USER_CONFIGURATION_VARIABLES)
    if has_variable or any(Path(name).exists() for name in USER_CONFIGURATION_FILES):
        return {}
    return {get_profile_variable(): str(config_directory / PROFILE_FILE_NAME)}
