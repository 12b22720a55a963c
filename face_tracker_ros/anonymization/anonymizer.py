"""Delays a stream of frames, so that a head is masked before it is first detected, too."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from face_tracker_ros.anonymization.head_detector import Circle, detect_heads
from face_tracker_ros.anonymization.mask_tracker import HeadObservation, MaskTracker, create_observation
from face_tracker_ros.structures.frame import Frame
from face_tracker_ros.structures.frame_timer import FrameTimer
from face_tracker_ros.structures.results import FrameResult

# The buffer holds up to twice the look-ahead, and releases its older half.
LOOK_AHEAD_SECONDS = 3.0
MAX_LOOK_AHEAD_FRAME_COUNT = 180
BUFFER_JPEG_QUALITY = 95  # raw 1080p frames would take over 1 GB
MASK_COLOR = (72, 61, 55)
MAX_MASK_COORDINATE_PX = 30000  # OpenCV's limit for a circle is not much higher
NO_IMAGE = np.zeros((0, 0, 3), np.uint8)

TrackedFrame = tuple[Frame, FrameResult]


class BufferedFrame(NamedTuple):
    frame: Frame  # without its images
    result: FrameResult
    jpeg: np.ndarray
    observation: HeadObservation
    forward_masks: list[Circle]


def anonymize_frames(tracked_frames: Iterable[TrackedFrame], image_rotation_deg: int) -> Iterator[TrackedFrame]:
    """Yield the same frames with masked images, and their results without textures.

    If the source fails, the buffered frames are yielded before its error is raised.
    """
    timer = FrameTimer()
    forward_tracker = MaskTracker()
    buffer: list[BufferedFrame] = []
    try:
        for frame, result in tracked_frames:
            timer.advance_time(frame.stamp)
            bgr = frame.get_bgr_image()
            observation = create_observation(bgr, timer.time, detect_heads(frame.image, result, image_rotation_deg))
            buffer.append(
                BufferedFrame(
                    frame=replace(frame, image=NO_IMAGE, get_bgr_image=NO_IMAGE.copy, depth=None),
                    result=replace(result, get_debug_textures=dict),
                    jpeg=cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, BUFFER_JPEG_QUALITY])[1],
                    observation=observation,
                    forward_masks=forward_tracker.update_masks(observation),
                )
            )
            release_count = len(buffer) // 2
            look_ahead_seconds = timer.time - buffer[release_count].observation.time
            if look_ahead_seconds >= LOOK_AHEAD_SECONDS or release_count >= MAX_LOOK_AHEAD_FRAME_COUNT:
                yield from _release_frames(buffer, release_count)
    except (OSError, ValueError):
        yield from _release_frames(buffer, len(buffer))
        raise
    yield from _release_frames(buffer, len(buffer))


def _release_frames(buffer: list[BufferedFrame], count: int) -> Iterator[TrackedFrame]:
    """Remove the oldest `count` frames, and mask them by a backward pass over the whole buffer."""
    backward_tracker = MaskTracker()
    backward_masks = [backward_tracker.update_masks(buffered.observation) for buffered in reversed(buffer)]
    for _ in range(count):
        buffered = buffer.pop(0)
        image = cv2.imdecode(buffered.jpeg, cv2.IMREAD_COLOR)
        assert image is not None
        for mask in buffered.forward_masks + backward_masks.pop():
            u, v, radius = np.clip(mask, -MAX_MASK_COORDINATE_PX, MAX_MASK_COORDINATE_PX).round().astype(int).tolist()
            cv2.circle(image, (u, v), radius, MASK_COLOR, cv2.FILLED)
        yield replace(buffered.frame, image=image, get_bgr_image=image.copy), buffered.result
