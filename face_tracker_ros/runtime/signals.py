"""Stop signals for the command line.

None raises KeyboardInterrupt: numba's compiler swallows it with a traceback, and it could interrupt a write halfway.
"""

import atexit
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# `timeout` and some shells deliver one signal twice, so only a repeat after this delay forces the exit.
FORCE_EXIT_DELAY_SECONDS = 3.0


def set_stop_signal_handler(handler: Callable[[int, object], object]) -> None:
    for signal_number in STOP_SIGNALS:
        is_under_nohup = signal_number == signal.SIGHUP and signal.getsignal(signal_number) == signal.SIG_IGN
        if not is_under_nohup:
            signal.signal(signal_number, handler)


class StopSignalHandler:
    """Exits the process on a stop signal, except inside `defer_exit`."""

    def __init__(self) -> None:
        self.exit_status = 0  # 128 plus the number of the first signal, as in a shell; 0 until one arrives
        self._is_deferred = False
        self._first_signal_time = 0.0
        set_stop_signal_handler(self._handle_signal)

    def has_received_signal(self) -> bool:
        return self.exit_status != 0

    @contextmanager
    def defer_exit(self) -> Iterator[None]:
        """Inside the block a signal only sets `exit_status`, so that the caller can close its outputs."""
        self._is_deferred = True
        try:
            yield
        finally:
            self._is_deferred = self.exit_status != 0

    def _handle_signal(self, signal_number: int, _: object) -> None:
        if not self.exit_status:
            self.exit_status = 128 + signal_number
            self._first_signal_time = time.monotonic()
        if not self._is_deferred or time.monotonic() - self._first_signal_time > FORCE_EXIT_DELAY_SECONDS:
            atexit._run_exitfuncs()  # removes temporary directories, such as a decompressed bag's
            os._exit(self.exit_status)
