"""The publishers of the table of topics. No message is built for a topic that has no subscriber."""

from typing import Any

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile

from face_tracker_ros.messages.fields import FrameOutput
from face_tracker_ros.messages.topics import DEFAULT_QUEUE_DEPTH, TOPICS, Topic
from face_tracker_ros.ros.log_handler import logger
from face_tracker_ros.ros.message_factory import create_message, get_message_class
from face_tracker_ros.ros.rclpy_internals import PublisherEventCallbacks

MAX_ACKNOWLEDGMENT_WAIT = Duration(seconds=0.3)


def create_publisher(node: Node, type_name: str, topic: str, qos: QoSProfile | int = DEFAULT_QUEUE_DEPTH) -> Publisher:
    """A reliable publisher with no event handlers, which would slow every pass of the executor."""
    event_callbacks = PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(get_message_class(type_name), topic, qos, event_callbacks=event_callbacks)


def flush_publisher(publisher: Publisher) -> None:
    """Call before destroying a publisher, which discards the messages that are still in transit."""
    publisher.wait_for_all_acked(MAX_ACKNOWLEDGMENT_WAIT)


def create_qos_profile(topic: Topic, image_queue_size: int = 1) -> QoSProfile:
    if topic.is_latched:
        return QoSProfile(depth=topic.queue_depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    # A full queue of images is answered in one burst.
    return QoSProfile(depth=max(topic.queue_depth, image_queue_size) if topic.is_recorded else topic.queue_depth)


class OutputPublishers:
    def __init__(self, node: Node, image_queue_size: int) -> None:
        self._node = node
        self._publishers: dict[str, Publisher] = {}
        self._latched_fields: dict[str, Any] = {}
        for name, topic in TOPICS.items():
            qos = create_qos_profile(topic, image_queue_size)
            try:
                self._publishers[name] = create_publisher(node, topic.type_name, name, qos)
            except ModuleNotFoundError:
                logger.warning("%s is not published, because %s is not installed", name, topic.type_name.split("/")[0])

    def publish_frame(self, output: FrameOutput) -> None:
        for name, publisher in self._publishers.items():
            if TOPICS[name].is_latched or publisher.get_subscription_count():
                self._publish_topic(name, output)

    def publish_state(self, output: FrameOutput) -> None:
        """Publishes the topics that also change between images."""
        self._publish_topic("~/tracking", output)
        self._publish_topic("~/events", output)

    def destroy(self) -> None:
        flush_publisher(self._publishers["~/tracking"])
        flush_publisher(self._publishers["~/events"])
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _publish_topic(self, name: str, output: FrameOutput) -> None:
        topic = TOPICS[name]
        fields = topic.build_fields(create_message, output)
        if fields is None or fields == self._latched_fields.get(name):
            return
        if topic.is_latched:
            self._latched_fields[name] = fields
        self._publishers[name].publish(create_message(topic.type_name, **fields))
