"""Crops both eyes from the full image, and runs the eye network on them. eye_format.py describes the tensors."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from face_tracker_ros.geometry.camera import project_point
from face_tracker_ros.geometry.image_sampling import IMAGE_TYPE, sample_gray
from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.jit import Handle, PrecompiledKernel, create_handle, inline_kernel, kernel, vector_kernel
from face_tracker_ros.networks import eye_format
from face_tracker_ros.networks.eye_format import CONTRAST_FLOOR, CROP_HEIGHT_PX, CROP_PIXEL_MM, CROP_WIDTH_PX
from face_tracker_ros.networks.onnx_session import get_bound_model
from face_tracker_ros.structures.sensor_frame import SensorFrame

CROP_PIXEL_M = CROP_PIXEL_MM / 1000
CROPS_SHAPE = (2, 1, CROP_HEIGHT_PX, CROP_WIDTH_PX)
HEAD_SHAPE = (1, 2)
# The network is skipped while no block's mean has changed by more, in standard deviations of the crop.
MAX_STATIC_BLOCK_DIFFERENCE = 0.25
# Head motion alone causes larger changes. Up to this one, the network runs at a limited rate; a blink exceeds it.
MAX_RATE_LIMITED_BLOCK_DIFFERENCE = 0.5
RATE_LIMIT_PERIOD_SECONDS = 0.07
BLOCK_SIZE_PX = 4
MAX_CACHE_AGE_SECONDS = 0.3
CENTER_ROW, COLUMN_STEP_ROW, ROW_STEP_ROW = range(3)  # of a crop's affine map, whose columns are the image's u and v


class EyePrediction(NamedTuple):
    """Angles are in the crop frame, from the direction to the camera. Pairs are (right, left)."""

    gaze_yaw_rad: float
    gaze_pitch_rad: float
    gaze_error_rad: float  # expected
    closures: tuple[float, float]
    closure_errors: tuple[float, float]  # expected
    visibilities: tuple[float, float]
    openings_mm: tuple[float, float]  # between the lids


class EyeBuffers(NamedTuple):
    crop_from_camera: np.ndarray
    head: np.ndarray  # the network's two inputs
    crops: np.ndarray
    reference_crops: np.ndarray  # at the last inference
    corner_indices: np.ndarray


class EyeNetwork:
    """Holds one face's input buffers, and the last prediction, which is reused while the crops are unchanged."""

    def __init__(self) -> None:
        self.crop_from_camera = np.eye(3)
        self.pixels_per_meter = 0.0  # of the image, at the eyes
        self._head = np.zeros(HEAD_SHAPE, np.float32)
        self._crops = np.zeros(CROPS_SHAPE, np.float32)
        self._reference_crops = np.zeros(CROPS_SHAPE, np.float32)
        self._handle = create_handle(
            EyeBuffers(self.crop_from_camera, self._head, self._crops, self._reference_crops, get_corner_indices())
        )
        self._prediction: EyePrediction | None = None
        self._prediction_time = -math.inf

    @property
    def facing_rad(self) -> float:
        """The angle between the head's forward axis and the direction to the camera, up to a right angle."""
        return math.asin(min(math.hypot(self._head.item(0), self._head.item(1)), 1.0))

    def predict_eyes(self, frame: SensorFrame, camera_from_head: np.ndarray, vertices: np.ndarray) -> EyePrediction:
        self.pixels_per_meter, difference = _crop_eyes_kernel.call(
            frame.image, frame.camera.packed_intrinsics, camera_from_head, vertices, self._handle
        )
        age_seconds = frame.time - self._prediction_time
        is_rate_limited = age_seconds < RATE_LIMIT_PERIOD_SECONDS
        max_difference = MAX_RATE_LIMITED_BLOCK_DIFFERENCE if is_rate_limited else MAX_STATIC_BLOCK_DIFFERENCE
        if self._prediction is None or age_seconds > MAX_CACHE_AGE_SECONDS or difference > max_difference:
            model = get_bound_model("eyes", CROPS_SHAPE, HEAD_SHAPE)
            crops, head = model.inputs
            crops[...] = self._reference_crops[...] = self._crops
            head[...] = self._head
            self._prediction = decode_output(model.run_inference().tolist())
            self._prediction_time = frame.time
        return self._prediction


