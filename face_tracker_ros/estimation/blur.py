"""Measures the blur of a face in its crop, independently of the contrast."""

import math

import numpy as np

FACE_REGION = np.s_[22:78, 26:70]  # of a crop
MIN_DIFFERENCE = 0.1  # in gray levels; a flat image has no blur


def measure_blur(gray: np.ndarray) -> tuple[float, float]:
    """Return the vertical and the horizontal blur: the log ratio of intensity differences over 8 px to those over 2 px.

    It is about 0.7 for a sharp face, and reaches 1.3 for a smeared one.
    """
    face = gray[FACE_REGION]
    return _measure_row_blur(face), _measure_row_blur(face.T)


def _measure_row_blur(rows: np.ndarray) -> float:
    coarse = abs(rows[8:] - rows[:-8])
    fine = abs(rows[2:] - rows[:-2])
    return math.log((coarse.sum() / coarse.size + MIN_DIFFERENCE) / (fine.sum() / fine.size + MIN_DIFFERENCE))
