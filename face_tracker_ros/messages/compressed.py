"""Decodes compressed images, after checking the size in their header."""

import re
import struct
from io import BytesIO

import cv2
import numpy as np

from face_tracker_ros.geometry.camera import MAX_IMAGE_SIDE_PX
from face_tracker_ros.messages.decoder_log import capture_decoder_warnings

PNG_MAGIC = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
TIFF_MAGICS = (b"II*\0", b"MM\0*")
JPEG_MAGIC = b"\xff\xd8"
JPEG_END_MARKER = re.compile(b"\xff\xd9")
JPEG_SEGMENT = re.compile(rb"\xff([^\x00\x01\xd0-\xd9\xff])(..)", re.DOTALL)  # a marker and the segment's length
JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def decode_compressed(data: np.ndarray, is_color: bool) -> np.ndarray:
    """Decodes a message's JPEG, PNG or TIFF to BGR or gray, at its own bit depth."""
    size = read_image_size(data)
    if size is None and data[:4].tobytes() in TIFF_MAGICS:
        size = _read_tiff_size(data)
    if size is None:
        raise ValueError("the compressed image is not a JPEG, PNG or TIFF")
    check_image_size(*size)
    # A calibration describes the pixels as stored, regardless of their EXIF orientation.
    flags = cv2.IMREAD_IGNORE_ORIENTATION | (cv2.IMREAD_COLOR if is_color else cv2.IMREAD_GRAYSCALE)
    return decode_with_opencv(data, flags)


def decode_with_opencv(data: np.ndarray, flags: int) -> np.ndarray:
    """Raises ValueError or MemoryError, never cv2.error. The caller checks the size first."""
    try:
        with capture_decoder_warnings():
            image = cv2.imdecode(data, flags | cv2.IMREAD_ANYDEPTH)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise MemoryError from None
        image = None
    if image is None:
        raise ValueError("the image is corrupt or truncated")
    return image


def read_image_size(data: np.ndarray) -> tuple[int, int] | None:
    """The width and height of a JPEG or PNG, or None for another format. Raises ValueError if it is truncated."""
    magic = data[: len(PNG_MAGIC)].tobytes()
    if magic == PNG_MAGIC:
        return _read_png_size(data.data)
    return _read_jpeg_size(data.data) if magic.startswith(JPEG_MAGIC) else None


def check_image_size(width: int, height: int) -> None:
    if not (0 < width <= MAX_IMAGE_SIDE_PX and 0 < height <= MAX_IMAGE_SIDE_PX):
        raise ValueError(
            f"an image of {width}x{height} is outside the limits of 1 to {MAX_IMAGE_SIDE_PX} pixels a side"
        )


def _read_png_size(data: memoryview) -> tuple[int, int]:
    """Validates every chunk's length, because OpenCV allocates whatever length a chunk declares."""
    offset = 8
    while offset + 12 <= len(data):
        length, chunk_type = struct.unpack_from(">I4s", data, offset)
        offset += 12 + length
        if chunk_type == b"IEND" and not length:
            width, height = struct.unpack_from(">II", data, len(PNG_MAGIC))
            return width, height
    raise ValueError("the PNG is truncated")


def _read_jpeg_size(data: memoryview) -> tuple[int, int]:
    offset = len(JPEG_MAGIC)
    while segment := JPEG_SEGMENT.search(data, offset):
        offset = segment.start(2) + int.from_bytes(segment[2], "big")
        if segment[1][0] in JPEG_FRAME_MARKERS:
            # Some OpenCV versions fill in the missing part of a truncated JPEG. Drivers may pad after the end marker.
            has_end_marker = JPEG_END_MARKER.match(data[-2:]) or JPEG_END_MARKER.search(data, offset)
            if len(data) < segment.end() + 5 or not has_end_marker:
                break
            height, width = struct.unpack_from(">HH", data, segment.end() + 1)
            return width, height
    raise ValueError("the JPEG is truncated")


def _read_tiff_size(data: np.ndarray) -> tuple[int, int]:
    from PIL.TiffImagePlugin import TiffImageFile  # imported on demand, since few cameras send TIFF

    try:
        return TiffImageFile(BytesIO(data.data)).size
    except Exception:  # Pillow raises many types for a corrupt header
        raise ValueError("the TIFF is corrupt or truncated") from None
