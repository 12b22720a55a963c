"""Publishes the /humans/faces topics of ROS4HRI (REP-155)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.publisher import Publisher

from face_tracker_ros.messages.fields import FrameOutput
from face_tracker_ros.messages.hri import FACE_TOPICS, FaceOutput
from face_tracker_ros.messages.poses import format_face_id
from face_tracker_ros.ros.message_factory import create_message
from face_tracker_ros.ros.publishers import create_publisher, flush_publisher

FACES_NAMESPACE = "/humans/faces"
IDS_TOPIC = f"{FACES_NAMESPACE}/tracked"
IDS_TYPE = "hri_msgs/msg/IdsList"
# Consumers discard a person's history with the id, so an id is listed until both limits are exceeded.
MAX_MISSED_FRAME_COUNT = 4
MAX_MISSED_SECONDS = 0.5
MAX_CONFLICT_COUNT = 4  # calls of `update_ownership` in a row


def check_hri_installed() -> None:
    if find_spec("hri_msgs") is None:
        raise ValueError("ros4hri needs hri_msgs: sudo apt install ros-$ROS_DISTRO-hri-msgs")


@dataclass
class ListedFace:
    publishers: dict[str, Publisher]
    missed_frame_count: int = 0
    last_seen_time: float = 0.0


class HriPublisher:
    """libhri takes each message on IDS_TOPIC as the complete list, so two publishers would erase each other's faces.
    This one therefore publishes only while no other node does.
    """

    def __init__(self, node: Node) -> None:
        self.other_publisher_name = ""  # of the node that has the topics instead
        self._node = node
        self._ids_publisher: Publisher | None = None
        self._faces: dict[str, ListedFace] = {}
        self._conflict_count = 0
        self.update_ownership()

    @property
    def is_publishing(self) -> bool:
        return self._ids_publisher is not None

    def update_ownership(self) -> None:
        """Call periodically. Takes the topics when they are free, and releases them in a conflict."""
        own_name = self._node.get_fully_qualified_name()
        names = [
            f"{publisher.node_namespace.rstrip('/')}/{publisher.node_name}"
            for publisher in self._node.get_publishers_info_by_topic(IDS_TOPIC)
        ]
        if self.is_publishing and own_name in names:
            names.remove(own_name)
        self._conflict_count = self._conflict_count + 1 if names else 0
        # Of two trackers that start together, the later name yields. Another program never does, hence the count.
        if names and (min(names) < own_name or self._conflict_count > MAX_CONFLICT_COUNT):
            self._destroy_publishers()
        elif not names and not self.is_publishing:
            self._ids_publisher = create_publisher(self._node, IDS_TYPE, IDS_TOPIC)
        self.other_publisher_name = "" if self.is_publishing else min(names)

    def publish_frame(self, output: FrameOutput, frame_time: float, get_bgr_image: Callable[[], np.ndarray]) -> None:
        """`frame_time` is in seconds, and never decreases."""
        if self._ids_publisher is None:
            return
        faces = {format_face_id(face.id, output.settings): face for face in output.result.faces}
        merged_ids = [event.previous_id for event in output.result.events if event.previous_id]
        for face_id in {format_face_id(merged_id, output.settings) for merged_id in merged_ids} & self._faces.keys():
            self._remove_face(face_id)
        self._update_faces(list(faces), frame_time)
        self._publish_ids(output.header)
        get_bgr_image = cache(get_bgr_image)
        for face_id, face in faces.items():
            face_output = FaceOutput(output.header, face, output.result.camera, get_bgr_image)
            for name, publisher in self._faces[face_id].publishers.items():
                if publisher.get_subscription_count():
                    type_name, build_fields = FACE_TOPICS[name]
                    publisher.publish(create_message(type_name, **build_fields(create_message, face_output)))

    def publish_no_faces(self, header: Any) -> None:
        self._remove_all_faces()
        self._publish_ids(header)

    def destroy(self, header: Any) -> None:
        self.publish_no_faces(header)
        if self._ids_publisher is not None:
            flush_publisher(self._ids_publisher)
        self._destroy_publishers()

    def _update_faces(self, visible_ids: list[str], frame_time: float) -> None:
        for face_id in visible_ids:
            if face_id not in self._faces:
                self._faces[face_id] = ListedFace(self._create_face_publishers(face_id))
        for face_id, face in list(self._faces.items()):
            if face_id in visible_ids:
                face.missed_frame_count = 0
                face.last_seen_time = frame_time
                continue
            face.missed_frame_count += 1
            missed_seconds = frame_time - face.last_seen_time
            if face.missed_frame_count > MAX_MISSED_FRAME_COUNT and missed_seconds > MAX_MISSED_SECONDS:
                self._remove_face(face_id)

    def _publish_ids(self, header: Any) -> None:
        if self._ids_publisher is not None and self._ids_publisher.get_subscription_count():
            self._ids_publisher.publish(create_message(IDS_TYPE, header=header, ids=list(self._faces)))

    def _create_face_publishers(self, face_id: str) -> dict[str, Publisher]:
        return {
            name: create_publisher(self._node, type_name, f"{FACES_NAMESPACE}/{face_id}/{name}")
            for name, (type_name, _) in FACE_TOPICS.items()
        }

    def _remove_face(self, face_id: str) -> None:
        for publisher in self._faces.pop(face_id).publishers.values():
            self._node.destroy_publisher(publisher)

    def _remove_all_faces(self) -> None:
        for face_id in list(self._faces):
            self._remove_face(face_id)

    def _destroy_publishers(self) -> None:
        self._remove_all_faces()
        if self._ids_publisher is not None:
            self._node.destroy_publisher(self._ids_publisher)
        self._ids_publisher = None
