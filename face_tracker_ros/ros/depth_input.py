"""Buffers registered depth images and pairs them with color images by stamp."""

import math
import time
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np
from cv_bridge import CvBridge

from face_tracker_ros.messages.image import MAX_DEPTH_OFFSET_NS, get_stamp_ns

DEPTH_TIMEOUT_SECONDS = 1.0  # with no depth image for this long, images no longer wait for one
# cv_bridge's encoding and bytes per pixel. PyPI's build decodes "16UC1" as 8 bits, but "mono16" correctly.
DEPTH_FORMATS = {"16UC1": ("mono16", 2), "mono16": ("mono16", 2), "32FC1": ("32FC1", 4)}

_bridge = CvBridge()


class DepthBuffer:
    def __init__(self, capacity: int) -> None:
        self._messages: deque[Any] = deque(maxlen=capacity)
        self._last_arrival_time = -math.inf

    def add(self, message: Any) -> None:
        self._messages.append(message)
        self._last_arrival_time = time.monotonic()

    def is_match_expected(self, stamp_ns: int) -> bool:
        """Whether depth is streaming, and has not yet reached `stamp_ns`."""
        if time.monotonic() - self._last_arrival_time > DEPTH_TIMEOUT_SECONDS:
            return False
        return get_stamp_ns(self._messages[-1]) < stamp_ns - MAX_DEPTH_OFFSET_NS

    def find_match(self, stamp_ns: int) -> Any | None:
        """The message nearest to `stamp_ns`, if within MAX_DEPTH_OFFSET_NS. Discards the messages before it."""
        if not self._messages:
            return None
        # The newest of equally near messages wins, for drivers that leave every stamp at 0.
        nearest = min(reversed(self._messages), key=lambda message: abs(get_stamp_ns(message) - stamp_ns))
        if abs(get_stamp_ns(nearest) - stamp_ns) > MAX_DEPTH_OFFSET_NS:
            return None
        while self._messages[0] is not nearest:
            self._messages.popleft()
        return nearest


def decode_depth(message: Any) -> np.ndarray:
    """uint16 millimeters or float32 meters, from a rosbags Image. Raises ValueError for an invalid message."""
    if message.encoding not in DEPTH_FORMATS:
        raise ValueError(f"the encoding must be 16UC1 or 32FC1, not {message.encoding[:40]!r}")
    encoding, pixel_bytes = DEPTH_FORMATS[message.encoding]
    padded_width, remainder = divmod(message.step, pixel_bytes)
    if remainder or not 0 < message.width <= padded_width or not 0 < message.step * message.height <= len(message.data):
        raise ValueError(
            f"{len(message.data)} bytes with a step of {message.step} are not "
            f"a {message.width}x{message.height} {message.encoding} image"
        )
    # Not every build of cv_bridge supports row padding, nor big-endian data under numpy 2.
    padded_message = replace(message, encoding=encoding, width=padded_width, is_bigendian=0)
    depth = _bridge.imgmsg_to_cv2(padded_message)[:, : message.width]
    return depth.byteswap() if message.is_bigendian else depth
