"""A camera's calibration, and the Camera that it gives for an image size."""

import logging
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from face_tracker_ros.geometry.camera import Camera
from face_tracker_ros.settings import Settings

# A camera matrix that was not scaled with its images is evident from a principal point at the center of a common size.
COMMON_WIDTHS_PX = (160, 320, 424, 640, 800, 848, 960, 1024, 1280, 1600, 1920, 2048, 2560, 2592, 3264, 3840, 4096)
COMMON_SCALE_FACTORS = (1.5, 2, 3, 4, 5, 6, 8)
MAX_CENTER_ERROR = 0.08  # relative; typical principal points lie closer than this to the center of their image
MAX_DECENTERING = 0.3  # relative, in both axes at once, of a poor but usable calibration
MIN_EVIDENT_SCALE_FACTOR = 1.2  # a smaller one cannot be distinguished from a decentered lens
MIN_FOCAL_LENGTH_PER_WIDTH = 0.05  # a field of view of 169 degrees

log = logging.getLogger("face_tracker_ros")


class Intrinsics(NamedTuple):
    fx: float
    fy: float
    cx: float
    cy: float


class Size(NamedTuple):
    width: float
    height: float

    def __str__(self) -> str:
        return f"{self.width:.0f}x{self.height:.0f}"


@dataclass(frozen=True)
class Calibration:
    """In unbinned pixels at the calibration's own resolution. `create_camera` converts it to an image's."""

    width: int  # of the region that the images show; 0 if unknown
    height: int
    raw: Intrinsics
    rectified: Intrinsics
    distortion_model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()
    binning: tuple[int, int] = (1, 1)
    is_cropped: bool = False  # to a region of interest, so the principal point may lie anywhere

    def __post_init__(self) -> None:
        for fx, fy, cx, cy in (self.raw, self.rectified):
            Camera(1, 1, fx, fy, cx, cy, self.distortion_model, self.distortion)  # validates the values


@lru_cache(maxsize=16)
def check_calibration(calibration: Calibration, width: int, height: int) -> str | None:
    """Returns the reason why `calibration` cannot belong to images of this size, or None if it can."""
    try:
        _scale_intrinsics(calibration, width, height, is_rectified=False)
    except ValueError as error:
        return str(error)
    return None


def create_camera(calibration: Calibration | None, width: int, height: int, settings: Settings) -> Camera:
    """Falls back to `settings.fov` if `calibration` is None or `check_calibration` rejects it."""
    return _create_camera(calibration, width, height, settings.fov, settings.rectified)


@lru_cache(maxsize=16)  # also logs each warning once
def _create_camera(calibration: Calibration | None, width: int, height: int, fov: float, is_rectified: bool) -> Camera:
    if calibration is None:
        return Camera.from_fov(width, height, fov)
    if reason := check_calibration(calibration, width, height):
        log.warning("the calibration is rejected, and a field of view of %g degrees is assumed: %s", fov, reason)
        return Camera.from_fov(width, height, fov)
    fx, fy, cx, cy = _scale_intrinsics(calibration, width, height, is_rectified)
    if is_rectified:
        return Camera(width, height, fx, fy, cx, cy)
    return Camera(width, height, fx, fy, cx, cy, calibration.distortion_model, calibration.distortion)


def _scale_intrinsics(calibration: Calibration, width: int, height: int, is_rectified: bool) -> Intrinsics:
    binning_x, binning_y = calibration.binning
    image_size = Size(width * binning_x, height * binning_y)
    calibrated_size = _infer_calibrated_size(calibration, image_size)
    scale_x, scale_y = _compute_scales(calibration.raw, calibrated_size, image_size)
    scale_x /= binning_x
    scale_y /= binning_y
    intrinsics = calibration.rectified if is_rectified else calibration.raw
    if calibration.raw.fx * scale_x < MIN_FOCAL_LENGTH_PER_WIDTH * width:
        raise ValueError(f"a focal length of {calibration.raw.fx:g} is too short to be in pixels")
    if calibrated_size == image_size and calibration.binning == (1, 1):
        return intrinsics
    return Intrinsics(
        fx=intrinsics.fx * scale_x,
        fy=intrinsics.fy * scale_y,
        cx=(intrinsics.cx - (calibrated_size.width - 1) / 2) * scale_x + (width - 1) / 2,
        cy=(intrinsics.cy - (calibrated_size.height - 1) / 2) * scale_y + (height - 1) / 2,
    )


@lru_cache(maxsize=16)  # also logs the warning once
def _infer_calibrated_size(calibration: Calibration, image_size: Size) -> Size:
    """The resolution that K was made for. Drivers that resize their images often update only `width` and `height`."""
    declared_size = Size(calibration.width, calibration.height)
    if not all(declared_size):
        declared_size = image_size
    if calibration.is_cropped:
        return declared_size
    _, _, cx, cy = calibration.raw
    centered_size = Size(2 * cx + 1, 2 * cy + 1)
    ratios = centered_size.width / declared_size.width, centered_size.height / declared_size.height
    is_scaled = min(ratios) >= MIN_EVIDENT_SCALE_FACTOR or max(ratios) <= 1 / MIN_EVIDENT_SCALE_FACTOR
    if not is_scaled and 0 <= cx < declared_size.width and 0 <= cy < declared_size.height:
        return declared_size

    factors = [factor**sign for factor in COMMON_SCALE_FACTORS for sign in (1, -1)]
    factors += [common_width / declared_size.width for common_width in COMMON_WIDTHS_PX]
    candidates = [
        image_size,
        *(Size(factor * declared_size.width, factor * declared_size.height) for factor in factors),
    ]
    best_size = min(candidates, key=lambda size: _compute_size_error(centered_size, size))
    if _compute_size_error(centered_size, best_size) > MAX_CENTER_ERROR:
        if _compute_size_error(centered_size, declared_size) <= MAX_DECENTERING:
            return declared_size
        raise ValueError(f"its principal point ({cx:g}, {cy:g}) does not fit an image of {declared_size}")
    log.warning("the camera matrix fits images of %s, not %s: rescaling it", best_size, declared_size)
    return best_size


def _compute_size_error(size: Size, reference: Size) -> float:
    return max(abs(size.width / reference.width - 1), abs(size.height / reference.height - 1))


def _compute_scales(intrinsics: Intrinsics, calibrated_size: Size, image_size: Size) -> tuple[float, float]:
    """Unbinned image pixels per calibration pixel, in x and y."""
    scale_x = image_size.width / calibrated_size.width
    scale_y = image_size.height / calibrated_size.height
    if math.isclose(scale_x, scale_y, rel_tol=0.01):
        return max(scale_x, scale_y), max(scale_x, scale_y)
    if math.isclose(intrinsics.fx * scale_x, intrinsics.fy * scale_y, rel_tol=0.01):
        return scale_x, scale_y  # non-square pixels were resampled to square ones
    if 1 in (scale_x, scale_y):
        return 1, 1  # a centered crop in one axis, as between 640x480 and 848x480
    # Some cameras crop the width between such modes and others the height, so the scale is ambiguous.
    raise ValueError(f"it is for {calibrated_size}, which has another aspect ratio than the {image_size} images")
