"""Decodes the next frames on a separate thread while the current one is tracked."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any, TypeVar

Item = TypeVar("Item")
QUEUE_LENGTH = 4
CANCEL_POLL_INTERVAL_SECONDS = 0.1
_END_OF_ITEMS = object()


@contextmanager
def prefetch(items: Iterator[Item], is_cancelled: Callable[[], object] = bool) -> Iterator[Iterator[Item]]:
    """Yields the same items, and re-raises their error. Leaving the block joins the thread.

    The iteration ends if `is_cancelled` returns true while `items` is stalled.
    """
    queue: Queue[Any] = Queue(QUEUE_LENGTH)
    is_closed = Event()

    def produce_items() -> None:
        try:
            for item in items:
                queue.put(item)
                if is_closed.is_set():
                    return
            queue.put(_END_OF_ITEMS)
        except Exception as error:
            queue.put(error)

    def consume_items() -> Iterator[Item]:
        while True:
            try:
                item = queue.get(timeout=CANCEL_POLL_INTERVAL_SECONDS)
            except Empty:
                if is_cancelled():
                    return
                continue
            if item is _END_OF_ITEMS:
                return
            if isinstance(item, Exception):
                raise item
            yield item

    thread = Thread(target=produce_items, name="prefetch")
    thread.start()
    try:
        yield consume_items()
    finally:
        is_closed.set()
        while not queue.empty():  # unblocks the thread's last put
            queue.get()
        thread.join()
