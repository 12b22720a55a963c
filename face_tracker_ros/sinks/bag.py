"""Writes the messages that the node would have published as a rosbag, without ROS."""

import re
import sqlite3
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import Writer
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer

from face_tracker_ros.messages.fields import FrameOutput, build_header
from face_tracker_ros.messages.topics import TOPICS, Topic
from face_tracker_ros.settings import NODE_NAME, Settings
from face_tracker_ros.sinks.path_checks import MIN_FREE_BYTES, check_free_space
from face_tracker_ros.sinks.typestore import get_output_typestore
from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.results import Event, FrameResult
from face_tracker_ros.visualization.overlay import OverlayRenderer

EVENTS_TOPIC = TOPICS["~/events"]
IMAGE_TOPIC = TOPICS["~/debug_image/compressed"]
COMMIT_INTERVAL_FRAMES = 300  # bounds the loss from a full disk or SIGKILL


class BagWriter:
    """Writes sqlite3 storage with metadata version 8, which both Humble and Jazzy play without conversion.

    With `has_images`, it also writes the compressed debug image, without its textures.
    """

    def __init__(self, path: str | Path, settings: Settings, has_images: bool = False) -> None:
        self._path = Path(path)
        if self._path.exists() or self._path.is_symlink():
            raise FileExistsError(f"{path} exists already, and a bag is never overwritten")
        if re.search(r"[?#]|%[0-9A-Fa-f]{2}|^//", str(self._path)):  # rosbags passes it to SQLite as an unquoted URI
            raise ValueError(f"{path}: a new bag's path cannot contain ?, # or an escape such as %20, or start with //")
        self._settings = settings
        self._typestore = get_output_typestore()
        self._writer = Writer(self._path, version=8)
        self._frame_count = 0
        self._receive_time_ns = 0
        self._latched_messages: dict[Topic, Any] = {}
        self._last_output: FrameOutput | None = None
        self._renderer = OverlayRenderer()
        topics = [topic for topic in TOPICS.values() if topic.is_recorded or (has_images and topic is IMAGE_TOPIC)]
        with self._translate_sqlite_errors():
            self._writer.open()
            self._connections = {topic: self._add_connection(topic) for topic in topics}

    def __enter__(self) -> "BagWriter":
        return self

    def __exit__(self, *_: object) -> None:
        with self._translate_sqlite_errors():
            if self._writer.storage:
                self._writer.close()

    def write(self, frame: Frame, result: FrameResult) -> None:
        check_free_space(self._path, MIN_FREE_BYTES)
        header = build_header(self._create_message, frame.stamp_ns, self._settings.frame_id or frame.frame_id)

        def draw_debug_image() -> np.ndarray:
            return self._renderer.draw(frame.get_bgr_image(), result, frame.stamp)

        output = FrameOutput(header, result, self._settings, draw_debug_image)
        self._last_output = output
        # A player sorts by receive time, so it must not decrease when the stamps do.
        self._receive_time_ns = max(self._receive_time_ns, frame.stamp_ns)
        with self._translate_sqlite_errors():
            for topic in self._connections:
                if topic is not EVENTS_TOPIC:
                    self._write_message(topic, output)
            self._frame_count += 1
            if self._frame_count % COMMIT_INTERVAL_FRAMES == 0:
                cast(Sqlite3Writer, self._writer.storage).conn.commit()

    def write_events(self, frame_index: int, events: Sequence[Event]) -> None:
        if self._last_output is not None and self._writer.storage:
            result = replace(self._last_output.result, events=tuple(events))
            with self._translate_sqlite_errors():
                self._write_message(EVENTS_TOPIC, replace(self._last_output, result=result))

    def _write_message(self, topic: Topic, output: FrameOutput) -> None:
        message = topic.build_message(self._create_message, output)
        if topic.is_latched:
            if message == self._latched_messages.get(topic):
                return
            self._latched_messages[topic] = message
        if message is not None:
            serialized = self._typestore.serialize_cdr(message, topic.type_name)
            self._writer.write(self._connections[topic], self._receive_time_ns, serialized)

    def _add_connection(self, topic: Topic) -> Connection:
        return self._writer.add_connection(
            topic.name.replace("~", f"/{NODE_NAME}"),
            topic.type_name,
            typestore=self._typestore,
            offered_qos_profiles=[_create_qos_profile(topic)],
        )

    def _create_message(self, type_name: str, /, **fields: Any) -> Any:
        values = {name: np.asarray(value) if isinstance(value, array) else value for name, value in fields.items()}
        return self._typestore.types[type_name](**values)

    @contextmanager
    def _translate_sqlite_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            with suppress(sqlite3.Error):
                self._writer.abort()
            raise OSError(f"cannot write {self._path}: {error}. `ros2 bag reindex` recovers its messages") from None


def _create_qos_profile(topic: Topic) -> Qos:
    default_duration = QosTime(0, 0)
    return Qos(
        history=QosHistory.KEEP_LAST,
        depth=topic.queue_depth,
        reliability=QosReliability.RELIABLE,
        durability=QosDurability.TRANSIENT_LOCAL if topic.is_latched else QosDurability.VOLATILE,
        deadline=default_duration,
        lifespan=default_duration,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=default_duration,
        avoid_ros_namespace_conventions=False,
    )
