"""Reads a video as a player shows it: upright, with square pixels and with its own stamps."""

import logging
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from face_tracker_ros.messages.compressed import check_image_size
from face_tracker_ros.runtime.opencv import set_capture_options, silence_opencv_log, to_opencv_path
from face_tracker_ros.sources.pixel_aspect import resample_to_square_pixels
from face_tracker_ros.sources.video_metadata import read_mirror_matrix, read_raw_frame_rate
from face_tracker_ros.structures.frame import Frame

MAX_CONSECUTIVE_READ_FAILURES = 250  # OpenCV reports a corrupt frame in the same way as the end of the file
DURATION_TOLERANCE_SECONDS = 0.25  # some formats declare only a duration, which includes the audio
DEFAULT_FRAME_RATE_HZ = 30
# Jazzy's OpenCV rotates portrait videos in the wrong direction: https://github.com/opencv/opencv/issues/22088
HAS_INVERTED_ROTATION = cv2.__version__.startswith("4.6.")

log = logging.getLogger("face_tracker_ros")


def open_video(path: Path) -> tuple[Iterator[Frame], int | None]:
    """Returns the frames, and the frame count that the file declares."""
    if path.is_file():  # a pipe can be opened only once
        _check_declared_size(path)
    capture = cv2.VideoCapture(to_opencv_path(path), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise ValueError(f"{path} is not a video, an image or a bag, or its recording was never finalized")
    reader = VideoReader(capture, str(path), read_mirror_matrix(path))
    raw_rate_hz = read_raw_frame_rate(path) if path.is_file() and reader.frame_count is None else None
    return reader.read_frames(raw_rate_hz), reader.frame_count


def _check_declared_size(path: Path) -> None:
    """Opens the file with every decoder disabled, because FFmpeg otherwise decodes a frame to probe the stream."""
    silence_opencv_log()  # FFmpeg would report the disabled decoder
    with set_capture_options(codec_whitelist="none"):
        capture = cv2.VideoCapture(to_opencv_path(path), cv2.CAP_FFMPEG)
    try:
        _check_frame_size(capture, str(path))
    finally:
        capture.release()


def _check_frame_size(capture: cv2.VideoCapture, name: str) -> None:
    width = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH))
    height = int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
    if width > 0 and height > 0:
        try:
            check_image_size(width, height)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None


class VideoReader:
    """Applies a video's display metadata to the images of an open capture. `name` appears in messages."""

    def __init__(self, capture: cv2.VideoCapture, name: str, mirror_matrix: np.ndarray | None = None) -> None:
        _check_frame_size(capture, name)
        self.capture = capture
        self.frame_count = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT))) or None
        self._name = name
        self._mirror_matrix = mirror_matrix
        # OpenCV takes a mirror matrix for a rotation. Its automatic rotation is off by default in 4.11.
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, int(mirror_matrix is None))
        if mirror_matrix is None:
            self._is_transposed = capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
        else:
            self._is_transposed = bool(mirror_matrix[0, 0] == 0)
        numerator = capture.get(cv2.CAP_PROP_SAR_NUM)
        denominator = capture.get(cv2.CAP_PROP_SAR_DEN)
        self._pixel_aspect_ratio = numerator / denominator if numerator > 0 and denominator > 0 else 1.0

    def read_image(self) -> np.ndarray | None:
        """Returns None for a corrupt frame and at the end."""
        is_read, image = self.capture.read()
        if not is_read:
            return None
        if self._mirror_matrix is not None:
            x_sign, y_sign = self._mirror_matrix.sum(axis=0).clip(-1, 1) | 1
            image = image.swapaxes(0, 1) if self._is_transposed else image
            image = np.ascontiguousarray(image[::y_sign, ::x_sign])
        elif HAS_INVERTED_ROTATION and self._is_transposed:
            image = cv2.rotate(image, cv2.ROTATE_180)
        return resample_to_square_pixels(image, self._pixel_aspect_ratio, self._is_transposed)

    def read_frames(self, raw_rate_hz: float | None = None) -> Iterator[Frame]:
        """Reads to the end, past corrupt frames. A raw stream has no stamps, so `raw_rate_hz` defines them."""
        rate_hz = raw_rate_hz or self.capture.get(cv2.CAP_PROP_FPS)
        period = 1 / (rate_hz if rate_hz > 0 else DEFAULT_FRAME_RATE_HZ)
        stamp = previous_position = -period
        index = failure_count = 0
        has_corrupt_frame = False
        try:
            while failure_count < MAX_CONSECUTIVE_READ_FAILURES:
                image = self.read_image()
                if image is None:
                    failure_count += 1
                    continue
                has_corrupt_frame |= failure_count > 0
                failure_count = 0
                # OpenCV up to 4.6 reports position 0 for a file's last frames.
                position = self.capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                stamp = position if position > previous_position and not raw_rate_hz else stamp + period
                previous_position = position
                yield Frame(image, round(stamp * 1e9), image.copy, index=index)
                index += 1
        finally:
            self.capture.release()
        declared_count = self.frame_count or 0
        is_truncated = index < declared_count and stamp + period < declared_count * period - DURATION_TOLERANCE_SECONDS
        if index and (is_truncated or has_corrupt_frame):
            message = "%s is truncated or corrupt: decoded %d frames, up to %.1f s of the declared %.1f s"
            log.warning(message, self._name, index, stamp + period, declared_count * period)
