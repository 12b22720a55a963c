import sqlite3
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import yaml
from rosbags.rosbag2 import Reader

from face_tracker_ros import Settings
from face_tracker_ros.messages.topics import TOPICS
from face_tracker_ros.sinks import bag as bag_writer
from face_tracker_ros.sinks.bag import BagWriter
from face_tracker_ros.structures.results import Event
from test.support.bags import get_frame_stamp_ns, read_bag
from test.support.posed_faces import create_frame, create_posed_face, create_result

RECORDED_TOPICS = [name for name, topic in TOPICS.items() if topic.is_recorded]
FACE = replace(
    create_posed_face((0.1, 0.2, 0.8), face_id=7, au02=0.125, au12=0.5), gaze_direction=np.array([0.0, 0.0, -1.0])
)


def write_frame(writer, stamp_ns, faces):
    writer.write(create_frame(stamp_ns, frame_id="eye"), create_result(faces))
    writer.write_events(0, [Event("nod", face.id, stamp_ns / 1e9) for face in faces])


@pytest.fixture
def bag(tmp_path):
    with BagWriter(tmp_path / "my bag", Settings()) as writer:
        for index, faces in enumerate([[], [FACE], [FACE], []]):
            write_frame(writer, get_frame_stamp_ns(index), faces)
    return tmp_path / "my bag"


def test_outputs_have_the_image_stamps(bag):
    topics = read_bag(bag)
    assert set(topics) == {name.replace("~", "/face_tracker") for name in RECORDED_TOPICS}
    for (time_ns, pose), index in zip(topics["/face_tracker/head_pose"], [1, 2], strict=True):
        assert time_ns == pose.header.stamp.sec * 10**9 + pose.header.stamp.nanosec == get_frame_stamp_ns(index)
        assert (pose.header.frame_id, pose.pose.position.z) == ("eye", 0.8)
    assert [len(faces.poses) for _, faces in topics["/face_tracker/faces"]] == [0, 1, 1, 0]
    assert [tracking.data for _, tracking in topics["/face_tracker/tracking"]] == [False, True, False]
    assert topics["/face_tracker/action_units"][0][1].data.tolist() == FACE.action_units.tolist()
    assert topics["/tf"][0][1].transforms[0].child_frame_id == "face_f7"


def test_rclpy_deserializes_every_message(bag):
    deserialize = pytest.importorskip("rclpy.serialization").deserialize_message
    messages = {}
    with Reader(bag) as reader:
        for connection, time_ns, data in reader.messages():
            package, _, name = connection.msgtype.split("/")
            if time_ns == get_frame_stamp_ns(1) and find_spec(package):  # tf2_msgs and vision_msgs have no wheel
                message_class = getattr(pytest.importorskip(f"{package}.msg"), name)
                messages[connection.topic.rpartition("/")[2]] = deserialize(data, message_class)
    assert len(messages) >= len(RECORDED_TOPICS) - 2
    assert messages["head_pose"].pose.position.y == 0.2
    assert list(messages["action_units_stamped"].position) == FACE.action_units.tolist()
    assert messages["faces_info"].status[0].values[0].value == "7"
    assert messages["mesh"].points[-1].x in FACE.vertices[:, 0]


def test_metadata_is_compatible_with_humble(bag):
    """Humble has only sqlite3 by default, and parses QoS as a string of numeric enums. Jazzy reads that too."""
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (metadata["version"], metadata["storage_identifier"]) == (8, "sqlite3")
    with closing(sqlite3.connect(bag / metadata["relative_file_paths"][0])) as database:
        stored = dict(database.execute("SELECT name, offered_qos_profiles FROM topics"))
    for topic in (entry["topic_metadata"] for entry in metadata["topics_with_message_count"]):
        (qos,) = yaml.safe_load(topic["offered_qos_profiles"])
        assert (qos["reliability"], qos["durability"]) == (1, 1 if topic["name"].endswith("tracking") else 2)
        assert stored[topic["name"]] == topic["offered_qos_profiles"]


def test_message_order_is_preserved_when_stamps_decrease(tmp_path):
    with BagWriter(tmp_path / "bag", Settings(frame_id="other")) as writer:
        for stamp_ns in (-5, 30, 10, 40):
            write_frame(writer, stamp_ns, [FACE])
    headers = [pose.header for _, pose in read_bag(tmp_path / "bag")["/face_tracker/head_pose"]]
    assert [header.stamp.sec * 10**9 + header.stamp.nanosec for header in headers] == [-5, 30, 10, 40]
    assert headers[0].frame_id == "other"


def test_existing_path_is_not_overwritten(bag):
    before = {file: file.read_bytes() for file in bag.iterdir()}
    for path in (bag, *before):
        with pytest.raises(FileExistsError, match="never overwritten"):
            BagWriter(path, Settings())
    assert {file: file.read_bytes() for file in bag.iterdir()} == before


@pytest.mark.parametrize("name", ["take#1", "why?", "a%20b"])
def test_path_with_uri_syntax_is_rejected(tmp_path, name):
    with pytest.raises(ValueError, match="cannot contain"):
        BagWriter(tmp_path / name, Settings())
    assert not list(tmp_path.iterdir())


def test_keyboard_interrupt_leaves_a_valid_bag(tmp_path):
    with pytest.raises(KeyboardInterrupt), BagWriter(tmp_path / "bag", Settings()) as writer:
        write_frame(writer, 1, [FACE])
        raise KeyboardInterrupt
    assert len(read_bag(tmp_path / "bag")["/face_tracker/head_pose"]) == 1


def test_full_disk_raises_os_error_and_keeps_committed_frames(tmp_path, monkeypatch):
    monkeypatch.setattr(bag_writer, "COMMIT_INTERVAL_FRAMES", 2)
    with pytest.raises(OSError, match="disk is full"), BagWriter(tmp_path / "bag", Settings()) as writer:
        writer._writer.storage.conn.execute("PRAGMA max_page_count = 100")
        for index in range(1000):
            write_frame(writer, index, [FACE])
    assert len(read_bag(tmp_path / "bag" / "bag.db3")["/face_tracker/head_pose"]) == index // 2 * 2 > 0
