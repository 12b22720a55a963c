"""Finds why a face was lost: an occlusion, the person's own exit from the image, or a turn of the camera.

A person who walks past while looking at the camera moves as if the camera turned, so only the background can tell.
"""

import math
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from face_tracker_ros.structures.results import Face
from face_tracker_ros.structures.sensor_frame import SensorFrame

LOST = "lost"
OUT_OF_VIEW = "out_of_view"
CAMERA_TURNED = "camera_turned"

THUMBNAIL_SIDE_PX = 48  # the longer one
THUMBNAIL_PERIOD_SECONDS = 0.09
THUMBNAIL_COUNT = 6
MIN_SHIFT_FRACTION = 0.04  # of the image's width; about two pixels of a thumbnail
MAX_THUMBNAIL_AGE_SECONDS = 1.0
BORDER_MARGIN = 0.05  # in face sizes
EXTRAPOLATION_SECONDS = 0.3  # blur loses a fast face before it reaches the image's border
PERSON_HALF_WIDTH = 1.6  # in face sizes; this column is not background
MAX_SHIFT_DEVIATION = 0.6  # of the background's shift from the face's, as a fraction of the latter
MIN_OVERLAP_FRACTION = 0.3  # of the background pixels, for a shift to be tested
MAX_SHIFTED_ERROR_RATIO = 0.5  # of the squared difference at the best shift to that at no shift
NOISE_VARIANCE = 9.0  # in squared gray levels; a plain wall gives no evidence


class Thumbnail(NamedTuple):
    gray: np.ndarray
    positions: dict[int, np.ndarray]  # by face id
    time: float


class DepartureClassifier:
    def __init__(self) -> None:
        self.next_record_time = -math.inf
        self._thumbnails: deque[Thumbnail] = deque(maxlen=THUMBNAIL_COUNT)

    def record_frame(self, frame: SensorFrame, faces: Iterable[Face]) -> None:
        positions = {face.id: face.position.copy() for face in faces}
        self._thumbnails.append(Thumbnail(_sample_thumbnail(frame.image), positions, frame.time))
        self.next_record_time = frame.time + THUMBNAIL_PERIOD_SECONDS

    def classify_loss(self, last_face: Face, last_seen_time: float, frame: SensorFrame) -> str:
        """Return the reason that a face of the previous frame is not in `frame`."""
        thumbnail, velocity_px = self._measure_face_velocity(last_face, last_seen_time)
        box_px = np.reshape(last_face.bounding_box, (2, 2))
        face_size_px = box_px[1].max()
        image_size_px = last_face.camera.width, last_face.camera.height
        travel_px = velocity_px * EXTRAPOLATION_SECONDS
        low_px = box_px[0] - BORDER_MARGIN * face_size_px + travel_px.clip(max=0)
        high_px = box_px.sum(0) + BORDER_MARGIN * face_size_px + travel_px.clip(min=0)
        if (low_px > 0).all() and (high_px < image_size_px).all():
            return LOST
        current = _sample_thumbnail(frame.image)
        if current.shape != thumbnail.gray.shape:
            return OUT_OF_VIEW
        stride = _compute_stride(frame.image)
        face_u = last_face.camera.project(last_face.position)[0, 0]
        distances_px = abs(np.arange(current.shape[1]) * stride - face_u)
        mask = np.broadcast_to(distances_px > PERSON_HALF_WIDTH * face_size_px, current.shape)
        shift = velocity_px * (frame.time - thumbnail.time) / stride
        return CAMERA_TURNED if has_shifted(thumbnail.gray, current, mask, shift) else OUT_OF_VIEW

    def _measure_face_velocity(self, face: Face, time: float) -> tuple[Thumbnail, np.ndarray]:
        """Return the newest thumbnail since which the face has clearly moved, and its pixels per second since then."""
        for thumbnail in reversed(self._thumbnails):
            if face.id in thumbnail.positions and 0 < time - thumbnail.time < MAX_THUMBNAIL_AGE_SECONDS:
                shift_px = (face.camera.project(face.position) - face.camera.project(thumbnail.positions[face.id]))[0]
                if np.hypot(*shift_px) > MIN_SHIFT_FRACTION * face.camera.width:
                    return thumbnail, shift_px / (time - thumbnail.time)
        return self._thumbnails[-1], np.zeros(2)


def has_shifted(previous: np.ndarray, current: np.ndarray, mask: np.ndarray, expected_shift: np.ndarray) -> bool:
    """Test whether a shift near `expected_shift` (u, v) explains the pixels in `mask` clearly better than none."""
    shape = 2 * mask.shape[0], 2 * mask.shape[1]
    powers = np.arange(3)[:, None, None]
    first = np.fft.rfft2(mask * previous.astype(float) ** powers, shape).conj()
    second = np.fft.rfft2(mask * current.astype(float) ** powers, shape)
    # For each shift: the count, the sum and the sum of squares of the differences in the overlap.
    spectra = (
        first[0] * second[0],
        first[0] * second[1] - first[1] * second[0],
        first[0] * second[2] - 2 * first[1] * second[1] + first[2] * second[0],
    )
    counts, sums, squares = np.fft.irfft2(spectra, shape)
    errors = squares / counts.clip(1) - (sums / counts.clip(1)) ** 2 + NOISE_VARIANCE
    shifts_v, shifts_u = (np.fft.fftfreq(size, 1 / size) for size in shape)
    deviations = np.hypot(shifts_u - expected_shift[0], shifts_v[:, None] - expected_shift[1])
    is_tested = deviations < MAX_SHIFT_DEVIATION * np.hypot(*expected_shift)
    is_tested &= counts > max(MIN_OVERLAP_FRACTION * counts[0, 0], 1)
    return bool((errors[is_tested] < MAX_SHIFTED_ERROR_RATIO * errors[0, 0]).any())


def _compute_stride(image: np.ndarray) -> int:
    return max(max(image.shape[:2]) // THUMBNAIL_SIDE_PX, 1)


def _sample_thumbnail(image: np.ndarray) -> np.ndarray:
    stride = _compute_stride(image)
    return image[::stride, ::stride, min(image.shape[2] - 1, 1)].copy()  # green, in both RGB and BGR
