"""A subscription that adopts the quality of service (QoS) of its publishers."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rosbags.typesys import Stores, get_typestore

from face_tracker_ros.ros.message_factory import get_message_class
from face_tracker_ros.ros.rclpy_internals import (
    SubscriptionEventCallbacks,
    prune_callback_group,
    take_serialized_message,
)

_TYPESTORE = get_typestore(Stores.ROS2_HUMBLE)


class AdaptiveQosSubscription:
    """No fixed QoS serves every camera: a reliable subscriber receives nothing from a best-effort publisher, and a
    best-effort subscriber loses many of a reliable publisher's large images.

    `callback` receives the serialized message, because rclpy's deserialization of an image costs more than tracking it.
    """

    def __init__(
        self, node: Node, type_name: str, topic: str, queue_depth: int, callback: Callable[[bytes], None]
    ) -> None:
        self.resolved_name = node.resolve_topic_name(topic)
        self.publisher_count = 0  # at the last `update_qos`
        self.lost_message_count = 0  # in transport, as the middleware reports it
        self._node = node
        self._type_name = type_name
        self._topic = topic
        self._queue_depth = queue_depth
        self._callback = callback
        self._policies = self._query_policies()
        self.subscription = self._create_subscription()

    def query_publishers(self) -> list[Any]:
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        return [publisher for publisher in publishers if publisher.topic_type == self._type_name]

    def update_qos(self) -> None:
        """Call periodically, to follow publishers that start or stop."""
        self._set_policies(self._query_policies())

    def take_message(self) -> bool:
        """Passes the next message to the callback, without the executor. False if there is none."""
        serialized = take_serialized_message(self.subscription)
        if serialized is not None:
            self._callback(serialized)
        return serialized is not None

    def take_all_messages(self) -> None:
        for _ in range(self._queue_depth):
            if not self.take_message():
                break

    def deserialize(self, serialized: bytes) -> Any:
        """A rosbags message whose arrays are views of `serialized`. Raises SerdeError."""
        return _TYPESTORE.deserialize_cdr(memoryview(serialized), self._type_name)

    def destroy(self) -> None:
        self._node.destroy_subscription(self.subscription)
        prune_callback_group(self._node)

    def _query_policies(self) -> tuple[ReliabilityPolicy, DurabilityPolicy]:
        """With no publisher the subscription is reliable, so that it misses none of a bag's first frames."""
        profiles = [publisher.qos_profile for publisher in self.query_publishers()]
        self.publisher_count = len(profiles)
        is_reliable = all(profile.reliability == ReliabilityPolicy.RELIABLE for profile in profiles)
        is_latched = {profile.durability for profile in profiles} == {DurabilityPolicy.TRANSIENT_LOCAL}
        reliability = ReliabilityPolicy.RELIABLE if is_reliable else ReliabilityPolicy.BEST_EFFORT
        durability = DurabilityPolicy.TRANSIENT_LOCAL if is_latched else DurabilityPolicy.VOLATILE
        return reliability, durability

    def _set_policies(self, policies: tuple[ReliabilityPolicy, DurabilityPolicy]) -> None:
        if policies != self._policies:
            self.destroy()
            self._policies = policies
            self.subscription = self._create_subscription()

    def _create_subscription(self) -> Subscription:
        reliability, durability = self._policies
        qos = QoSProfile(depth=self._queue_depth, reliability=reliability, durability=durability)
        event_callbacks = SubscriptionEventCallbacks(
            incompatible_qos=self._on_incompatible_qos, message_lost=self._on_message_lost, use_default_callbacks=False
        )
        return self._node.create_subscription(
            get_message_class(self._type_name),
            self._topic,
            self._callback,
            qos,
            event_callbacks=event_callbacks,
            raw=True,
        )

    def _on_incompatible_qos(self, event: Any) -> None:
        """The graph may not list the new publisher yet, so request the policies that match any publisher."""
        self._set_policies((ReliabilityPolicy.BEST_EFFORT, DurabilityPolicy.VOLATILE))

    def _on_message_lost(self, event: Any) -> None:
        self.lost_message_count += event.total_count_change
