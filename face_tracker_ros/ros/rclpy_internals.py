"""Every use of rclpy beyond its public API. Each one exists unchanged in Humble, Jazzy and Lyrical."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from rclpy.executors import Executor, TimeoutException
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode
from rclpy.node import Node

# Their own module is rclpy.qos_event in Humble, and rclpy.event_handler later.
from rclpy.publisher import PublisherEventCallbacks as PublisherEventCallbacks
from rclpy.subscription import Subscription
from rclpy.subscription import SubscriptionEventCallbacks as SubscriptionEventCallbacks


class SubscriptionWaitSet:
    """Waits for messages without an executor, as rclpy.wait_for_message does."""

    def __init__(self, node: Node, max_subscription_count: int) -> None:
        self._wait_set = rclpy_implementation.WaitSet(max_subscription_count, 0, 0, 0, 0, 0, node.context.handle)

    def wait(self, subscriptions: Sequence[Subscription], timeout_seconds: float) -> list[bool]:
        """Whether each subscription has a message."""
        wait_set = self._wait_set
        wait_set.clear_entities()
        indices = [wait_set.add_subscription(subscription.handle) for subscription in subscriptions]
        wait_set.wait(max(int(timeout_seconds * 1e9), 0))  # a negative timeout would block forever
        return [wait_set.is_ready("subscription", index) for index in indices]


def take_serialized_message(subscription: Subscription) -> bytes | None:
    message_and_info = subscription.handle.take_message(subscription.msg_type, True)
    return message_and_info[0] if message_and_info else None


def has_service_request(node: Node) -> bool:
    services = list(node.services)
    wait_set = rclpy_implementation.WaitSet(0, 0, 0, 0, len(services), 0, node.context.handle)
    for service in services:
        wait_set.add_service(service.handle)
    wait_set.wait(0)
    return bool(wait_set.get_ready_entities("service"))


def run_ready_callbacks(executor: Executor) -> None:
    """Runs each ready callback once: with a zero timeout, the executor raises at the end of its first pass."""
    with suppress(TimeoutException):
        while True:
            task = executor.wait_for_ready_callbacks(timeout_sec=0)[0]
            task()
            if error := task.exception():
                raise error


def prune_callback_group(node: Node) -> None:
    """rclpy keeps a dead weak reference for each subscription, service and timer that was ever destroyed."""
    group = node.default_callback_group
    group.entities = {reference for reference in group.entities if reference() is not None}


def get_parameter_overrides(node: Node) -> dict[str, Any]:
    """The values from the command line and parameter files, undeclared names included."""
    return {name: parameter.value for name, parameter in node._parameter_overrides.items()}


def reject_invalid_transitions(node: LifecycleNode) -> None:
    """Makes ~/change_state reply with a failure to a transition id that the current state lacks.

    rclpy raises instead, which would terminate the node when a lifecycle manager configures it after its autostart.
    """
    service = node._service_change_state
    change_state = service.callback

    def change_state_if_valid(request: Any, response: Any) -> Any:
        valid_ids = [transition[0] for transition in node._state_machine.available_transitions]
        if request.transition.label or request.transition.id in valid_ids:
            return change_state(request, response)
        response.success = False
        return response

    service.callback = change_state_if_valid
