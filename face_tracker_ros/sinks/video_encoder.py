"""Encodes stamped images as a constant-frame-rate video that plays in real time."""

import statistics
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from face_tracker_ros.runtime.opencv import to_opencv_path
from face_tracker_ros.sinks.path_checks import MIN_FREE_BYTES, check_free_space, check_writable

CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}  # available in every OpenCV build
RATE_ESTIMATION_FRAMES = 10
MAX_STAMP_GAP_SECONDS = 2.0  # a longer gap is a time jump, and is not filled
MAX_JITTER_FRAMES = 0.75  # a smaller timing error repeats no image
INDEX_BYTES_PER_FRAME = 32

Self = TypeVar("Self", bound="VideoEncoder")


def check_video_path(path: Path) -> None:
    to_opencv_path(path)
    if path.suffix.lower() not in CODECS:
        raise ValueError(f"cannot write {path}: a video's name must end in one of {', '.join(CODECS)}")


class VideoEncoder:
    """A context manager. It buffers the first images to estimate the frame rate from their stamps."""

    def __init__(self, path: str | Path) -> None:
        self._path = Path(path)
        check_video_path(self._path)
        check_writable(self._path)
        self._buffer: list[tuple[np.ndarray, float]] = []
        self._stream: _ConstantRateStream | None = None

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        try:
            if self._buffer:
                self._flush_buffer()
        finally:
            if self._stream is not None:
                self._stream.close()
        if self._stream is not None and error_type is None:
            _check_frame_count(self._path, self._stream.frame_count)

    def write_image(self, bgr: np.ndarray, stamp: float) -> None:
        if self._stream is not None:
            self._stream.append_image(bgr, stamp)
            return
        self._buffer.append((bgr.copy(), stamp))
        if len(self._buffer) == RATE_ESTIMATION_FRAMES:
            self._flush_buffer()

    def _flush_buffer(self) -> None:
        buffered = self._buffer
        self._buffer = []
        rate_hz = _estimate_frame_rate([stamp for _, stamp in buffered])
        first_image, first_stamp = buffered[0]
        self._stream = _ConstantRateStream(self._path, rate_hz, first_image, first_stamp)
        for image, stamp in buffered:
            self._stream.append_image(image, stamp)


class _ConstantRateStream:
    """Has one frame rate and the first image's size. Images are repeated, dropped or scaled to conform."""

    def __init__(self, path: Path, rate_hz: float, first_image: np.ndarray, first_stamp: float) -> None:
        self.frame_count = 0
        self._path = path
        self._rate_hz = rate_hz
        self._previous_image = first_image
        self._previous_stamp = first_stamp
        self._expected_frame_count = 0.0
        # The codecs require even sizes.
        self._height, self._width = (max(2, side // 2 * 2) for side in first_image.shape[:2])
        codec = cv2.VideoWriter.fourcc(*CODECS[path.suffix.lower()])
        size = self._width, self._height
        self._writer = cv2.VideoWriter(to_opencv_path(path), cv2.CAP_FFMPEG, codec, rate_hz, size)
        if not self._writer.isOpened():
            raise OSError(f"cannot write {path}: OpenCV cannot encode a {self._width}x{self._height} video")

    def append_image(self, image: np.ndarray, stamp: float) -> None:
        interval = stamp - self._previous_stamp
        self._expected_frame_count += interval * self._rate_hz if 0 < interval <= MAX_STAMP_GAP_SECONDS else 1
        for _ in range(int(self._expected_frame_count - self.frame_count - MAX_JITTER_FRAMES)):
            self._encode_frame(self._previous_image)
        self._previous_image = _letterbox_image(image, self._width, self._height)
        self._previous_stamp = stamp
        if self.frame_count < self._expected_frame_count + 1:
            self._encode_frame(self._previous_image)

    def close(self) -> None:
        self._writer.release()

    def _encode_frame(self, image: np.ndarray) -> None:
        # OpenCV ignores write errors. Stop while there is space for the index, without which an MP4 does not play.
        check_free_space(self._path, MIN_FREE_BYTES + image.nbytes + INDEX_BYTES_PER_FRAME * self.frame_count)
        self._writer.write(image)
        self.frame_count += 1


def _check_frame_count(path: Path, expected_count: int) -> None:
    """Detects the write errors that free space does not predict, such as an exceeded quota."""
    capture = cv2.VideoCapture(to_opencv_path(path), cv2.CAP_FFMPEG)
    frame_count = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    capture.release()
    if not max(1, expected_count - 1) <= frame_count <= expected_count + 1:
        raise OSError(f"{path} is incomplete: the disk may be full")


def _estimate_frame_rate(stamps: list[float]) -> float:
    intervals = [later - earlier for earlier, later in pairwise(stamps)]
    intervals = [interval for interval in intervals if 0 < interval <= MAX_STAMP_GAP_SECONDS] or [1 / 30]
    max_interval = 1.5 * statistics.median(intervals)  # a longer one spans a dropped frame
    rate_hz = 1 / statistics.fmean(interval for interval in intervals if interval < max_interval)
    return round(min(max(rate_hz, 1.0), 240.0), 2)


def _letterbox_image(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """A copy of size `width` x `height`, padded with black if the aspect ratio differs."""
    image_height, image_width = image.shape[:2]
    if 0 <= image_width - width <= 1 and 0 <= image_height - height <= 1:
        return image[:height, :width].copy()
    scale = min(width / image_width, height / image_height)
    scaled_width = max(1, round(image_width * scale))
    scaled_height = max(1, round(image_height * scale))
    left = (width - scaled_width) // 2
    top = (height - scaled_height) // 2
    padded = np.zeros((height, width, 3), np.uint8)
    scaled = cv2.resize(image, (scaled_width, scaled_height), interpolation=cv2.INTER_AREA)
    padded[top : top + scaled_height, left : left + scaled_width] = scaled
    return padded
