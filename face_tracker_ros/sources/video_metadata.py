"""Reads the properties of a video file that OpenCV does not report, or reports wrongly."""

import logging
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

MP4_FIRST_BOX_TYPES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
MATRIX_OFFSET_FROM_END = 44  # of a track header box, which ends with a 3x3 matrix, the width and the height
NO_TIMESTAMPS_FLAG = 0x80  # FFmpeg's AVFMT_NOTIMESTAMPS
DEFAULT_RAW_FRAME_RATE_HZ = 25  # FFmpeg's

log = logging.getLogger("face_tracker_ros")


def read_raw_frame_rate(path: Path) -> float | None:
    """The frame rate in the codec headers of a raw stream, such as a .h264 file. None if the file has a container."""
    import av  # imported on demand, since it takes 20 MB

    try:
        with av.open(str(path.absolute())) as container:
            is_image_stream = container.format.name.endswith("_pipe")  # such as concatenated JPEGs
            if not is_image_stream and not container.format.flags & NO_TIMESTAMPS_FLAG:
                return None
            rate_hz = None if is_image_stream else container.streams.video[0].codec_context.framerate
    except (av.FFmpegError, IndexError):
        return None
    if not rate_hz:
        log.warning("%s does not state its frame rate: assuming %d Hz", path, DEFAULT_RAW_FRAME_RATE_HZ)
    return float(rate_hz or DEFAULT_RAW_FRAME_RATE_HZ)


def read_mirror_matrix(path: Path) -> np.ndarray | None:
    """The 2x2 display matrix of an MP4 or MOV if it mirrors the image, else None. It multiplies row vectors (x, y)."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if file.read(8)[4:] not in MP4_FIRST_BOX_TYPES:
            return None
        for box_end in _find_box_ends(file, (b"moov", b"trak", b"tkhd"), 0, path.stat().st_size):
            file.seek(max(0, box_end - MATRIX_OFFSET_FROM_END))
            values = np.frombuffer(file.read(MATRIX_OFFSET_FROM_END).ljust(MATRIX_OFFSET_FROM_END, b"\0"), ">i4")
            if values[9]:  # only a video track has a width
                matrix = np.sign(values[:9].reshape(3, 3)[:2, :2])
                return matrix if np.linalg.det(matrix) < 0 else None
    return None


def _find_box_ends(file: BinaryIO, box_path: tuple[bytes, ...], offset: int, end: int) -> Iterator[int]:
    """Yields the end offset of each box at `box_path` between `offset` and `end`. See ISO/IEC 14496-12."""
    while offset + 16 <= end:
        file.seek(offset)
        size, box_type, large_size = struct.unpack(">I4sQ", file.read(16))
        header_size = 16 if size == 1 else 8
        size = large_size if size == 1 else size
        if not header_size <= size <= end - offset:
            return
        if box_path == (box_type,):
            yield offset + size
        elif box_type == box_path[0]:
            yield from _find_box_ends(file, box_path[1:], offset + header_size, offset + size)
        offset += size
