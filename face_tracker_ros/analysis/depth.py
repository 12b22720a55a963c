"""Measures a head's size and flatness in a registered depth image.

One camera gives the mesh up to a scale about its optical center. Each vertex's depth reading measures that scale.
"""

import math

import numpy as np

from face_tracker_ros.geometry.camera import project_point
from face_tracker_ros.jit import kernel
from face_tracker_ros.structures.sensor_frame import SensorFrame

METERS_PER_INTEGER_UNIT = 0.001
MAX_ASPECT_RATIO_ERROR = 0.02
MIN_VERTEX_VISIBILITY = 0.5
MIN_READING_COUNT = 12  # on the face
MIN_CLUSTER_FRACTION = 0.25  # of the readings; fewer lie on the background, at the face's outline
CLUSTER_RADIUS_M = 0.012  # covers the mesh's shape error
NOISE_PER_SQUARED_M = 0.006  # triangulation noise grows with the square of the distance
MEAN_SHIFT_ITERATION_COUNT = 3

MIN_SCALE = 0.5  # outside these limits, the readings are not of a head
MAX_SCALE = 1.5
MAX_SCALE_DEVIATION = 0.08  # of one frame from the learned scale; the camera's own distance varies less
SCALE_WINDOW_SECONDS = 10.0
DROPOUT_TIME_CONSTANT_SECONDS = 0.5  # from the last measured scale to the learned one
MAX_TIME_STEP_SECONDS = 0.2

FLATNESS_PERIOD_SECONDS = 0.19
FLATNESS_TIMEOUT_SECONDS = 5.0  # without a measurement
FLATNESS_WINDOW_COUNT = 8  # of measurements
MAX_FLATNESS_DISTANCE_M = 2.5  # farther away, stereo cameras smooth a real face into a plane
MAX_MESH_DISTANCE_M = 0.07  # of a reading from the fitted mesh, for a face or a tilted picture
MIN_FLATNESS_READING_COUNT = 30
DEPTH_GAIN_PRIOR_SIGMA = 0.3
MIN_DEPTH_GAIN_SIGMA = 0.1
MAX_FLAT_DEPTH_GAIN = 0.3  # the measured deviation from a plane, as a fraction of the mesh's


class DepthFilter:
    """One per person."""

    def __init__(self) -> None:
        self.scale: float | None = None  # for this frame, relative to an average head; None until depth was read
        self.dropout_fraction: float | None = None  # 0 with a measurement; nears 1 as `scale` returns to the mean
        self.is_flat = False
        self.is_active = False  # it has had a depth image; until then, a frame without one changes nothing
        self._mean_scale = 1.0
        self._evidence_seconds = 0.0
        self._next_flatness_time = -math.inf
        self._flatness_expiry_time = -math.inf
        self._gain_weight = 0.0
        self._weighted_gain = 0.0

    def update_scale(
        self, frame: SensorFrame, vertices: np.ndarray, visibility: np.ndarray, elapsed_seconds: float
    ) -> None:
        """`vertices` are in the camera frame, for a head of average size."""
        self.is_active = True
        elapsed_seconds = min(elapsed_seconds, MAX_TIME_STEP_SECONDS)
        if frame.time > self._flatness_expiry_time:
            self.is_flat = False
        scale = math.nan if frame.depth is None else self._measure_frame(frame, frame.depth, vertices, visibility)
        if MIN_SCALE <= scale <= MAX_SCALE:
            if self._evidence_seconds <= 0 or abs(scale / self._mean_scale - 1) < MAX_SCALE_DEVIATION:
                self._accept_scale(scale, elapsed_seconds)
                return
            # An occluder passes, but a mean that was learned from one is replaced in the end.
            self._evidence_seconds = max(self._evidence_seconds - elapsed_seconds, 0.0)
        if self.scale is not None and self.dropout_fraction is not None:
            rate = 1 - math.exp(-elapsed_seconds / DROPOUT_TIME_CONSTANT_SECONDS)
            self.scale += rate * (self._mean_scale - self.scale)
            self.dropout_fraction += rate * (1 - self.dropout_fraction)

    def _accept_scale(self, scale: float, elapsed_seconds: float) -> None:
        self._evidence_seconds = min(self._evidence_seconds + elapsed_seconds, SCALE_WINDOW_SECONDS)
        self._mean_scale += (scale - self._mean_scale) * elapsed_seconds / self._evidence_seconds
        self.scale = scale
        self.dropout_fraction = 0.0

    def _measure_frame(
        self, frame: SensorFrame, depth: np.ndarray, vertices: np.ndarray, visibility: np.ndarray
    ) -> float:
        camera = frame.camera
        rows, columns = compute_depth_pixels(
            camera.packed_intrinsics, (camera.height, camera.width), depth.shape, vertices, visibility
        )
        readings = depth[rows, columns].astype(float)
        scale = estimate_scale(vertices, readings, rows, METERS_PER_INTEGER_UNIT if depth.dtype.kind == "u" else 1.0)
        if scale > 0 and frame.time > self._next_flatness_time:
            self._next_flatness_time = frame.time + FLATNESS_PERIOD_SECONDS
            self._update_flatness(vertices, readings, scale, frame.time)
        return scale

    def _update_flatness(self, vertices: np.ndarray, readings_m: np.ndarray, scale: float, time: float) -> None:
        if scale * vertices[0, 2] > MAX_FLATNESS_DISTANCE_M:
            return
        is_near_mesh = np.abs(readings_m - scale * vertices[:, 2]) < MAX_MESH_DISTANCE_M * max(scale, 1.0)
        if np.count_nonzero(is_near_mesh) < MIN_FLATNESS_READING_COUNT:
            return
        self._flatness_expiry_time = time + FLATNESS_TIMEOUT_SECONDS
        gain, sigma = estimate_depth_gain(vertices[is_near_mesh], readings_m[is_near_mesh])
        weight = max(sigma, MIN_DEPTH_GAIN_SIGMA) ** -2
        decay = 1 - 1 / FLATNESS_WINDOW_COUNT
        self._gain_weight = decay * self._gain_weight + weight
        self._weighted_gain = decay * self._weighted_gain + weight * min(max(gain, -1.0), 2.0)
        prior_weight = DEPTH_GAIN_PRIOR_SIGMA**-2  # for a real face, whose gain is 1
        mean_gain = (self._weighted_gain + prior_weight) / (self._gain_weight + prior_weight)
        self.is_flat = mean_gain < MAX_FLAT_DEPTH_GAIN


