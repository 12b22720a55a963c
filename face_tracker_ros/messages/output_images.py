"""Fields of the image topics that the node publishes."""

from array import array
from typing import Any

import cv2
import numpy as np

from face_tracker_ros.messages.fields import Fields, FrameOutput, MessageFactory

JPEG_QUALITY = 85
JPEG_FORMAT = "bgr8; jpeg compressed bgr8"  # as compressed_image_transport writes it


def build_image_fields(header: Any, bgr_image: np.ndarray) -> Fields:
    """Replaces cv_bridge's cv2_to_imgmsg, which fails in PyPI's build from numpy 2.3 on."""
    height, width, channel_count = bgr_image.shape
    return {
        "header": header,
        "height": height,
        "width": width,
        "encoding": "bgr8",
        "is_bigendian": 0,
        "step": channel_count * width,
        "data": _copy_to_byte_array(bgr_image),
    }


def build_debug_image(create_message: MessageFactory, output: FrameOutput) -> Fields | None:
    if output.debug_image is None:
        return None
    return build_image_fields(output.header, output.debug_image)


def build_compressed_debug_image(create_message: MessageFactory, output: FrameOutput) -> Fields | None:
    if output.debug_image is None:
        return None
    _, jpeg = cv2.imencode(".jpg", output.debug_image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return {"header": output.header, "format": JPEG_FORMAT, "data": _copy_to_byte_array(jpeg)}


def _copy_to_byte_array(values: np.ndarray) -> array:
    """rclpy validates any other sequence element by element."""
    data = array("B")
    data.frombytes(values.ravel().data)
    return data
