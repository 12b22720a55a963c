"""Plays a rosbag into the tracker once it is ready, over reliable and deep queues, so that no frame is lost."""

from pathlib import Path, PurePosixPath

import yaml
from launch.actions import ExecuteProcess, RegisterEventHandler
from launch.event_handlers import OnProcessIO
from launch.logging import launch_config

from face_tracker_ros.ros import READY_LOG_PREFIX
from face_tracker_ros.ros import launch_helpers as helpers

PLAYBACK_DELAY_SECONDS = 2  # for the node to discover the player's publishers and adopt their quality of service
MAX_ACKNOWLEDGMENT_WAIT_MS = 5000


def write_qos_overrides(arguments):
    """The player otherwise reuses the recorded quality of service, which is best-effort for many cameras."""
    image_topic = arguments["image_topic"].removesuffix("/compressed")
    topics = [image_topic, f"{image_topic}/compressed", arguments["depth_topic"] or "depth_image"]
    profile = {
        "reliability": "reliable",
        "durability": "volatile",
        "history": "keep_last",
        "depth": int(arguments["queue_size"]),
    }
    overrides = {str(PurePosixPath("/", arguments["namespace"], topic)): dict(profile) for topic in topics}
    path = Path(launch_config.log_dir, "face_tracker_qos_overrides.yaml")
    path.write_text(yaml.safe_dump(overrides))
    return str(path)


def create_player(arguments):
    helpers.check_package_installed("ros2bag")
    command = ["ros2", "bag", "play", helpers.resolve_existing_path(arguments["bag"])]
    command += ["--rate", arguments["rate"]]
    command += ["--delay", str(PLAYBACK_DELAY_SECONDS)]
    command += ["--wait-for-all-acked", str(MAX_ACKNOWLEDGMENT_WAIT_MS)]
    command += ["--qos-profile-overrides-path", write_qos_overrides(arguments)]
    command += ["--disable-keyboard-controls"]
    if helpers.parse_flag(arguments["loop"]):
        command += ["--loop"]
    if helpers.parse_flag(arguments["use_sim_time"]):
        command += ["--clock"]
    return ExecuteProcess(cmd=command, additional_env=helpers.get_process_environment(), output="screen")


def create_actions(arguments):
    tracker = helpers.create_topic_tracker_node(arguments, queue_size=int(arguments["queue_size"]))
    unstarted_players = [create_player(arguments)]  # the node logs the prefix at every activation

    def start_player_when_ready(output):
        return unstarted_players.pop() if unstarted_players and READY_LOG_PREFIX.encode() in output.text else None

    handler = OnProcessIO(target_action=tracker, on_stdout=start_player_when_ready, on_stderr=start_player_when_ready)
    return [RegisterEventHandler(handler), tracker]


def generate_launch_description():
    declarations = [
        helpers.declare_argument("bag", None, "The bag's directory or file."),
        helpers.declare_argument("rate", "1.0", "The playback speed, relative to the recording."),
        helpers.declare_flag("loop", "false", "Restart at the end."),
        helpers.declare_argument("queue_size", "300", "Images that may wait for the tracker."),
        *helpers.declare_topic_arguments(),
    ]
    return helpers.create_launch_description(declarations, create_actions, use_sim_time="true")
