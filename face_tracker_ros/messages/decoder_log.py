"""Redirects the warnings that libjpeg and libpng print to stderr into the package's log.

OpenCV has no handler for them, and many USB cameras cause one in every frame. Replacing file descriptor 2 would also
capture the output of other Python threads, so this replaces C's `stderr` stream, which glibc allows.
"""

import ctypes
import logging
import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

BUFFER_BYTES = 1024
MIN_REPEAT_INTERVAL_SECONDS = 60.0

log = logging.getLogger("face_tracker_ros")


def capture_decoder_warnings() -> AbstractContextManager[None]:
    redirector = _create_redirector()
    return redirector.redirect_stderr() if redirector else nullcontext()


@cache
def _create_redirector() -> "_StderrRedirector | None":
    if sys.platform != "linux":
        return None
    libc = ctypes.PyDLL(None)  # keeps the GIL, since these calls are too short to be worth releasing it
    return _StderrRedirector(libc) if hasattr(libc, "gnu_get_libc_version") else None


class _StderrRedirector:
    def __init__(self, libc: ctypes.CDLL) -> None:
        libc.fmemopen.restype = ctypes.c_void_p
        libc.ftell.restype = ctypes.c_long
        self._libc = libc
        self._stderr = ctypes.c_void_p.in_dll(libc, "stderr")
        self._buffer = ctypes.create_string_buffer(BUFFER_BYTES)
        self._stream = ctypes.c_void_p(libc.fmemopen(self._buffer, ctypes.c_size_t(BUFFER_BYTES), b"w"))
        self._original_stream = self._stderr.value
        self._lock = threading.Lock()
        self._decoder_count = 0  # threads may decode concurrently
        self._last_log_time = -math.inf

    @contextmanager
    def redirect_stderr(self) -> Iterator[None]:
        with self._lock:
            self._decoder_count += 1
            self._stderr.value = self._stream.value
        try:
            yield
        finally:
            with self._lock:
                self._decoder_count -= 1
                if not self._decoder_count:
                    self._stderr.value = self._original_stream
                self._log_captured_text()

    def _log_captured_text(self) -> None:
        length = self._libc.ftell(self._stream)
        if not length:
            return
        self._libc.rewind(self._stream)  # also flushes
        if time.monotonic() - self._last_log_time >= MIN_REPEAT_INTERVAL_SECONDS:
            self._last_log_time = time.monotonic()
            first_line = self._buffer.raw[:length].decode(errors="replace").partition("\n")[0]
            log.warning("the image decoder reports: %s", first_line)
