"""Records bags as a camera and `ros2 bag record` would."""

from array import array
from types import SimpleNamespace

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, Reader, StoragePlugin, Writer

from face_tracker_ros.sinks.typestore import get_output_typestore

TYPESTORE = get_output_typestore()
START_NS = 1_700_000_000_123_456_789
FIRST_RECEIVE_TIME_NS = START_NS + 10**9
FIELD_TYPES = {
    "header": "std_msgs/msg/Header",
    "stamp": "builtin_interfaces/msg/Time",
    "roi": "sensor_msgs/msg/RegionOfInterest",
}


def get_frame_stamp_ns(index):
    return START_NS + index * 33_333_333


def convert_to_rosbags(message, type_name):
    def convert(name, value):
        if isinstance(value, SimpleNamespace):
            return convert_to_rosbags(value, FIELD_TYPES[name])
        return np.asarray(value) if isinstance(value, array) else value

    return TYPESTORE.types[type_name](**{name: convert(name, value) for name, value in vars(message).items()})


def record_bag(path, messages, storage="mcap", compression="none", version=9, receive_interval_ns=1):
    """`messages` are pairs of a topic and a message from images.py, or bytes for a corrupt message."""
    writer = Writer(path, version=version, storage_plugin=StoragePlugin[storage.upper()])
    writer.set_compression(CompressionMode[compression.upper()], CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for index, (topic, message) in enumerate(messages):
            type_name = get_type_name(topic)
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, type_name, typestore=TYPESTORE)
            data = message if isinstance(message, bytes) else serialize_message(message, type_name)
            writer.write(connections[topic], FIRST_RECEIVE_TIME_NS + index * receive_interval_ns, data)
    return path


def get_type_name(topic):
    short_names = {"camera_info": "CameraInfo", "compressed": "CompressedImage", "compressedDepth": "CompressedImage"}
    return f"sensor_msgs/msg/{short_names.get(topic.split('/')[-1], 'Image')}"


def serialize_message(message, type_name):
    return bytes(TYPESTORE.serialize_cdr(convert_to_rosbags(message, type_name), type_name))


def read_bag(path):
    """Returns each topic's pairs of receive time and message."""
    topics = {}
    with Reader(path) as reader:
        for connection, time_ns, data in reader.messages():
            topics.setdefault(connection.topic, []).append(
                (time_ns, TYPESTORE.deserialize_cdr(data, connection.msgtype))
            )
    return topics
