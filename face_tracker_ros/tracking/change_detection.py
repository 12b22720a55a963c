"""Frame differencing on log-intensity thumbnails."""

import math

import numpy as np

from face_tracker_ros.jit import vector_kernel
from face_tracker_ros.networks.detector import FaceDetector, Region

MIN_PIXEL_CHANGE = 0.1  # in log intensity
SCENE_THUMBNAIL_SIZE_PX = 24  # on the longer side
MIN_CUT_FRACTION_INCREASE = 0.4
MIN_REFERENCE_PERIOD_SECONDS = 0.15
MIN_CUT_INTERVAL_SECONDS = 0.25  # a flickering light must not cause a complete search in every other frame


class SceneCutDetector:
    """A cut is a sudden increase in the fraction of changed pixels. A panning camera changes many, but steadily."""

    def __init__(self, detector: FaceDetector) -> None:
        width, height = detector.upright_size
        scale = max(width, height) / SCENE_THUMBNAIL_SIZE_PX
        self._detector = detector
        self._region = Region(scale, 0, 0, math.ceil(width / scale), math.ceil(height / scale))
        self._thumbnail: np.ndarray | None = None
        self._thumbnail_time = -math.inf
        self._changed_fraction = 0.0
        self._cut_time = -math.inf

    def update_reference(self, image: np.ndarray, time: float) -> None:
        """Keep the previous image recent while cuts are not tested for."""
        if time - self._thumbnail_time > MIN_REFERENCE_PERIOD_SECONDS:
            self.detect_cut(image, time)

    def detect_cut(self, image: np.ndarray, time: float) -> bool:
        """Compare with the previous image given. The first image is a cut."""
        previous_thumbnail = self._thumbnail
        self._thumbnail = self._detector.sample_region(image, self._region)
        self._thumbnail_time = time
        if previous_thumbnail is None:
            return True
        previous_fraction = self._changed_fraction
        self._changed_fraction = count_changed_pixels(self._thumbnail, previous_thumbnail) / self._region.pixel_count
        is_sudden = self._changed_fraction - previous_fraction > MIN_CUT_FRACTION_INCREASE
        if not is_sudden or time - self._cut_time < MIN_CUT_INTERVAL_SECONDS:
            return False
        self._cut_time = time
        return True


@vector_kernel
def count_changed_pixels(thumbnail: np.ndarray, reference: np.ndarray) -> int:
    current = thumbnail.reshape(-1)
    previous = reference.reshape(-1)
    count = 0
    for i in range(len(current)):
        count += abs(current[i] - previous[i]) > np.float32(MIN_PIXEL_CHANGE)
    return count