def validate_depth(depth: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return the depth image as (row, column), or raise ValueError. `width` and `height` are the color image's."""
    if not isinstance(depth, np.ndarray) or not (depth.dtype.type is np.uint16 or depth.dtype.kind == "f"):
        actual_type = getattr(depth, "dtype", type(depth).__name__)
        raise ValueError(f"depth must be an array of uint16 millimeters or float32 meters, not {actual_type}")
    if depth.ndim < 2 or depth.shape[2:] not in ((), (1,)) or not depth.size:
        raise ValueError(f"depth must be an image with one channel, but its shape is {depth.shape}")
    if abs(depth.shape[1] * height / (depth.shape[0] * width) - 1) > MAX_ASPECT_RATIO_ERROR:
        raise ValueError(
            f"depth is {depth.shape[1]}x{depth.shape[0]}, so it is not registered to the {width}x{height} image: "
            "their aspect ratios differ"
        )
    return depth if depth.ndim == 2 else depth[..., 0]


def estimate_depth_gain(vertices: np.ndarray, readings_m: np.ndarray) -> tuple[float, float]:
    """Regress the readings on a plane and the mesh's depth. Return the latter's coefficient and its standard error."""
    regressors = vertices.copy()
    regressors[:, :2] /= vertices[:, 2:]
    regressors -= regressors.mean(0)
    centered_m = readings_m - readings_m.mean()
    inverse = np.linalg.inv(regressors.T @ regressors)
    coefficients = inverse @ (centered_m @ regressors)
    residuals_m = centered_m - regressors @ coefficients
    return float(coefficients[2]), math.sqrt(abs(inverse[2, 2]) * (residuals_m @ residuals_m) / len(residuals_m))


@kernel
def compute_depth_pixels(
    intrinsics: np.ndarray,
    image_shape: tuple[int, int],
    depth_shape: tuple[int, int],
    vertices: np.ndarray,
    visibility: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each vertex's row and column in the depth image: -1 if it is hidden or outside."""
    rows = np.empty(len(vertices), np.int64)
    columns = np.empty(len(vertices), np.int64)
    for i in range(len(vertices)):
        u, v = project_point(intrinsics, vertices[i, 0], vertices[i, 1], vertices[i, 2])
        row = (v + 0.5) * depth_shape[0] / image_shape[0]
        column = (u + 0.5) * depth_shape[1] / image_shape[1]
        is_visible = (
            visibility[i] > MIN_VERTEX_VISIBILITY and 0 <= row < depth_shape[0] and 0 <= column < depth_shape[1]
        )
        rows[i] = int(row) if is_visible else -1
        columns[i] = int(column) if is_visible else -1
    return rows, columns


@kernel
def estimate_scale(vertices: np.ndarray, readings: np.ndarray, rows: np.ndarray, meters_per_unit: float) -> float:
    """Return the ratio of the readings to the vertices' depths, or NaN. `readings` become meters, or NaN if unusable.

    The face is the farthest large cluster of ratios, as an occluder is nearer and may be the larger one.
    """
    ratios = np.empty(len(readings))
    count = 0
    for i in range(len(readings)):
        readings[i] = readings[i] * meters_per_unit if rows[i] >= 0 and 0 < readings[i] < math.inf else math.nan
        if readings[i] > 0:
            ratios[count] = readings[i] / vertices[i, 2]
            count += 1
    distance_m = vertices[0, 2]
    radius = CLUSTER_RADIUS_M / distance_m + NOISE_PER_SQUARED_M * distance_m
    scale = 0.0
    for i in range(count):
        if ratios[i] > scale:
            neighbor_count = 0
            for j in range(count):
                neighbor_count += abs(ratios[j] / ratios[i] - 1) < radius
            if neighbor_count >= MIN_READING_COUNT and neighbor_count >= MIN_CLUSTER_FRACTION * count:
                scale = ratios[i]
    if scale == 0:
        return math.nan
    for _ in range(MEAN_SHIFT_ITERATION_COUNT):
        total = 0.0
        neighbor_count = 0
        for j in range(count):
            if abs(ratios[j] / scale - 1) < radius:
                total += ratios[j]
                neighbor_count += 1
        scale = total / neighbor_count
    return scale
