"""Keeps the ROS traffic of the demo, the tests and the benchmarks away from any robot."""

import os

PRIVATE_DOMAIN_IDS = range(215, 232)  # clear of Linux's ephemeral ports, and of the low ids that users choose
PEER_VARIABLES = (  # each may name other hosts
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)


def isolate_ros_traffic() -> None:
    """Restricts this process and its children to localhost and to a private domain. Call before rclpy.init."""
    domain_ids = [value for value in map(str, PRIVATE_DOMAIN_IDS) if value != os.environ.get("ROS_DOMAIN_ID")]
    os.environ["ROS_DOMAIN_ID"] = domain_ids[os.getpid() % len(domain_ids)]
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    for name in PEER_VARIABLES:
        os.environ.pop(name, None)
