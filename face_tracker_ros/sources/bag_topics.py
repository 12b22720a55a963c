"""Deserializes a bag's camera messages, and selects its image topics."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.typesys import Stores, get_typestore

from face_tracker_ros.messages.camera_info import CAMERA_INFO_TYPE, get_camera_info_topic
from face_tracker_ros.messages.image import classify_topic, is_depth_image
from face_tracker_ros.sources.bag_files import Topic
from face_tracker_ros.sources.bag_storage import Bag

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")

log = logging.getLogger("face_tracker_ros")


class Record(NamedTuple):
    topic: Topic
    receive_time_ns: int
    message: Any


def read_records(bag: Bag, topics: list[Topic], errors: Counter[str] | None = None) -> Iterator[Record]:
    """Skips corrupt messages, and counts them in `errors`."""
    typestore = get_typestore(Stores.ROS2_HUMBLE)  # the camera messages are the same in every distribution
    for topic, receive_time_ns, data in bag.read_messages(topics):
        try:
            message = typestore.deserialize_cdr(data, topic.type_name)
        except Exception:  # rosbags raises many types for invalid CDR
            if errors is not None:
                errors[f"a message on {topic.name} is corrupt"] += 1
        else:
            yield Record(topic, receive_time_ns, message)


def find_image_topic(path: Path, bag: Bag, name: str, option: str) -> Topic:
    """`option` is the command-line option that gave `name`."""
    topics = _list_image_topics(path, bag)
    for topic in topics:
        if topic.name.strip("/") == name.strip("/"):
            return topic
    raise ValueError(f"{path} has no images on {name}: choose one of {_join_names(topics)} with {option}")


def select_image_topic(path: Path, bag: Bag) -> Topic:
    """The only image topic, or the only one that has neither depth nor infrared images, or else no depth images."""
    topics = _list_image_topics(path, bag)
    if len(topics) == 1:
        return topics[0]
    candidates = [topic for topic in topics if not _is_depth_topic(bag, topic)]
    candidates = [topic for topic in candidates if classify_topic(topic.name) is None] or candidates
    if len(candidates) != 1:
        raise ValueError(f"{path} has several image topics: choose one of {_join_names(topics)} with --topic")
    log.info("Reading %s, of the bag's %d image topics", candidates[0].name, len(topics))
    return candidates[0]


def find_info_topic(bag: Bag, image_topic: Topic) -> Topic:
    """The sibling of `image_topic`, even if the bag lacks it: any other camera_info may be another camera's."""
    info_topic = Topic(get_camera_info_topic(image_topic.name), CAMERA_INFO_TYPE)
    recorded_topics = [topic for topic in bag.message_counts if topic.type_name == CAMERA_INFO_TYPE]
    if recorded_topics and info_topic not in recorded_topics:
        log.warning("the bag has %s, but not the images' own %s", _join_names(recorded_topics), info_topic.name)
    return info_topic


def _list_image_topics(path: Path, bag: Bag) -> list[Topic]:
    topics = [topic for topic in bag.message_counts if topic.type_name in IMAGE_TYPES]
    if not topics:
        raise ValueError(f"{path} contains no sensor_msgs Image or CompressedImage")
    return topics


def _is_depth_topic(bag: Bag, topic: Topic) -> bool:
    """Beside other image topics, 16UC1 is depth unless the topic's name says infrared."""
    record = next(read_records(bag, [topic]), None)
    if record is None:
        return False
    is_unnamed_depth = getattr(record.message, "encoding", "") == "16UC1" and classify_topic(topic.name) is None
    return is_unnamed_depth or is_depth_image(record.message, topic.name)


def _join_names(topics: list[Topic]) -> str:
    return ", ".join(sorted(topic.name for topic in topics))
