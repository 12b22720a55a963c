"""Divides the image pyramid into tiles, and spreads their detection over the frames."""

import math
from collections.abc import Iterator
from itertools import cycle

import numpy as np

from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.geometry.head_state import CROP_WIDTH_M
from face_tracker_ros.geometry.mesh import EYE_SPAN_M
from face_tracker_ros.networks.detector import FaceDetector, Region
from face_tracker_ros.networks.tensor_format import DETECTOR_FACE_SIZES_PX, DETECTOR_STRIDE_PX
from face_tracker_ros.structures.measurements import Detection
from face_tracker_ros.tracking.change_detection import count_changed_pixels

HIGH_SCORE_THRESHOLD = 0.4
LOW_SCORE_THRESHOLD = 0.22

# With min_face_size 0, the smallest eye span is the lesser of these two.
AUTOMATIC_EYE_SPAN_PX = 22
AUTOMATIC_FACE_SIZE = 1 / 32  # of the image's longer side
LEVEL_SCALE_RATIO = 3.3  # less than the ratio of DETECTOR_FACE_SIZES_PX, so that the levels overlap
MIN_LEVEL_SCALE = 0.7
MAX_FACE_TO_IMAGE_RATIO = 2.5  # of the crop's width to the image's shorter side

# In a level's pixels.
MIN_FACE_SIZE_PX = 1.08 * DETECTOR_FACE_SIZES_PX[0]  # of the crop's width; the margin is for small heads
MAX_TILE_SIZE_PX = 232
TILE_OVERLAP_PX = 32
REDETECTION_FACE_SIZE_PX = 20
MAX_REDETECTION_WIDTH_PX = 160

# The cost of a search is counted in the level pixels that the detector processes.
MAX_LEVEL_PIXELS_PER_SECOND = 100_000
FRAME_BUDGET_PIXELS_PER_SECOND = 300_000  # a frame starts no further tile once it has used its share of this
MIN_LEVEL_PERIOD_SECONDS = 0.13
CACHED_TILE_COST_FRACTION = 0.2
# The detector covers a roll of about 50 degrees. Faces beyond that are rare, and are searched for this much less often,
# in the image rotated by a quarter turn each way.
SIDEWAYS_PERIOD_FACTOR = 7.0

THUMBNAIL_FACTOR = 2  # the smallest face still spans 7x7 thumbnail pixels
MAX_CHANGED_PIXEL_COUNT = 3  # in a thumbnail that counts as unchanged
CACHE_TTL_SECONDS = 5.0


