"""Removes a camera driver's constant clock offset from image stamps."""

from collections import deque

WINDOW_FRAME_COUNT = 150
# From exposure to arrival. A USB camera's transfer takes about one frame period.
TYPICAL_LATENCY_NS = 33_000_000
MAX_PLAUSIBLE_LATENCY_NS = 66_000_000
MIN_OFFSET_CHANGE_NS = 10_000_000  # smaller changes are jitter, which must not reach the stamps


class StampCorrector:
    """An image's apparent latency is the clock offset plus a variable delay, so a window's minimum gives the offset."""

    def __init__(self) -> None:
        self._latencies_ns: deque[int] = deque(maxlen=WINDOW_FRAME_COUNT)
        self._offset_ns = 0

    def correct_stamp(self, stamp_ns: int, arrival_ns: int) -> int:
        """Stamps with a plausible latency are returned unchanged."""
        self._latencies_ns.append(arrival_ns - stamp_ns)
        min_latency_ns = min(self._latencies_ns)
        is_plausible = 0 <= min_latency_ns <= MAX_PLAUSIBLE_LATENCY_NS
        offset_ns = 0 if is_plausible else min_latency_ns - TYPICAL_LATENCY_NS
        if abs(offset_ns - self._offset_ns) > MIN_OFFSET_CHANGE_NS:
            self._offset_ns = offset_ns
        return stamp_ns + self._offset_ns
