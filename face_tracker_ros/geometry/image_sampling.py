"""Bilinear sampling of gray values from a camera image."""

import numba
import numpy as np

from face_tracker_ros.intrinsics import load_byte, load_word, prefetch_byte
from face_tracker_ros.jit import kernel

# (row, column, channel). One signature serves every memory layout: padded rows, a YUV plane, a read-only message.
IMAGE_TYPE = numba.types.Array(numba.uint8, 3, "A", readonly=True)
MAX_IMAGE_BYTES = 2**31 - 1  # from the first pixel to the last, as offsets have 32 bits
CHUNK_SIZE = 128  # samples whose pixels are held at a time, so that they stay in the first-level cache
WORD_SIZE = 4


@kernel
def sample_gray(image: np.ndarray, coordinates: np.ndarray, stride: int, samples: np.ndarray) -> None:
    """Write (R + 2G + B) / 4, which is equal for RGB and BGR, at `coordinates` (uv, point) to `samples`.

    It interpolates between every `stride`-th pixel, so that the samples of a large face vary smoothly with its pose.
    The border is replicated, a NaN coordinate counts as 0, and `coordinates` is overwritten.
    """
    height, width, channel_count = image.shape
    # In bytes, from a sample's top left pixel.
    right = image.strides[1] * stride if width > stride else 0
    below = image.strides[0] * stride if height > stride else 0
    channel_step = image.strides[2] if channel_count > 2 else 0
    offsets = np.empty(len(samples), np.int32)
    for i in range(len(offsets)):
        offsets[i] = min(2 * channel_step, 0)  # the channel at the lowest address
    _add_axis_offsets(offsets, coordinates[0], (width - 1) // stride, stride, right)
    max_offset = _add_axis_offsets(offsets, coordinates[1], (height - 1) // stride, stride, below)
    channel_step = abs(channel_step)
    # One word holds all channels of a pixel, unless they are far apart or it would reach past the image's last byte.
    last_byte = max((height - 1) * image.strides[0], 0) + max((width - 1) * image.strides[1], 0)
    can_load_words = channel_step <= 1 and max_offset + max(right, 0) + max(below, 0) + WORD_SIZE - 1 <= last_byte

    # A new image is in no cache, and prefetches overlap far more misses than loads do.
    for i in range(len(offsets) // 2):
        prefetch_byte(image, offsets[2 * i])
        prefetch_byte(image, offsets[2 * i] + below)
    words = np.empty(4 * CHUNK_SIZE, np.int32)
    is_color = channel_step > 0
    for start in range(0, len(samples), CHUNK_SIZE):
        # This loop gathers and does not vectorize, so the arithmetic is in the next.
        chunk_offsets = offsets[start : start + CHUNK_SIZE]
        for i in range(len(chunk_offsets)):
            offset = chunk_offsets[i]
            words[i] = _load_pixel(image, offset, channel_step, can_load_words)
            words[CHUNK_SIZE + i] = _load_pixel(image, offset + right, channel_step, can_load_words)
            words[2 * CHUNK_SIZE + i] = _load_pixel(image, offset + below, channel_step, can_load_words)
            words[3 * CHUNK_SIZE + i] = _load_pixel(image, offset + below + right, channel_step, can_load_words)
        us, vs, chunk_samples = coordinates[0, start:], coordinates[1, start:], samples[start:]
        for i in range(len(chunk_offsets)):
            top_left = _sum_channels(words[i], is_color)
            top_right = _sum_channels(words[CHUNK_SIZE + i], is_color)
            bottom_left = _sum_channels(words[2 * CHUNK_SIZE + i], is_color)
            bottom_right = _sum_channels(words[3 * CHUNK_SIZE + i], is_color)
            upper = top_left + us[i] * (top_right - top_left)
            lower = bottom_left + us[i] * (bottom_right - bottom_left)
            chunk_samples[i] = np.float32(0.25) * (upper + vs[i] * (lower - upper))


@kernel
def _add_axis_offsets(offsets: np.ndarray, values: np.ndarray, cell_count: int, stride: int, cell_bytes: int) -> int:
    """Add the offset of each value's cell, and replace the value with its fraction of that cell. Return the maximum."""
    scale = np.float32(1 / stride)
    limit = np.float32(cell_count)
    last_cell = np.float32(max(cell_count - 1, 0))
    max_offset = np.int32(-(2**31))
    for i in range(len(offsets)):
        value = min(values[i] * scale, limit) if values[i] > 0 else np.float32(0)
        cell = min(np.floor(value), last_cell)
        values[i] = value - cell
        offset = np.int32(offsets[i] + np.int32(cell) * np.int32(cell_bytes))
        offsets[i] = offset
        max_offset = max(max_offset, offset)
    return int(max_offset)


@kernel
def _load_pixel(image: np.ndarray, offset: int, channel_step: int, can_load_words: bool) -> np.int32:
    """Return a word whose three low bytes are the channels."""
    if can_load_words:
        return load_word(image, offset)
    word = load_byte(image, offset) + (load_byte(image, offset + channel_step) << 8)
    return np.int32(word + (load_byte(image, offset + 2 * channel_step) << 16))


@kernel
def _sum_channels(word: np.int32, is_color: bool) -> np.float32:
    """Return four times the gray value."""
    color = np.int32(word & 255) + np.int32((word >> 7) & 510) + np.int32((word >> 16) & 255)
    return np.float32(np.int32(color if is_color else (word & 255) << 2))
