"""The pixel encodings of sensor_msgs/Image, and zero-copy views of a message's samples."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from face_tracker_ros.messages.compressed import check_image_size


@dataclass(frozen=True)
class Encoding:
    channel_count: int
    bgr_conversion: int | None = None  # for cv2.cvtColor
    sample_type: str = "u1"
    luma_channel: int | None = None  # YUV only
    chroma_plane_ratio: float = 0  # semi-planar YUV only: the size of the chroma plane relative to the luma plane's
    gray_conversion: int | None = None  # Bayer only

    @property
    def is_bayer(self) -> bool:
        return self.gray_conversion is not None


def _define_bayer(opencv_pattern: str) -> dict[str, int]:
    return {
        "channel_count": 1,
        "bgr_conversion": getattr(cv2, f"COLOR_Bayer{opencv_pattern}2BGR"),
        "gray_conversion": getattr(cv2, f"COLOR_Bayer{opencv_pattern}2GRAY"),
    }


_FAMILIES: dict[str, dict[str, Any]] = {  # each exists with 8 and with 16 bits
    "mono": {"channel_count": 1, "bgr_conversion": cv2.COLOR_GRAY2BGR},
    "bgr": {"channel_count": 3},
    "rgb": {"channel_count": 3, "bgr_conversion": cv2.COLOR_RGB2BGR},
    "bgra": {"channel_count": 4, "bgr_conversion": cv2.COLOR_BGRA2BGR},
    "rgba": {"channel_count": 4, "bgr_conversion": cv2.COLOR_RGBA2BGR},
    # ROS names a Bayer pattern from its first pixel, OpenCV from the second pixel of its second row.
    "bayer_rggb": _define_bayer("BG"),
    "bayer_bggr": _define_bayer("RG"),
    "bayer_gbrg": _define_bayer("GR"),
    "bayer_grbg": _define_bayer("GB"),
}
ENCODINGS = {
    **{f"{name}8": Encoding(**fields) for name, fields in _FAMILIES.items()},
    **{f"{name}16": Encoding(sample_type="u2", **fields) for name, fields in _FAMILIES.items()},
    "uyvy": Encoding(2, cv2.COLOR_YUV2BGR_UYVY, luma_channel=1),
    "yuyv": Encoding(2, cv2.COLOR_YUV2BGR_YUY2, luma_channel=0),
    "nv12": Encoding(1, cv2.COLOR_YUV2BGR_NV12, luma_channel=0, chroma_plane_ratio=0.5),
    "nv21": Encoding(1, cv2.COLOR_YUV2BGR_NV21, luma_channel=0, chroma_plane_ratio=0.5),
    "nv24": Encoding(1, luma_channel=0, chroma_plane_ratio=2),  # OpenCV has no conversion for it
}
_ALIASES = {
    "yuv422": "uyvy",
    "yuv422_yuy2": "yuyv",
    "8UC1": "mono8",
    "8UC3": "bgr8",
    "8UC4": "bgra8",
    "16UC1": "mono16",
}
ENCODINGS |= {alias: ENCODINGS[name] for alias, name in _ALIASES.items()}
NV24 = ENCODINGS["nv24"]
DEPTH_ENCODINGS = {"16UC1": ENCODINGS["mono16"], "mono16": ENCODINGS["mono16"], "32FC1": Encoding(1, sample_type="f4")}
# Limited-range BT.601, as in OpenCV's other YUV conversions. The last column is the offset.
BGR_FROM_YUV = np.array([[1.164, 2.018, 0, -276.9], [1.164, -0.391, -0.813, 135.5], [1.164, 0, 1.596, -222.9]])


def view_samples(message: Any, encoding: Encoding) -> np.ndarray:
    """A (rows, columns, channels) view of the message's data. A chroma plane adds rows below the image's."""
    data = np.frombuffer(message.data, np.uint8)
    width = message.width
    height = message.height
    check_image_size(width, height)
    is_subsampled = encoding.luma_channel is not None and encoding is not NV24
    if is_subsampled and (width % 2 or (encoding.chroma_plane_ratio and height % 2)):
        raise ValueError(f"a {message.encoding} image cannot be {width}x{height}: chroma subsampling needs even sizes")
    size_ratio = 1 + encoding.chroma_plane_ratio
    row_count = int(height * size_ratio)
    step = message.step
    if step * height == len(data) and step >= width * size_ratio:
        step = int(step / size_ratio)  # Image.msg defines the data size as step * height, which includes a chroma plane
    dtype = np.dtype((">" if message.is_bigendian else "<") + encoding.sample_type)
    pixel_bytes = encoding.channel_count * dtype.itemsize
    if step < width * pixel_bytes:
        raise ValueError(f"a step of {step} bytes is too short for {width} pixels of {message.encoding}")
    if len(data) < step * row_count:
        raise ValueError(
            f"the image is truncated: {width}x{height} {message.encoding} needs {step * row_count} bytes, "
            f"but has {len(data)}"
        )
    shape = row_count, width, encoding.channel_count
    return np.ndarray(shape, dtype, data, strides=(step, pixel_bytes, dtype.itemsize))


def convert_to_bgr(samples: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Returns a new image. `samples` has 8 bits and the layout of `view_samples`."""
    if encoding is NV24:
        height = len(samples) // 3
        chroma_strides = 2 * samples.strides[0], 2, 1  # interleaved U and V, in rows of twice the luma step
        chroma = np.lib.stride_tricks.as_strided(samples[height:], (height, samples.shape[1], 2), chroma_strides)
        return cv2.transform(np.dstack([samples[:height], chroma]), BGR_FROM_YUV)
    return samples.copy() if encoding.bgr_conversion is None else cv2.cvtColor(samples, encoding.bgr_conversion)
