"""Resampling of images with non-square pixels."""

import cv2
import numpy as np

from face_tracker_ros.messages.compressed import check_image_size

MAX_IGNORED_ASPECT_ERROR = 0.01
MAX_PIXEL_ASPECT_RATIO = 4  # a larger one is corrupt metadata


def resample_to_square_pixels(image: np.ndarray, pixel_aspect_ratio: float, is_transposed: bool) -> np.ndarray:
    """Scales the stored width, as players do. `is_transposed` says that the stored width is now `image`'s height."""
    is_plausible = 1 / MAX_PIXEL_ASPECT_RATIO <= pixel_aspect_ratio <= MAX_PIXEL_ASPECT_RATIO
    if not is_plausible or abs(pixel_aspect_ratio - 1) <= MAX_IGNORED_ASPECT_ERROR:
        return image
    height, width = image.shape[:2]
    if is_transposed:
        height = round(height * pixel_aspect_ratio)
    else:
        width = round(width * pixel_aspect_ratio)
    check_image_size(width, height)
    return cv2.resize(image, (width, height))
