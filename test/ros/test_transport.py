import os
import sys
from pathlib import Path

import pytest

from face_tracker_ros.ros.transport import get_profile_variable, get_transport_environment
from test.support.node_harness import NodeHarness

CONFIG_DIRECTORY = Path(__file__).parents[2] / "config"
PROBE_PROGRAM = """
import rclpy
rclpy.init()
node = rclpy.create_node("idle")
print("created", flush=True)
rclpy.spin(node)
"""


@pytest.mark.parametrize(
    ("distribution", "variable"),
    [("humble", "FASTRTPS"), ("jazzy", "FASTRTPS"), ("kilted", "FASTDDS"), ("lyrical", "FASTDDS")],
)
def test_profile_variable_depends_on_the_distribution(monkeypatch, distribution, variable):
    monkeypatch.setattr(os, "environ", {"ROS_DISTRO": distribution})
    ((name, path),) = get_transport_environment(CONFIG_DIRECTORY).items()
    assert name == f"{variable}_DEFAULT_PROFILES_FILE" and Path(path).is_file()


def test_user_configuration_takes_precedence(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"FASTDDS_DEFAULT_PROFILES_FILE": "robot.xml"})
    assert get_transport_environment(CONFIG_DIRECTORY) == {}
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.chdir(tmp_path)
    (tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert get_transport_environment(CONFIG_DIRECTORY) == {}


def get_udp_addresses(process_id):
    """The local address of each of the process's UDP sockets, as /proc gives it."""
    links = {os.readlink(path) for path in Path(f"/proc/{process_id}/fd").iterdir()}
    rows = [line.split() for line in Path(f"/proc/{process_id}/net/udp").read_text().splitlines()[1:]]
    return sorted(row[1].partition(":")[0] for row in rows if f"socket:[{row[9]}]" in links)


def test_profile_adds_no_socket_in_localhost_only_mode(ros_context):
    command = [sys.executable, "-c", PROBE_PROGRAM]
    addresses = []
    for environment in ({}, {get_profile_variable(): ""}):
        with NodeHarness() as harness:
            harness.spawn_process(command=command, environment=environment)
            harness.wait_for_log("created")
            addresses.append(get_udp_addresses(harness.process.pid))
    assert addresses[0] and addresses[0] == addresses[1]
