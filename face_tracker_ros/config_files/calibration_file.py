"""Reads a camera's calibration from a file."""

import logging
import math
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from face_tracker_ros.config_files.calibration_formats import Fields, parse_cameras
from face_tracker_ros.config_files.text_file import parse_text_file
from face_tracker_ros.geometry.calibration import Calibration
from face_tracker_ros.messages.camera_info import parse_camera_info

MAX_MATRIX_ROWS = 14  # a column of OpenCV's distortion coefficients
MAX_RELATIVE_FOCAL_DIFFERENCE = 0.02  # between cameras that are interchangeable, as in a stereo pair

log = logging.getLogger("face_tracker_ros")


def read_calibration(path: str | Path, topic: str | None = None) -> Calibration | None:
    """Returns None for an uncalibrated camera. `topic`, the images' topic, selects a camera in a Kalibr file."""
    return parse_text_file(path, partial(_parse_calibration, topic=topic))


def _parse_calibration(text: str, topic: str | None) -> Calibration | None:
    cameras = parse_cameras(text)
    if topic is not None:
        raw_topic = topic.removesuffix("/compressed").strip("/")
        cameras = [fields for fields in cameras if str(fields.get("rostopic")).strip("/") == raw_topic] or cameras
    messages = [_create_camera_info(fields) for fields in cameras]
    if len(messages) > 1:
        focal_lengths = [message.k[0] for message in messages]
        if not math.isclose(min(focal_lengths), max(focal_lengths), rel_tol=MAX_RELATIVE_FOCAL_DIFFERENCE):
            raise ValueError(f"it has {len(messages)} different cameras: keep only the one that recorded the images")
        log.warning("the calibration file has %d similar cameras: using the first", len(messages))
    return parse_camera_info(messages[0], topic or "")


def _create_camera_info(fields: Fields) -> SimpleNamespace:
    for key in ("camera_matrix", "distortion_coefficients"):
        if key not in fields:
            raise ValueError(f"there is no {key}: expected a calibration from ROS, OpenCV or Kalibr")
    k = _parse_matrix(fields, "camera_matrix", 9)
    if k[6] or k[7]:
        raise ValueError("camera_matrix must end with the row 0, 0, 1: is it transposed?")
    d = _parse_matrix(fields, "distortion_coefficients")
    model = fields.get("distortion_model", "equidistant" if fields.get("fisheye_model") == "1" else "")
    if not isinstance(model, str) or (not model and len(d) == 4 and any(d)):
        raise ValueError("four coefficients are ambiguous: set distortion_model to plumb_bob or equidistant")
    if isinstance(fields.get("resolution"), list):
        fields = fields | dict(zip(("image_width", "image_height"), fields["resolution"], strict=False))
    roi = fields["roi"] if isinstance(fields.get("roi"), dict) else {}
    return SimpleNamespace(
        width=_parse_integer(fields, "image_width"),
        height=_parse_integer(fields, "image_height"),
        k=k,
        d=d,
        p=_parse_matrix(fields, "projection_matrix", 12) if "projection_matrix" in fields else [0] * 12,
        distortion_model=model,
        binning_x=_parse_integer(fields, "binning_x"),
        binning_y=_parse_integer(fields, "binning_y"),
        roi=SimpleNamespace(**{key: _parse_integer(roi, key) for key in ("x_offset", "y_offset", "width", "height")}),
    )


def _parse_matrix(fields: Fields, key: str, expected_length: int = 0) -> list[float]:
    """Row-major values, from a mapping of `rows`, `cols` and `data`, from a flat list, or from a list of rows."""
    data = fields[key]
    if isinstance(data, dict):
        expected_length = expected_length or _parse_integer(data, "rows") * _parse_integer(data, "cols")
        data = data.get("data")
    if not isinstance(data, list):
        raise ValueError(f"{key} must be a list of numbers")
    if len(data) <= MAX_MATRIX_ROWS and all(isinstance(row, list) for row in data):
        data = [value for row in data for value in row]
    if expected_length and len(data) != expected_length:
        raise ValueError(f"{key} must have {expected_length} numbers, not {len(data)}")
    return [_parse_number(key, value) for value in data]


def _parse_integer(fields: Fields, key: str) -> int:
    """Returns 0 if `key` is absent."""
    number = _parse_number(key, fields.get(key, "0"))
    if not (number.is_integer() and 0 <= number < 2**32):
        raise ValueError(f"{key} must be a non-negative integer, not {number:g}")
    return int(number)


def _parse_number(key: str, text: Any) -> float:
    if not isinstance(text, str):
        raise ValueError(f"{key} has a list or a mapping where a number is expected")
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{key} has {text[:40]!r}, which is not a number") from None
