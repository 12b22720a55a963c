"""A perspective camera with ROS's distortion models. The optical frame has x right, y down and z forward."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from face_tracker_ros.jit import kernel

MAX_IMAGE_SIDE_PX = 8192
COEFFICIENT_COUNTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
# Indices into Camera.packed_intrinsics. The distortion coefficients follow, in OpenCV's order.
FX, FY, CX, CY, IS_FISHEYE, DISTORTION = range(6)
NEWTON_ITERATION_COUNT = 12
MAX_NEWTON_STEP = 0.3  # in stereographic coordinates, which are radians near the optical axis


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels, with (0, 0) at the center of the top left pixel, as in sensor_msgs/CameraInfo."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion_model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not (0 < self.width <= MAX_IMAGE_SIDE_PX and 0 < self.height <= MAX_IMAGE_SIDE_PX):
            raise ValueError(
                f"an image of {self.width}x{self.height} is outside the limits of 1 to {MAX_IMAGE_SIDE_PX} px a side"
            )
        if not all(map(math.isfinite, (self.fx, self.fy, self.cx, self.cy, *self.distortion))):
            raise ValueError("the calibration holds a number that is not finite")
        if self.fx <= 0 or self.fy <= 0:
            raise ValueError(f"the focal lengths must be positive, not {self.fx} and {self.fy}")
        if self.distortion_model not in COEFFICIENT_COUNTS:
            raise ValueError(
                f"unknown distortion model {self.distortion_model!r}: use one of {', '.join(COEFFICIENT_COUNTS)}"
            )
        if any(self.distortion[8 if self.distortion_model != "equidistant" else 4 :]):
            expected_count = COEFFICIENT_COUNTS[self.distortion_model]
            raise ValueError(f"{self.distortion_model} takes {expected_count} coefficients, not {len(self.distortion)}")

    @classmethod
    def from_fov(cls, width: int, height: int, fov_deg: float) -> "Camera":
        """Create an undistorted camera with square pixels and this horizontal field of view."""
        if not 0 < fov_deg < 180:
            raise ValueError(f"the field of view must be between 0 and 180 degrees, not {fov_deg}")
        focal_px = width / 2 / math.tan(math.radians(fov_deg) / 2)
        return cls(width, height, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)

    @cached_property
    def packed_intrinsics(self) -> np.ndarray:
        """The intrinsics as one array, for the kernels."""
        coefficients = (*self.distortion, *[0.0] * 8)[:8]
        is_fisheye = self.distortion_model == "equidistant"
        return np.array([self.fx, self.fy, self.cx, self.cy, is_fisheye, *coefficients], float)

    def project(self, points: ArrayLike) -> np.ndarray:
        """Return the pixels (n, 2) of points (n, 3) in the optical frame."""
        rows = np.array(points, float).reshape(-1, 3)
        pixels = np.empty((len(rows), 2))
        project_points(self.packed_intrinsics, rows, pixels)
        return pixels

    def back_project(self, u: float, v: float) -> np.ndarray:
        """Return the unit direction of the ray through a pixel."""
        return np.array(back_project_pixel(self.packed_intrinsics, float(u), float(v)))


@kernel
def project_point(intrinsics: np.ndarray, x: float, y: float, z: float) -> tuple[float, float]:
    """Return the pixel of a point in the optical frame."""
    k1 = intrinsics[DISTORTION]
    k2 = intrinsics[DISTORTION + 1]
    if intrinsics[IS_FISHEYE]:
        k3 = intrinsics[DISTORTION + 2]
        k4 = intrinsics[DISTORTION + 3]
        radius = math.sqrt(x * x + y * y) + 1e-12
        angle = math.atan2(radius, z)
        a2 = angle * angle
        scale = angle * (1 + a2 * (k1 + a2 * (k2 + a2 * (k3 + a2 * k4)))) / radius
        return intrinsics[FX] * x * scale + intrinsics[CX], intrinsics[FY] * y * scale + intrinsics[CY]
    p1 = intrinsics[DISTORTION + 2]
    p2 = intrinsics[DISTORTION + 3]
    k3 = intrinsics[DISTORTION + 4]
    k4 = intrinsics[DISTORTION + 5]
    k5 = intrinsics[DISTORTION + 6]
    k6 = intrinsics[DISTORTION + 7]
    z = max(z, 1e-6)
    x /= z
    y /= z
    r2 = x * x + y * y
    radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
    distorted_x = x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    distorted_y = y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)
    return intrinsics[FX] * distorted_x + intrinsics[CX], intrinsics[FY] * distorted_y + intrinsics[CY]


@kernel
def project_points(intrinsics: np.ndarray, points: np.ndarray, pixels: np.ndarray) -> None:
    for i in range(len(points)):
        pixels[i, 0], pixels[i, 1] = project_point(intrinsics, points[i, 0], points[i, 1], points[i, 2])


@kernel
def back_project_pixel(intrinsics: np.ndarray, u: float, v: float) -> tuple[float, float, float]:
    """Invert project_point by Newton's method, in stereographic coordinates (a, b), which reach past 90 degrees."""
    a = b = 0.0
    delta = 1e-6
    for _ in range(NEWTON_ITERATION_COUNT):
        current_u, current_v = project_point(intrinsics, a, b, 1 - (a * a + b * b) / 4)
        du_da, dv_da = project_point(intrinsics, a + delta, b, 1 - ((a + delta) ** 2 + b * b) / 4)
        du_db, dv_db = project_point(intrinsics, a, b + delta, 1 - (a * a + (b + delta) ** 2) / 4)
        du_da -= current_u
        dv_da -= current_v
        du_db -= current_u
        dv_db -= current_v
        scale = delta / (du_da * dv_db - dv_da * du_db)
        step_a = scale * (dv_db * (u - current_u) - du_db * (v - current_v))
        step_b = scale * (du_da * (v - current_v) - dv_da * (u - current_u))
        damping = min(1.0, MAX_NEWTON_STEP / (math.sqrt(step_a * step_a + step_b * step_b) + 1e-12))
        a += damping * step_a
        b += damping * step_b
    squared_tangent = (a * a + b * b) / 4  # of half the angle from the optical axis
    return a / (1 + squared_tangent), b / (1 + squared_tangent), (1 - squared_tangent) / (1 + squared_tangent)
