"""Reads a local camera."""

import time
from collections.abc import Iterator
from itertools import count

import cv2

from face_tracker_ros.structures.frame import Frame


def open_camera(device_index: int) -> Iterator[Frame]:
    capture = cv2.VideoCapture(device_index)
    if not capture.isOpened():
        raise OSError(
            f"cannot open camera {device_index}: check that /dev/video{device_index} exists, is readable and not in use"
        )
    return _read_frames(capture, device_index)


def _read_frames(capture: cv2.VideoCapture, device_index: int) -> Iterator[Frame]:
    clock_offset_ns = time.time_ns() - time.monotonic_ns()  # stamps are wall-clock times that never jump
    try:
        for index in count():
            is_read, image = capture.read()
            if not is_read:
                raise OSError(f"camera {device_index} stopped delivering images")
            yield Frame(image, clock_offset_ns + time.monotonic_ns(), image.copy, index=index)
    finally:
        capture.release()
