"""Converts sensor_msgs Image and CompressedImage, from rclpy or rosbags, to arrays. Invalid ones raise ValueError."""

import re
import struct
from copy import copy
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from face_tracker_ros.messages.compressed import decode_compressed
from face_tracker_ros.messages.encodings import DEPTH_ENCODINGS, ENCODINGS, Encoding, convert_to_bgr, view_samples
from face_tracker_ros.messages.intensity import IntensityScaler

MAX_DEPTH_OFFSET_NS = 20_000_000  # between the stamps of an image and its depth image
# compressedDepth's header: a format code, and the scale and offset of a float image's quantized inverse depth.
COMPRESSED_DEPTH_HEADER = struct.Struct("<iff")
DEPTH_NAME = re.compile(r"depth|disparity|^stereo$")  # depthai publishes depth as stereo/image_raw
INFRARED_NAME = re.compile(r"(^|_)(n?ir|infra(red)?)\d*($|_)")


def decode_image(message: Any, scaler: IntensityScaler | None = None) -> np.ndarray:
    """The image as FaceTracker takes it: a view of the message's data, unless that is compressed, Bayer or 16-bit.

    `scaler` keeps one scale across a 16-bit camera's images.
    """
    samples, encoding = _decode_samples(message, scaler, is_color=False)
    if encoding.gray_conversion is not None:
        return cv2.cvtColor(samples, encoding.gray_conversion)
    if encoding.chroma_plane_ratio:
        return samples[: message.height, :, 0]
    return samples if encoding.channel_count > 2 else samples[..., encoding.luma_channel or 0]


def decode_bgr_image(message: Any, scaler: IntensityScaler | None = None) -> np.ndarray:
    """A new image to draw on. `scaler` is not modified, so drawing does not affect tracking."""
    samples, encoding = _decode_samples(message, copy(scaler), is_color=True)
    return convert_to_bgr(samples, encoding)


def decode_depth_image(message: Any) -> np.ndarray:
    """Returns uint16 millimeters or float32 meters, with 0 or NaN where there is no measurement."""
    name = _get_encoding_name(message)
    if name not in DEPTH_ENCODINGS:
        raise ValueError(f"a depth image must be 16UC1 or 32FC1, not {name[:40]!r}")
    if not hasattr(message, "format"):
        encoding = DEPTH_ENCODINGS[name]
        return np.require(view_samples(message, encoding)[..., 0], encoding.sample_type, ["C", "A"])
    if "rvl" in message.format or "jpeg" in message.format:
        raise ValueError(f"unsupported depth format {message.format[:60]!r}: use PNG")
    data = np.frombuffer(message.data, np.uint8)
    has_header = "compressedDepth" in message.format
    depth = decode_compressed(data[COMPRESSED_DEPTH_HEADER.size :] if has_header else data, is_color=False)
    if depth.dtype not in (np.uint16, np.float32):
        raise ValueError(f"a depth image must have 16 or 32 bits, not {depth.dtype}")
    if not (has_header and name == "32FC1"):
        return depth
    _, scale, offset = COMPRESSED_DEPTH_HEADER.unpack_from(data.data)
    return np.divide(scale, depth.astype(np.float32) - offset, np.zeros(depth.shape, np.float32), where=depth > 0)


def get_stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def is_depth_image(message: Any, topic: str) -> bool:
    """Drivers use 16 bits for both depth and infrared images, so there the topic's name decides."""
    name = _get_encoding_name(message)
    if name == "32FC1" or "compressedDepth" in getattr(message, "format", ""):
        return True
    return name in DEPTH_ENCODINGS and classify_topic(topic) == "depth"


def check_not_depth(message: Any, topic: str) -> None:
    if is_depth_image(message, topic):
        raise ValueError(f"{topic} has depth images: use the camera's color or infrared topic")


@lru_cache(maxsize=16)
def classify_topic(topic: str) -> str | None:
    """Returns "depth", "infrared" or None, from the last informative token: /depth_camera/ir/image is infrared."""
    for token in reversed(topic.lower().split("/")):
        if DEPTH_NAME.search(token):
            return "depth"
        if INFRARED_NAME.search(token):
            return "infrared"
        if token in ("left", "right", "color", "rgb", "mono"):
            break
    return None


def _get_encoding_name(message: Any) -> str:
    """The camera's encoding. In a CompressedImage's format it comes first: "rgb8; jpeg compressed bgr8"."""
    return message.format.partition(";")[0] if hasattr(message, "format") else message.encoding


def _decode_samples(message: Any, scaler: IntensityScaler | None, is_color: bool) -> tuple[np.ndarray, Encoding]:
    """Returns 8-bit samples (rows, columns, channels) and their encoding."""
    check_not_depth(message, "the topic")  # rejects the encodings that are depth on any topic
    if hasattr(message, "format"):
        encoding = _select_decoded_encoding(message.format, is_color)
        data = np.frombuffer(message.data, np.uint8)
        samples = np.atleast_3d(decode_compressed(data, is_color=encoding.channel_count == 3))
        if samples.dtype not in (np.uint8, np.uint16):
            raise ValueError(f"the compressed image must have 8 or 16 bits, not {samples.dtype}")
    elif message.encoding in ENCODINGS:
        encoding = ENCODINGS[message.encoding]
        samples = view_samples(message, encoding)
    else:
        raise ValueError(f"unknown image encoding {message.encoding[:40]!r}: use one of {', '.join(ENCODINGS)}")
    if samples.shape[:2] == (1, 1):  # OpenCV 4.5 takes it for a scalar, and raises
        raise ValueError("an image must have more than one pixel")
    if encoding.is_bayer and min(samples.shape[:2]) < 3:
        raise ValueError("a Bayer image must be at least 3 pixels a side")
    if samples.itemsize == 2:
        samples = (scaler or IntensityScaler()).scale_to_uint8(samples, get_stamp_ns(message))
    return samples, encoding


def _select_decoded_encoding(message_format: str, is_color: bool) -> Encoding:
    """Prefers gray, for which a JPEG decoder skips the chroma planes."""
    camera_encoding = message_format.partition(";")[0]
    stored_encoding = message_format.partition(" compressed ")[2].strip()
    # compressed_image_transport names no stored encoding where it converts nothing: in a TIFF, or for a Bayer mosaic.
    if not stored_encoding and ("tiff" in message_format or camera_encoding.startswith("bayer_")):
        stored_encoding = camera_encoding
    if stored_encoding in ENCODINGS and ENCODINGS[stored_encoding].is_bayer:
        return ENCODINGS[stored_encoding]
    if stored_encoding.startswith("rgb"):
        return ENCODINGS["rgb8"]
    return ENCODINGS["bgr8" if is_color else "mono8"]