def decode_output(output: list[float]) -> EyePrediction:
    closures = eye_format.CLOSURE_LOGITS
    errors = eye_format.CLOSURE_LOG_ERRORS
    visibilities = eye_format.VISIBILITY_LOGITS
    return EyePrediction(
        output[eye_format.GAZE_ANGLES],
        output[eye_format.GAZE_ANGLES + 1],
        math.exp(output[eye_format.GAZE_LOG_ERROR]),
        (compute_sigmoid(output[closures]), compute_sigmoid(output[closures + 1])),
        (math.exp(output[errors]), math.exp(output[errors + 1])),
        (compute_sigmoid(output[visibilities]), compute_sigmoid(output[visibilities + 1])),
        (10 * output[eye_format.OPENINGS], 10 * output[eye_format.OPENINGS + 1]),
    )


def compute_sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(0.5 * logit)  # exp would overflow


@cache
def get_corner_indices() -> np.ndarray:
    """Return the mesh's vertex indices as (right or left eye, outer or inner corner)."""
    get_index = load_mesh().get_vertex_index
    return np.array([[get_index(f"{side}_eye_outer"), get_index(f"{side}_eye_inner")] for side in ("right", "left")])


@kernel
def _crop_eyes(
    image: np.ndarray, intrinsics: np.ndarray, camera_from_head: np.ndarray, vertices: np.ndarray, handle: Handle
) -> tuple[float, float]:
    """Fill the EyeBuffers in `handle`. Return the pixels per meter, and the change since the last inference."""
    crop_from_camera, head, crops, reference_crops, corner_indices = handle.value
    affines = np.empty((2, 3, 2), np.float32)
    pixels_per_meter = compute_crop_geometry(
        intrinsics, camera_from_head, vertices, corner_indices, crop_from_camera, head, affines
    )
    return pixels_per_meter, sample_eye_crops(image, affines, crops, reference_crops)


_crop_eyes_kernel = PrecompiledKernel(_crop_eyes, IMAGE_TYPE)


@inline_kernel
def compute_crop_geometry(
    intrinsics: np.ndarray,
    camera_from_head: np.ndarray,
    vertices: np.ndarray,
    corner_indices: np.ndarray,
    crop_from_camera: np.ndarray,
    head: np.ndarray,
    affines: np.ndarray,
) -> float:
    """Write the crop frame, the network's head input and each crop's affine map. Return the pixels per meter."""
    squared_length = 0.0
    for i in range(3):
        crop_from_camera[2, i] = vertices[corner_indices[0, 1], i] + vertices[corner_indices[1, 1], i]
        squared_length += crop_from_camera[2, i] ** 2
    left_along_ray = 0.0
    for i in range(3):
        crop_from_camera[2, i] /= math.sqrt(squared_length)
        left_along_ray += camera_from_head[i, 1] * crop_from_camera[2, i]
    left_across_ray = math.sqrt(1 + 1e-12 - left_along_ray**2)
    for i in range(3):
        crop_from_camera[0, i] = (camera_from_head[i, 1] - left_along_ray * crop_from_camera[2, i]) / left_across_ray
    for i in range(3):
        j = (i + 1) % 3
        k = (i + 2) % 3
        crop_from_camera[1, i] = crop_from_camera[2, j] * crop_from_camera[0, k]
        crop_from_camera[1, i] -= crop_from_camera[2, k] * crop_from_camera[0, j]
    for axis in range(2):
        head[0, axis] = 0
        for i in range(3):
            head[0, axis] += crop_from_camera[axis, i] * camera_from_head[i, 0]
    for eye in range(2):
        outer = corner_indices[eye, 0]
        inner = corner_indices[eye, 1]
        x = (vertices[outer, 0] + vertices[inner, 0]) / 2
        y = (vertices[outer, 1] + vertices[inner, 1]) / 2
        z = (vertices[outer, 2] + vertices[inner, 2]) / 2
        center_u, center_v = project_point(intrinsics, x, y, z)
        affines[eye, CENTER_ROW, 0] = center_u
        affines[eye, CENTER_ROW, 1] = center_v
        for axis in range(2):
            step = -CROP_PIXEL_M if eye == 1 and axis == 0 else CROP_PIXEL_M  # the left crop is mirrored
            u, v = project_point(
                intrinsics,
                x + step * crop_from_camera[axis, 0],
                y + step * crop_from_camera[axis, 1],
                z + step * crop_from_camera[axis, 2],
            )
            affines[eye, COLUMN_STEP_ROW + axis, 0] = u - center_u
            affines[eye, COLUMN_STEP_ROW + axis, 1] = v - center_v
    return math.sqrt(affines[0, ROW_STEP_ROW, 0] ** 2 + affines[0, ROW_STEP_ROW, 1] ** 2) / CROP_PIXEL_M


