"""Scales 16-bit images to 8 bits."""

from dataclasses import dataclass

import cv2
import numpy as np

BIT_DEPTHS = (8, 10, 12, 14, 16)
HOLD_DURATION_NS = 10 * 10**9
SATURATION_FRACTION = 15 / 16  # of a bit depth's range
MAX_CLIPPED_FRACTION = 0.001  # a quarter of the area of the smallest face that is detected by default
MAX_SAMPLED_ROWS = 120


@dataclass
class IntensityScaler:
    """Estimates one camera's bit depth, which no message states. It rises at once and falls only after a delay."""

    bit_depth: int = 0
    last_needed_ns: int = 0  # the stamp of the last image that needed `bit_depth`

    def scale_to_uint8(self, samples: np.ndarray, stamp_ns: int) -> np.ndarray:
        samples = np.require(samples, np.uint16, ["C", "A"])  # OpenCV needs alignment and native byte order
        bit_depth = _estimate_bit_depth(samples)
        if bit_depth >= self.bit_depth or not 0 <= stamp_ns - self.last_needed_ns <= HOLD_DURATION_NS:
            self.bit_depth = bit_depth
            self.last_needed_ns = stamp_ns
        return cv2.convertScaleAbs(samples, alpha=255 / (2**self.bit_depth - 1)).reshape(samples.shape)


def _estimate_bit_depth(samples: np.ndarray) -> int:
    """Ignores saturated pixels and rare bright ones, which reflectors cause in infrared images."""
    stride = len(samples) // MAX_SAMPLED_ROWS | 1  # odd, so that it samples every color of a Bayer mosaic
    values = samples[::stride, ::stride].ravel()
    max_bit_depth = next(bits for bits in BIT_DEPTHS if bits >= int(values.max()).bit_length())
    values = values[values < int(SATURATION_FRACTION * 2**max_bit_depth)]
    for bits in BIT_DEPTHS[: BIT_DEPTHS.index(max_bit_depth)]:
        if np.count_nonzero(values >= 2**bits) < MAX_CLIPPED_FRACTION * len(values):
            return bits
    return max_bit_depth
