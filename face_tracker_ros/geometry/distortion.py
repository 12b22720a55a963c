"""Converts the distortion models of drivers and calibrators to the three that Camera implements."""

import logging
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

# Keys are in lowercase, without separators.
OPENCV_MODEL_NAMES = re.compile(r"|none|pinhole|plumbbob|opencv|rad(ial)?tan.*|rational.*|(modified)?brown.*")
FISHEYE_MODEL_NAMES = re.compile(r"equi.*|(opencv)?fisheye.*|kannala.*|kb\d")
SPHERICAL_MODEL_LENGTHS = {"fov": 1, "omni": 1, "mei": 1, "ds": 2, "doublesphere": 2, "eucm": 2}
OPENCV_MODEL_LENGTHS = (5, 8, 12, 14)
MAX_NEGLIGIBLE_COEFFICIENT = 0.02  # thin prism or tilt; about 1% of the distance at the image border
MAX_FITTED_ANGLE_RAD = 1.4

log = logging.getLogger("face_tracker_ros")


class Distortion(NamedTuple):
    model: str
    coefficients: tuple[float, ...]
    focal_scale: float = 1.0  # multiplies the focal lengths of the original model


@lru_cache(maxsize=16)  # also logs each warning once, although drivers repeat their calibration with every image
def convert_distortion(model_name: str, coefficients: tuple[float, ...]) -> Distortion:
    """An unknown model is approximated with a warning, because its K is still better than an assumed field of view."""
    if not np.isfinite(coefficients).all():
        raise ValueError("a distortion coefficient is not finite")
    key = re.sub(r"[^a-z0-9]", "", model_name.lower())
    if FISHEYE_MODEL_NAMES.fullmatch(key):  # distorts even if every coefficient is 0
        return Distortion("equidistant", _truncate_coefficients(coefficients, 4))
    if not any(coefficients):
        return Distortion("plumb_bob", coefficients[:5])
    if len(coefficients) >= SPHERICAL_MODEL_LENGTHS.get(key, np.inf):
        return _fit_equidistant_model(key, coefficients)
    if not OPENCV_MODEL_NAMES.fullmatch(key):
        if len(coefficients) not in OPENCV_MODEL_LENGTHS or "inverse" in key:
            log.warning("unsupported distortion model %r: using the camera matrix without distortion", model_name[:40])
            return Distortion("plumb_bob", ())
        log.warning("unknown distortion model %r: assuming that its coefficients are OpenCV's", model_name[:40])
    model = "rational_polynomial" if len(coefficients) > 5 else "plumb_bob"
    return Distortion(model, _truncate_coefficients(coefficients, 8))


def _truncate_coefficients(coefficients: tuple[float, ...], count: int) -> tuple[float, ...]:
    if any(abs(value) > MAX_NEGLIGIBLE_COEFFICIENT for value in coefficients[count:]):
        log.warning("using only the first %d of the calibration's %d distortion coefficients", count, len(coefficients))
    return coefficients[:count]


def _fit_equidistant_model(key: str, coefficients: tuple[float, ...]) -> Distortion:
    """Least-squares fit of the equidistant polynomial to the model's image radius as a function of the ray angle."""
    angles = np.linspace(0.01, MAX_FITTED_ANGLE_RAD, 64)
    with np.errstate(all="ignore"):
        radii = _compute_image_radii(key, coefficients, angles)
    if not (np.isfinite(radii).all() and radii[0] > 0):
        raise ValueError(f"{list(coefficients)} are not valid coefficients of the {key} model")
    polynomial = np.linalg.lstsq(angles[:, None] ** np.arange(0, 10, 2), radii / angles, rcond=None)[0]
    return Distortion("equidistant", tuple((polynomial[1:] / polynomial[0]).tolist()), float(polynomial[0]))


def _compute_image_radii(key: str, coefficients: tuple[float, ...], angles: np.ndarray) -> np.ndarray:
    """Distances from the principal point in focal lengths. The coefficients are in Kalibr's order."""
    sines = np.sin(angles)
    cosines = np.cos(angles)
    if key == "fov":
        field_of_view = coefficients[0]
        return np.arctan(2 * np.tan(field_of_view / 2) * np.tan(angles)) / field_of_view
    if key in ("omni", "mei"):
        xi, k1, k2 = (*coefficients, 0.0, 0.0)[:3]
        radii = sines / (cosines + xi)
        return radii * (1 + k1 * radii**2 + k2 * radii**4)
    if key == "eucm":
        alpha, beta = coefficients[:2]
        return sines / (alpha * np.sqrt(beta * sines**2 + cosines**2) + (1 - alpha) * cosines)
    xi, alpha = coefficients[:2]
    return sines / (alpha * np.hypot(sines, xi + cosines) + (1 - alpha) * (xi + cosines))