@inline_kernel
def sample_eye_crops(image: np.ndarray, affines: np.ndarray, crops: np.ndarray, reference_crops: np.ndarray) -> float:
    """Write both normalized crops of the green channel. Return a block's largest change from reference_crops."""
    coordinates = np.empty((2, CROP_HEIGHT_PX * CROP_WIDTH_PX), np.float32)
    max_difference = 0.0
    for eye in range(2):
        for axis in range(2):
            column_step = affines[eye, COLUMN_STEP_ROW, axis]
            for row in range(CROP_HEIGHT_PX):
                first = affines[eye, CENTER_ROW, axis] - np.float32((CROP_WIDTH_PX - 1) / 2) * column_step
                first += np.float32(row - (CROP_HEIGHT_PX - 1) / 2) * affines[eye, ROW_STEP_ROW, axis]
                for column in range(CROP_WIDTH_PX):
                    coordinates[axis, row * CROP_WIDTH_PX + column] = first + np.float32(column) * column_step
        crop = crops[eye, 0]
        sample_gray(image[:, :, 1:2] if image.shape[2] > 2 else image, coordinates, 1, crop.reshape(-1))
        normalize_crop(crop)
        max_difference = max(max_difference, compute_max_block_difference(crop, reference_crops[eye, 0]))
    return max_difference


@vector_kernel
def normalize_crop(crop: np.ndarray) -> None:
    pixels = crop.reshape(-1)
    total = np.float32(0)
    for i in range(len(pixels)):
        total += pixels[i]
    mean = total / np.float32(len(pixels))
    squared_total = np.float32(0)
    for i in range(len(pixels)):
        squared_total += (pixels[i] - mean) * (pixels[i] - mean)
    gain = np.float32(1 / math.sqrt(squared_total / len(pixels) + CONTRAST_FLOOR**2))
    for i in range(len(pixels)):
        pixels[i] = gain * (pixels[i] - mean)


@vector_kernel
def compute_max_block_difference(crop: np.ndarray, reference: np.ndarray) -> float:
    """Averaging over blocks suppresses sensor noise. The outermost blocks show no eye, and are skipped."""
    max_difference = 0.0
    for top in range(BLOCK_SIZE_PX, CROP_HEIGHT_PX - BLOCK_SIZE_PX, BLOCK_SIZE_PX):
        for left in range(BLOCK_SIZE_PX, CROP_WIDTH_PX - BLOCK_SIZE_PX, BLOCK_SIZE_PX):
            total = np.float32(0)
            for row in range(top, top + BLOCK_SIZE_PX):
                for column in range(left, left + BLOCK_SIZE_PX):
                    total += crop[row, column] - reference[row, column]
            max_difference = max(max_difference, abs(float(total)) / BLOCK_SIZE_PX**2)
    return max_difference
