"""Reads an RTSP or HTTP stream, and reconnects when it is interrupted."""

import logging
import re
import time
from collections.abc import Callable, Iterator

import cv2
import numpy as np

from face_tracker_ros.runtime.opencv import set_capture_options
from face_tracker_ros.sources.video import VideoReader
from face_tracker_ros.structures.frame import Frame

# Everything up to the last @ counts as credentials, since users do not always escape their password.
URL_PATTERN = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*)://(?P<credentials>.*@)?(?P<host>[^/?#;&]*)", re.DOTALL)
SCHEMES = ("rtsp", "rtsps", "http", "https")
MJPEG_CODES = (b"MJPG", b"MJPE", b"\0\0\0\0")  # as OpenCV's versions report the codec
OPEN_TIMEOUT_MS = 10_000
READ_TIMEOUT_MS = 5_000
RECONNECT_INTERVAL_SECONDS = 0.5
RECONNECT_TIMEOUT_SECONDS = 60
MIN_STAMP_INTERVAL_NS = 1_000_000
MAX_STAMP_LAG_NS = 10 * 10**9  # behind the clock; more than a stream buffers, so its own stamps are wrong

log = logging.getLogger("face_tracker_ros")


def redact_url(name: str) -> str:
    """Keeps only a URL's scheme and host, since cameras also take passwords in the path or query."""
    match = URL_PATTERN.match(name)
    if not match:
        return name
    is_ambiguous = re.search(r"[/?]", match["credentials"] or "")  # the @ may be part of a password in the query
    return f"{match['scheme']}://{'...' if is_ambiguous else match['host']}"


def open_stream(url: str, is_cancelled: Callable[[], object]) -> tuple[Iterator[Frame], int | None]:
    """Returns the frames, and their count if `url` is a finite video. `is_cancelled` ends the attempts to reconnect."""
    scheme, separator, address = url.partition("://")
    if scheme.lower() not in SCHEMES:
        raise ValueError(f"{redact_url(url)}: a URL must start with one of {', '.join(SCHEMES)}")
    url = scheme.lower() + separator + address
    reader = _connect(url)
    if reader is None:
        raise OSError(f"cannot open {redact_url(url)}: check the address, the path and the credentials")
    if reader.frame_count:
        return reader.read_frames(), reader.frame_count
    return _read_live_frames(reader, url, is_cancelled), None


def _connect(url: str) -> VideoReader | None:
    timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, OPEN_TIMEOUT_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, READ_TIMEOUT_MS]
    # `reconnect` resumes the download of a finite video at its offset.
    with set_capture_options(rtsp_flags="prefer_tcp", reconnect="1", reconnect_delay_max="4"):
        capture = cv2.VideoCapture(url, cv2.CAP_FFMPEG, timeouts)
    return VideoReader(capture, redact_url(url)) if capture.isOpened() else None


def _read_live_frames(reader: VideoReader | None, url: str, is_cancelled: Callable[[], object]) -> Iterator[Frame]:
    clock_offset_ns = time.time_ns() - time.monotonic_ns()  # stamps are wall-clock times that never jump
    index = stamp_ns = 0
    last_frame_time = time.monotonic()
    while not is_cancelled():
        if reader is not None:
            first_index = index
            for image, capture_time_ns in _read_connection(reader, url):
                stamp_ns = max(clock_offset_ns + capture_time_ns, stamp_ns + MIN_STAMP_INTERVAL_NS)
                yield Frame(image, stamp_ns, image.copy, index=index)
                index += 1
                last_frame_time = time.monotonic()
            if index > first_index and not is_cancelled():
                log.warning("%s was interrupted after frame %d: reconnecting", redact_url(url), index - 1)
        if time.monotonic() - last_frame_time > RECONNECT_TIMEOUT_SECONDS:
            raise OSError(f"{redact_url(url)} sent no image for {RECONNECT_TIMEOUT_SECONDS} s")
        time.sleep(RECONNECT_INTERVAL_SECONDS)
        reader = None if is_cancelled() else _connect(url)


def _read_connection(reader: VideoReader, url: str) -> Iterator[tuple[np.ndarray, int]]:
    """Yields images with their time on the monotonic clock. The stream's stamps remove the network's jitter."""
    capture = reader.capture
    # Motion JPEG over HTTP has no stamps: FFmpeg invents them at 25 Hz.
    is_mjpeg = int(capture.get(cv2.CAP_PROP_FOURCC)).to_bytes(8, "little", signed=True)[:4].upper() in MJPEG_CODES
    has_stamps = url.startswith("rtsp") or not is_mjpeg
    start_time_ns = None
    previous_position_ns = 0
    try:
        while (image := reader.read_image()) is not None:
            arrival_time_ns = time.monotonic_ns()
            position_ns = round(capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
            if (
                start_time_ns is None
                or not has_stamps
                or position_ns <= previous_position_ns
                or arrival_time_ns - (start_time_ns + position_ns) > MAX_STAMP_LAG_NS
            ):
                start_time_ns = arrival_time_ns - position_ns
            previous_position_ns = position_ns
            yield image, start_time_ns + position_ns
    finally:
        capture.release()
