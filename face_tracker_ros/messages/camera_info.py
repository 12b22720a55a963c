"""Conversion of sensor_msgs/CameraInfo."""

import re
from dataclasses import replace
from typing import Any

from face_tracker_ros.geometry.calibration import Calibration, Intrinsics
from face_tracker_ros.geometry.distortion import convert_distortion

CAMERA_INFO_TYPE = "sensor_msgs/msg/CameraInfo"
# image_proc's names. RealSense's image_rect_raw is not always undistorted, and its camera_info describes it.
RECTIFIED_TOPIC = re.compile(r"(^|/)image_rect(_color|_mono)?(/compressed)?$")


def get_camera_info_topic(image_topic: str) -> str:
    """The sibling topic that image_transport pairs with `image_topic`."""
    namespace, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{namespace}{slash}camera_info"


def parse_camera_info(message: Any, image_topic: str = "") -> Calibration | None:
    """Returns None for an uncalibrated camera. Raises ValueError if the values are invalid.

    If `image_topic` has rectified images, the result describes those: it has P and no distortion.
    """
    k = [float(value) for value in message.k]
    p = [float(value) for value in message.p]
    if k[0] == 0:
        return None
    distortion = convert_distortion(message.distortion_model, tuple(map(float, message.d)))
    has_roi = bool(message.roi.width and message.roi.height)
    region = message.roi if has_roi else message
    left = message.roi.x_offset if has_roi else 0
    top = message.roi.y_offset if has_roi else 0
    raw = Intrinsics(k[0] * distortion.focal_scale, k[4] * distortion.focal_scale, k[2] - left, k[5] - top)
    calibration = Calibration(
        width=region.width,
        height=region.height,
        raw=raw,
        rectified=Intrinsics(p[0], p[5], p[2] - left, p[6] - top) if p[0] else raw,
        distortion_model=distortion.model,
        distortion=distortion.coefficients,
        binning=(message.binning_x or 1, message.binning_y or 1),
        is_cropped=bool(left or top) or (region.width, region.height) != (message.width, message.height),
    )
    if RECTIFIED_TOPIC.search(image_topic):
        return replace(calibration, raw=calibration.rectified, distortion_model="plumb_bob", distortion=())
    return calibration
