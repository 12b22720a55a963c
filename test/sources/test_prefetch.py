import itertools
import threading

import pytest

from face_tracker_ros.sources.prefetch import prefetch


def test_order_and_error_are_preserved():
    def iter_then_fail():
        yield from range(20)
        raise OSError("unplugged")

    received = []
    with pytest.raises(OSError, match="unplugged"), prefetch(iter_then_fail()) as items:
        for item in items:
            received.append(item)
    assert received == list(range(20))


def test_read_ahead_is_bounded_and_the_thread_is_joined():
    endless = itertools.count()
    threads = set(threading.enumerate())
    with prefetch(endless) as items:
        assert next(items) == 0
    assert set(threading.enumerate()) <= threads
    assert next(endless) < 10


def test_cancellation_ends_the_iteration_while_the_source_is_stalled():
    is_released = threading.Event()
    with prefetch(iter(is_released.wait, True), is_cancelled=lambda: True) as items:
        assert list(items) == []
        is_released.set()
