"""Messages as camera drivers publish them. Pixel layouts are encoded with numpy, independently of OpenCV."""

from array import array
from types import SimpleNamespace

import cv2
import numpy as np

BAYER = ["bayer_rggb", "bayer_bggr", "bayer_gbrg", "bayer_grbg"]


def create_header(stamp_ns=0, frame_id="camera"):
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    return SimpleNamespace(stamp=SimpleNamespace(sec=seconds, nanosec=nanoseconds), frame_id=frame_id)


def encode_samples(bgr, encoding):
    """The 8-bit samples of each row."""
    name = {"8UC1": "mono", "16UC1": "mono", "8UC3": "bgr", "8UC4": "bgra"}.get(encoding) or encoding.removesuffix("8")
    name = name.removesuffix("16")
    planes = dict(zip("bgr", np.moveaxis(bgr, 2, 0), strict=True), a=np.full(bgr.shape[:2], 255, np.uint8))
    if name == "mono":
        return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    if name in ("rgb", "bgr", "rgba", "bgra"):
        return np.dstack([planes[letter] for letter in name]).reshape(len(bgr), -1)
    if name in BAYER:
        mosaic = np.empty(bgr.shape[:2], np.uint8)
        for index, letter in enumerate(name[-4:]):
            sites = np.s_[index // 2 :: 2, index % 2 :: 2]
            mosaic[sites] = planes[letter][sites]
        return mosaic
    bt601 = [[24.966, 128.553, 65.481], [112, -74.203, -37.797], [-18.214, -93.786, 112]]
    y, u, v = np.moveaxis(np.rint(bgr / 255 @ np.transpose(bt601) + (16, 128, 128)).astype(np.uint8), 2, 0)
    if name == "nv24":
        return np.vstack([y, np.dstack([u, v]).reshape(2 * len(y), -1)])
    if name in ("nv12", "nv21"):
        color = np.dstack([u, v] if name == "nv12" else [v, u])[::2, ::2]
        return np.vstack([y, color.reshape(len(color), -1)])
    y0, y1, u, v = y[:, ::2], y[:, 1::2], u[:, ::2], v[:, ::2]
    return np.dstack([u, y0, v, y1] if name in ("uyvy", "yuv422") else [y0, u, y1, v]).reshape(len(bgr), -1)


def pad_rows(rows, padding):
    return np.pad(rows, ((0, 0), (0, padding)), constant_values=255)


def create_depth_message(depth, stamp_ns=0, frame_id="camera"):
    return SimpleNamespace(
        header=create_header(stamp_ns, frame_id),
        height=depth.shape[0],
        width=depth.shape[1],
        encoding="16UC1" if depth.itemsize == 2 else "32FC1",
        is_bigendian=int(depth.dtype.byteorder == ">"),
        step=depth.strides[0],
        data=array("B", depth.tobytes()),
    )


def create_image_message(bgr, encoding="bgr8", padding=0, big_endian=False, bits=16, stamp_ns=0):
    rows = encode_samples(bgr, encoding)
    if "16" in encoding:
        rows = np.rint(rows * ((2**bits - 1) / 255)).astype(">u2" if big_endian else "<u2").view(np.uint8)
    if encoding == "nv24":  # each chroma row is twice as long as a luma row, and so is its padding
        luma, chroma = rows[: len(bgr)], rows[len(bgr) :].reshape(len(bgr), -1)
        rows = np.vstack([pad_rows(luma, padding), pad_rows(chroma, 2 * padding).reshape(2 * len(bgr), -1)])
    else:
        rows = pad_rows(rows, padding)
    return SimpleNamespace(
        header=create_header(stamp_ns),
        height=bgr.shape[0],
        width=bgr.shape[1],
        encoding=encoding,
        is_bigendian=int(big_endian),
        step=rows.shape[1],
        data=array("B", rows.tobytes()),
    )


def create_compressed_message(image, suffix=".jpg", description="jpeg", options=(), stamp_ns=0):
    data = array("B", cv2.imencode(suffix, image, list(options))[1].tobytes())
    return SimpleNamespace(header=create_header(stamp_ns), format=description, data=data)


def create_camera_info(width=640, height=480, fx=500.0, stamp_ns=0, roi=(0, 0, 0, 0), **changes):
    cx, cy = (width - 1) / 2, (height - 1) / 2
    fields = {
        "header": create_header(stamp_ns),
        "width": width,
        "height": height,
        "distortion_model": "plumb_bob",
        "d": np.zeros(5),
        "k": np.array([fx, 0, cx, 0, fx, cy, 0, 0, 1]),
        "r": np.eye(3).ravel(),
        "p": np.array([fx, 0, cx, 0, 0, fx, cy, 0, 0, 0, 1, 0]),
        "binning_x": 0,
        "binning_y": 0,
        "roi": SimpleNamespace(x_offset=roi[0], y_offset=roi[1], width=roi[2], height=roi[3], do_rectify=False),
    }
    return SimpleNamespace(**fields | changes)