class PyramidTile:
    """A region, with the cached detections of its last detector run."""

    def __init__(self, detector: FaceDetector, region: Region) -> None:
        scale, *bounds = region
        self.region = region
        self.run_time = -math.inf
        self._detector = detector
        self._thumbnail_region = Region(scale * THUMBNAIL_FACTOR, *(bound // THUMBNAIL_FACTOR for bound in bounds))
        self._thumbnail: np.ndarray | None = None
        self._detections: list[Detection] = []

    def run_detector(self, image: np.ndarray, time: float) -> list[Detection]:
        self._update_cache(image, self._detector.sample_region(image, self._thumbnail_region), time)
        return self._detections

    def detect_with_cache(self, image: np.ndarray, time: float) -> list[Detection]:
        """Reuse the detections if the tile is unchanged.

        A changing tile gives a low-scoring face another chance on each run. An unchanged one does not, so its best
        low-scoring detection is returned too.
        """
        thumbnail = self._detector.sample_region(image, self._thumbnail_region)
        has_changed = (
            self._thumbnail is not None and count_changed_pixels(thumbnail, self._thumbnail) > MAX_CHANGED_PIXEL_COUNT
        )
        if has_changed or time > self.run_time + CACHE_TTL_SECONDS:
            self._update_cache(image, thumbnail, time)
        high_score_count = sum(detection.score > HIGH_SCORE_THRESHOLD for detection in self._detections)
        return self._detections[: high_score_count + (not has_changed)]

    def _update_cache(self, image: np.ndarray, thumbnail: np.ndarray, time: float) -> None:
        self.run_time = time
        self._thumbnail = thumbnail
        self._detections = self._detector.detect_faces(image, self.region, LOW_SCORE_THRESHOLD)


class PyramidLevel:
    """One scale of one orientation. Its tiles are visited in turn, and each visit delays the next by its cost."""

    def __init__(self, detector: FaceDetector, scale: float, period_factor: float) -> None:
        image_width, image_height = detector.upright_size
        self.tiles = [
            PyramidTile(detector, Region(scale, left, top, width, height))
            for top, height in _split_axis(image_height / scale)
            for left, width in _split_axis(image_width / scale)
        ]
        self.min_face_size_px = scale * MIN_FACE_SIZE_PX
        self.max_face_size_px = self.min_face_size_px * LEVEL_SCALE_RATIO  # larger ones are the next level's
        self.tile_cycle = cycle(self.tiles)
        self.visit_time = -math.inf
        self.delay_seconds = 0.0
        self._period_factor = period_factor

    def record_visit(self, time: float, cost_px: float) -> None:
        self.visit_time = time
        min_delay_seconds = MIN_LEVEL_PERIOD_SECONDS / len(self.tiles)
        self.delay_seconds = self._period_factor * max(cost_px / MAX_LEVEL_PIXELS_PER_SECOND, min_delay_seconds)


def compute_min_eye_span_px(width: int, height: int, min_face_size: float) -> float:
    if min_face_size:
        return min_face_size * max(width, height)
    return min(AUTOMATIC_EYE_SPAN_PX, AUTOMATIC_FACE_SIZE * max(width, height))


def compute_level_scales(width: int, height: int, min_face_size: float) -> list[float]:
    """Return scales for all face sizes from `min_face_size` to larger than the image, the coarsest first."""
    min_size_px = compute_min_eye_span_px(width, height, min_face_size) * CROP_WIDTH_M / EYE_SPAN_M
    scales = [max(min_size_px / MIN_FACE_SIZE_PX, MIN_LEVEL_SCALE)]
    while scales[-1] * DETECTOR_FACE_SIZES_PX[1] < MAX_FACE_TO_IMAGE_RATIO * min(width, height):
        scales.append(scales[-1] * LEVEL_SCALE_RATIO)
    return scales[::-1]


def _round_up_to_stride(length_px: float) -> int:
    return math.ceil(length_px / DETECTOR_STRIDE_PX) * DETECTOR_STRIDE_PX


def _split_axis(length_px: float) -> Iterator[tuple[int, int]]:
    """Yield the start and the length of each of the equal, overlapping tiles along one axis of a level."""
    length_px = _round_up_to_stride(length_px)
    tile_count = max(math.ceil((length_px - TILE_OVERLAP_PX) / (MAX_TILE_SIZE_PX - TILE_OVERLAP_PX)), 1)
    step_px = _round_up_to_stride((length_px - TILE_OVERLAP_PX) / tile_count)
    for index in range(tile_count):
        yield index * step_px, min(step_px + TILE_OVERLAP_PX, length_px - index * step_px)


class TileSchedule:
    def __init__(self, camera: Camera, image_rotation_deg: int, min_face_size: float) -> None:
        self.detector = FaceDetector(camera, image_rotation_deg)
        scales = compute_level_scales(camera.width, camera.height, min_face_size)
        self.upright_levels = [PyramidLevel(self.detector, scale, 1.0) for scale in scales]
        self.sideways_levels = []
        for offset_deg in (90, 270):
            detector = FaceDetector(camera, (image_rotation_deg + offset_deg) % 360)
            self.sideways_levels += [PyramidLevel(detector, scale, SIDEWAYS_PERIOD_FACTOR) for scale in scales]
        self.levels = self.upright_levels + self.sideways_levels

    def run_all_tiles(
        self, image: np.ndarray, time: float, levels: list[PyramidLevel] | None = None
    ) -> list[Detection]:
        """Search `levels`, or all levels."""
        detections = []
        for level in levels or self.levels:
            for tile in level.tiles:
                detections += tile.run_detector(image, time)
            level.record_visit(time, level.tiles[-1].region.pixel_count)
        return detections

    def list_due_times(self, delay_factors: list[float]) -> list[float]:
        """Return when each level's next tile is due. `delay_factors` slow each level down."""
        return [
            level.visit_time + factor * level.delay_seconds
            for level, factor in zip(self.levels, delay_factors, strict=True)
        ]

    def run_due_tiles(
        self, image: np.ndarray, time: float, frame_seconds: float, delay_factors: list[float]
    ) -> list[Detection]:
        """Visit the most overdue tiles, within the budget of a frame that lasts `frame_seconds`."""
        detections: list[Detection] = []
        budget_px = FRAME_BUDGET_PIXELS_PER_SECOND * frame_seconds
        # A visit is backdated to when it was due, so that a slow camera gets several tiles of a level per frame.
        min_visit_time = time - min(frame_seconds, MIN_LEVEL_PERIOD_SECONDS)
        while budget_px > 0:
            due_times = self.list_due_times(delay_factors)
            due_time = min(due_times)
            if due_time >= time:
                break
            level = self.levels[due_times.index(due_time)]
            tile = next(level.tile_cycle)
            detections += tile.detect_with_cache(image, time)
            cost_px = tile.region.pixel_count * (1 if tile.run_time == time else CACHED_TILE_COST_FRACTION)
            level.record_visit(max(due_time, min_visit_time), cost_px)
            budget_px -= cost_px
        return detections

    def detect_at_scale(self, image: np.ndarray, face_size_px: float) -> list[Detection]:
        """Search one level of the whole image, for faces from slightly under `face_size_px` to much larger."""
        width, height = self.detector.upright_size
        scale = max(face_size_px / REDETECTION_FACE_SIZE_PX, max(width, height) / MAX_REDETECTION_WIDTH_PX)
        region = Region(scale, 0, 0, _round_up_to_stride(width / scale), _round_up_to_stride(height / scale))
        return self.detector.detect_faces(image, region, HIGH_SCORE_THRESHOLD)
