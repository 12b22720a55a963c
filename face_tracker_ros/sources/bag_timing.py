"""Stamps a bag's images, and pairs them with depth images."""

import logging
import statistics
from collections.abc import Iterator
from itertools import pairwise

from face_tracker_ros.messages.image import MAX_DEPTH_OFFSET_NS, get_stamp_ns
from face_tracker_ros.sources.bag_topics import Record

MIN_FRAME_INTERVAL_NS = 100_000
MAX_FRAME_INTERVAL_RATIO = 100  # of header stamps to receive times; a larger one means stamps in the wrong unit
MAX_RECEIVE_OFFSET_NS = 2 * 10**9  # between an image and its depth image

log = logging.getLogger("face_tracker_ros")


def has_usable_stamps(first_records: list[Record]) -> bool:
    """False if the header stamps are zero, constant, in whole seconds, decreasing or in the wrong unit."""
    if len(first_records) < 2:
        return True
    stamp_interval_ns = _compute_median_interval([get_stamp_ns(record.message) for record in first_records])
    receive_interval_ns = _compute_median_interval([record.receive_time_ns for record in first_records])
    if receive_interval_ns < MIN_FRAME_INTERVAL_NS:  # converted offline, so the receive times are no better
        return True
    return MIN_FRAME_INTERVAL_NS <= stamp_interval_ns <= MAX_FRAME_INTERVAL_RATIO * receive_interval_ns


def _compute_median_interval(times_ns: list[int]) -> int:
    return statistics.median_low(later - earlier for earlier, later in pairwise(times_ns))


class ImageStamper:
    """Uses each header's stamp. One that is zero or repeated is extrapolated with the receive times."""

    def __init__(self) -> None:
        self._previous_header_ns: int | None = None
        self._receive_delay_ns = 0  # of the last image with a valid stamp
        self._has_warned = False

    def compute_stamp_ns(self, record: Record) -> int:
        header_ns = get_stamp_ns(record.message)
        is_valid = self._previous_header_ns is None or header_ns not in (0, self._previous_header_ns)
        self._previous_header_ns = header_ns
        if is_valid:
            self._receive_delay_ns = record.receive_time_ns - header_ns
        elif not self._has_warned:
            self._has_warned = True
            log.warning("some stamps on %s are zero or repeated: estimating them from receive times", record.topic.name)
        return record.receive_time_ns - self._receive_delay_ns


class DepthMatcher:
    """Reads a depth topic alongside the images, with two depth messages in memory."""

    def __init__(self, depth_records: Iterator[Record], use_receive_times: bool) -> None:
        self._records = depth_records
        self._use_receive_times = use_receive_times
        self._current = next(depth_records, None)
        self._next = next(depth_records, None)

    def find_depth_record(self, image: Record) -> Record | None:
        """The depth image with the nearest stamp, if that is near enough. Call it in the order of recording."""
        if self._current is None:
            return None
        # The receive times bound the search, so that it recovers from a jump in either topic's stamps.
        while self._next and self._next.receive_time_ns <= image.receive_time_ns + MAX_RECEIVE_OFFSET_NS:
            is_stale = self._current.receive_time_ns < image.receive_time_ns - MAX_RECEIVE_OFFSET_NS
            is_nearest = self._compute_offset_ns(self._current, image) < self._compute_offset_ns(self._next, image)
            if is_nearest and not is_stale:
                break
            self._current = self._next
            self._next = next(self._records, None)
        return self._current if self._compute_offset_ns(self._current, image) <= MAX_DEPTH_OFFSET_NS else None

    def _compute_offset_ns(self, depth: Record, image: Record) -> int:
        if self._use_receive_times:
            return abs(depth.receive_time_ns - image.receive_time_ns)
        return abs(get_stamp_ns(depth.message) - get_stamp_ns(image.message))
