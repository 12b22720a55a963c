"""Subscribes to a camera's image, camera_info and depth topics, and joins their messages into frames."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from rclpy.node import Node
from rosbags.serde import SerdeError

from face_tracker_ros.geometry.calibration import Calibration
from face_tracker_ros.messages.calibration_store import MAX_CAMERA_COUNT, CalibrationStore
from face_tracker_ros.messages.camera_info import CAMERA_INFO_TYPE, get_camera_info_topic, parse_camera_info
from face_tracker_ros.messages.image import get_stamp_ns
from face_tracker_ros.ros.depth_input import DepthBuffer
from face_tracker_ros.ros.log_handler import logger
from face_tracker_ros.ros.qos_subscription import AdaptiveQosSubscription
from face_tracker_ros.ros.rclpy_internals import SubscriptionWaitSet
from face_tracker_ros.settings import Settings

IMAGE_TYPES = {"raw": "sensor_msgs/msg/Image", "compressed": "sensor_msgs/msg/CompressedImage"}
MAX_CAMERA_INFO_WAIT_SECONDS = 1.0
MAX_DEPTH_WAIT_SECONDS = 0.03
STREAM_TIMEOUT_SECONDS = 1.0
MIN_CAMERA_INFO_QUEUE_DEPTH = 10  # so that those of lost images are counted too
EXTRA_DEPTH_QUEUE_DEPTH = 4  # depth images may arrive ahead of their color images
STAMP_END_OFFSET = 12  # in a serialized message: 4 bytes of CDR header, then 8 of the stamp


class CameraFrame(NamedTuple):
    image_message: Any
    calibration: Calibration | None
    depth_message: Any | None


class PendingImage(NamedTuple):
    message: Any
    arrival_time: float  # on the steady clock


@dataclass
class MessageCounts:
    images: int = 0
    lost_images: int = 0
    camera_infos: int = 0
    depth_images: int = 0


class CameraInput:
    """Calls `on_frame` for each image, after a bounded wait for its camera_info and its depth image."""

    def __init__(
        self, node: Node, settings: Settings, on_frame: Callable[[CameraFrame], None], is_info_remapped: bool = False
    ) -> None:
        self._on_frame = on_frame
        self._queue_size = settings.queue_size
        self._counts = MessageCounts()
        self._pending_images: deque[PendingImage] = deque()
        self._pending_deadline = math.inf
        self._last_image_time = -math.inf
        self._calibrations = CalibrationStore()
        self._last_info_body: bytes | None = None  # the last valid camera_info, serialized, after its stamp
        self._last_info: tuple[str, Calibration | None] = ("", None)
        # Each frame_id's wait for a camera_info starts with its first image.
        self._get_info_deadline = lru_cache(MAX_CAMERA_COUNT)(lambda _: time.monotonic() + MAX_CAMERA_INFO_WAIT_SECONDS)
        depth_queue_depth = settings.queue_size + EXTRA_DEPTH_QUEUE_DEPTH
        self._depth_buffer = DepthBuffer(depth_queue_depth)
        self._wait_set = SubscriptionWaitSet(node, max_subscription_count=3)

        resolved_topic = node.resolve_topic_name("image_raw")
        self._resolved_image_topic = resolved_topic
        image_topic = "image_raw" if settings.image_transport == "raw" else f"{resolved_topic}/compressed"
        image_type = IMAGE_TYPES[settings.image_transport]
        info_topic = "camera_info" if is_info_remapped else get_camera_info_topic(resolved_topic)
        info_queue_depth = max(settings.queue_size, MIN_CAMERA_INFO_QUEUE_DEPTH)
        self.infos = AdaptiveQosSubscription(node, CAMERA_INFO_TYPE, info_topic, info_queue_depth, self._on_info)
        self.depths = AdaptiveQosSubscription(
            node, IMAGE_TYPES["raw"], "depth_image", depth_queue_depth, self._on_depth
        )
        self.images = AdaptiveQosSubscription(node, image_type, image_topic, settings.queue_size, self._on_image)

    @property
    def is_streaming(self) -> bool:
        return bool(self._pending_images) or time.monotonic() - self._last_image_time < STREAM_TIMEOUT_SECONDS

    def update_subscriptions(self) -> None:
        """Call periodically."""
        for subscription in (self.infos, self.depths, self.images):
            subscription.update_qos()
        self._dispatch_pending_images()
        if not self.images.publisher_count and not self.is_streaming:
            self._get_info_deadline.cache_clear()  # the next publisher may be another camera

    def poll_messages(self, duration_seconds: float) -> None:
        """Receives without the executor. camera_info is read before each image, which saves a wake-up."""
        end_time = time.monotonic() + duration_seconds
        while (now := time.monotonic()) < end_time:
            subscriptions = [self.images.subscription, self.depths.subscription]
            if self._pending_images:
                subscriptions.append(self.infos.subscription)
            has_image, has_depth, *_ = self._wait_set.wait(subscriptions, min(end_time, self._pending_deadline) - now)
            self.infos.take_all_messages()
            if has_depth:
                self.depths.take_all_messages()
            if has_image:
                self.images.take_message()
            else:
                self._dispatch_pending_images()

    def take_counts(self) -> MessageCounts:
        """The counts since the last call."""
        counts = self._counts
        counts.lost_images = self.images.lost_message_count
        self._counts = MessageCounts()
        self.images.lost_message_count = 0
        return counts

    def destroy(self) -> None:
        for subscription in (self.infos, self.depths, self.images):
            subscription.destroy()

    def _on_info(self, serialized: bytes) -> None:
        self._counts.camera_infos += 1
        body = serialized[STAMP_END_OFFSET:]
        if body != self._last_info_body:  # drivers repeat it with every image
            try:
                message = self.infos.deserialize(serialized)
                self._last_info = message.header.frame_id, parse_camera_info(message, self._resolved_image_topic)
            except (ValueError, SerdeError) as error:
                logger.error("Ignored a camera_info: %s", error)
                return
            self._last_info_body = body
        frame_id, calibration = self._last_info
        self._calibrations.add(frame_id, calibration)
        self._dispatch_pending_images()

    def _on_depth(self, serialized: bytes) -> None:
        self._counts.depth_images += 1
        try:
            self._depth_buffer.add(self.depths.deserialize(serialized))
        except SerdeError as error:
            logger.error("Ignored a depth image: %s", error)
        self._dispatch_pending_images()

    def _on_image(self, serialized: bytes) -> None:
        self._counts.images += 1
        self._last_image_time = time.monotonic()
        try:
            self._pending_images.append(PendingImage(self.images.deserialize(serialized), self._last_image_time))
        except SerdeError as error:
            logger.error("Skipped an image: %s", error)
        self._dispatch_pending_images()

    def _dispatch_pending_images(self) -> None:
        """In order of arrival. In a full queue, an image that lacks its camera_info is dropped, while one that lacks
        only its depth image is tracked without it.
        """
        self._pending_deadline = math.inf
        while self._pending_images:
            message, arrival_time = self._pending_images[0]
            is_queue_full = len(self._pending_images) > self._queue_size
            calibration = self._calibrations.get(message.header.frame_id)
            depth_deadline = arrival_time + MAX_DEPTH_WAIT_SECONDS
            if self._is_info_expected(message.header.frame_id):
                if not is_queue_full:
                    return
                self._pending_images.popleft()
            elif (
                self._depth_buffer.is_match_expected(get_stamp_ns(message))
                and not is_queue_full
                and time.monotonic() < depth_deadline
            ):
                self._pending_deadline = depth_deadline
                return
            else:
                self._pending_images.popleft()
                self._on_frame(CameraFrame(message, calibration, self._depth_buffer.find_match(get_stamp_ns(message))))

    def _is_info_expected(self, frame_id: str) -> bool:
        return (
            not self._calibrations.has_camera_info(frame_id)
            and self._get_info_deadline(frame_id) > time.monotonic()
            and bool(self.infos.query_publishers())
        )
