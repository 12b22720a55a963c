"""Runs the face detector on one tile of an image pyramid."""

import math
from typing import NamedTuple

import numpy as np

from face_tracker_ros.geometry.camera import Camera, back_project_pixel
from face_tracker_ros.geometry.head_state import CROP_WIDTH_M, EXPRESSION_COUNT, SHAPE_COUNT, HeadState
from face_tracker_ros.geometry.image_sampling import IMAGE_TYPE
from face_tracker_ros.intrinsics import load_byte
from face_tracker_ros.jit import PrecompiledKernel, kernel
from face_tracker_ros.networks.onnx_session import run_model
from face_tracker_ros.networks.tensor_format import (
    DETECTOR_BLACK_LEVEL,
    DETECTOR_STRIDE_PX,
    LOG_SIZE_MAP,
    OFFSET_U_MAP,
    OFFSET_V_MAP,
    ROLL_MAP,
    SCORE_MAP,
)
from face_tracker_ros.structures.measurements import Detection

# The detector's input value for each sum of four uint8 samples.
LOG_INTENSITY_TABLE = np.log((np.arange(4 * 255 + 1) / 4 + DETECTOR_BLACK_LEVEL) / 128).astype(np.float32)


class Region(NamedTuple):
    """A rectangle of one pyramid level of the upright image, in that level's pixels."""

    scale: float  # image pixels per level pixel
    left: int
    top: int
    width: int
    height: int

    @property
    def pixel_count(self) -> int:
        return self.width * self.height


class FaceDetector:
    def __init__(self, camera: Camera, image_rotation_deg: int) -> None:
        self.camera = camera
        self._quarter_turns = image_rotation_deg // 90
        is_sideways = self._quarter_turns % 2 == 1
        self.upright_size = (camera.height, camera.width) if is_sideways else (camera.width, camera.height)

    def sample_region(self, image: np.ndarray, region: Region) -> np.ndarray:
        """Return the detector's input for a region."""
        level = np.empty((region.height, region.width), np.float32)
        scale, left, top, _, _ = region
        _downsample_kernel.call(image, self._quarter_turns, float(scale), left, top, LOG_INTENSITY_TABLE, level)
        return level

    def detect_faces(self, image: np.ndarray, region: Region, min_score: float) -> list[Detection]:
        """Return the detections in a region, by descending score."""
        maps = run_model("detector", self.sample_region(image, region)[None, None])[0]
        detections = []
        for score, u, v, size, roll in list_local_maxima(maps, min_score):
            image_u = (region.left + u + 0.5) * region.scale - 0.5
            image_v = (region.top + v + 0.5) * region.scale - 0.5
            detections.append(Detection(score, self._compute_frontal_pose(image_u, image_v, size * region.scale, roll)))
        return sorted(detections, key=lambda detection: -detection.score)

    def _compute_frontal_pose(self, u: float, v: float, size_px: float, roll_rad: float) -> HeadState:
        """Convert a detection in the upright image to a head in the camera frame that faces the camera."""
        width, height = self.upright_size
        for _ in range(self._quarter_turns):
            u, v = v, width - 1 - u
            width, height = height, width
            roll_rad -= math.pi / 2
        intrinsics = self.camera.packed_intrinsics
        x, y, z = back_project_pixel(intrinsics, u, v)
        above_x, above_y, above_z = back_project_pixel(intrinsics, u + math.sin(roll_rad), v - math.cos(roll_rad))
        radians_per_pixel = math.hypot(above_x - x, above_y - y, above_z - z) + 1e-12
        up_x = (above_x - x) / radians_per_pixel
        up_y = (above_y - y) / radians_per_pixel
        up_z = (above_z - z) / radians_per_pixel
        # The columns are the head's x axis, z cross x, and its z axis.
        rotation = np.array(
            [[-x, up_z * y - up_y * z, up_x], [-y, up_x * z - up_z * x, up_y], [-z, up_y * x - up_x * y, up_z]]
        )
        distance_m = CROP_WIDTH_M / (size_px * radians_per_pixel)
        position = np.array([distance_m * x, distance_m * y, distance_m * z])
        return HeadState(rotation, position, np.zeros(EXPRESSION_COUNT + SHAPE_COUNT))


@kernel
def downsample_log_intensity(
    image: np.ndarray, quarter_turns: int, scale: float, left: int, top: int, log_table: np.ndarray, level: np.ndarray
) -> None:
    """Fill `level`, a region of the image turned clockwise. A pixel is the log of the mean of 2x2 green samples."""
    # The upright image, in bytes from the first of `image`.
    origin = image.strides[2] * min(1, image.shape[2] - 1)
    height, width, _ = image.shape
    row_step, column_step, _ = image.strides
    for _ in range(quarter_turns):
        origin += (height - 1) * row_step
        row_step, column_step = column_step, -row_step
        height, width = width, height
    columns = np.empty(2 * level.shape[1], np.int64)
    for i in range(len(columns)):
        columns[i] = column_step * min(int((left + 0.25 + 0.5 * i) * scale), width - 1)
    for y in range(level.shape[0]):
        upper = origin + row_step * min(int((top + y + 0.25) * scale), height - 1)
        lower = origin + row_step * min(int((top + y + 0.75) * scale), height - 1)
        for x in range(level.shape[1]):
            first, second = columns[2 * x], columns[2 * x + 1]
            total = load_byte(image, upper + first) + load_byte(image, upper + second)
            total += load_byte(image, lower + first) + load_byte(image, lower + second)
            level[y, x] = log_table[total]


_downsample_kernel = PrecompiledKernel(downsample_log_intensity, IMAGE_TYPE)


def list_local_maxima(maps: np.ndarray, min_score: float) -> list[list[float]]:
    """Apply 3x3 non-maximum suppression. Return rows of score, u, v, size and roll, in the level's pixels."""
    rows = np.empty((maps.shape[1] * maps.shape[2], 5))
    row_count = _extract_local_maxima(maps, min_score, rows)
    return rows[:row_count].tolist()


@kernel
def _extract_local_maxima(maps: np.ndarray, min_score: float, rows: np.ndarray) -> int:
    logits = maps[SCORE_MAP]
    min_logit = math.log(min_score / (1 - min_score))
    row_count = 0
    for y in range(logits.shape[0]):
        for x in range(logits.shape[1]):
            if logits[y, x] < min_logit:
                continue
            max_logit = logits[y, x]
            for neighbor_y in range(max(y - 1, 0), min(y + 2, logits.shape[0])):
                for neighbor_x in range(max(x - 1, 0), min(x + 2, logits.shape[1])):
                    max_logit = max(max_logit, logits[neighbor_y, neighbor_x])
            if logits[y, x] == max_logit:
                rows[row_count, 0] = 1 / (1 + math.exp(-max_logit))
                rows[row_count, 1] = (x + 0.5 + maps[OFFSET_U_MAP, y, x]) * DETECTOR_STRIDE_PX - 0.5
                rows[row_count, 2] = (y + 0.5 + maps[OFFSET_V_MAP, y, x]) * DETECTOR_STRIDE_PX - 0.5
                rows[row_count, 3] = math.exp(maps[LOG_SIZE_MAP, y, x]) * DETECTOR_STRIDE_PX
                rows[row_count, 4] = maps[ROLL_MAP, y, x]
                row_count += 1
    return row_count
