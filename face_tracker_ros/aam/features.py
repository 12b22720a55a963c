"""The AAM's feature channels, which are nearly invariant to illumination."""

import cv2
import numpy as np

from face_tracker_ros.geometry.warp import WarpMap, compute_warp_coordinates, sample_bilinear

GRADIENT_CHANNELS = slice(1, 3)
LOG_OFFSET = 0.15  # relative to the face's mean intensity; keeps the logarithm from amplifying noise in shadows
MIN_GRADIENT_SCALE = 0.01  # in log intensity per two pixels


def compute_feature_images(gray: np.ndarray) -> list[np.ndarray]:
    """Return log intensity, the normalized gradient (x, y) and its products (xx, yy, xy), at half the crop's size."""
    margin = len(gray) // 4
    center = np.s_[margin:-margin, margin:-margin]
    mean_intensity = cv2.mean(gray[center])[0]
    log_intensity = np.log(gray / np.float32(mean_intensity + 1) + np.float32(LOG_OFFSET))
    gradient_x = cv2.Sobel(log_intensity, cv2.CV_32F, 1, 0, scale=0.25)
    gradient_y = cv2.Sobel(log_intensity, cv2.CV_32F, 0, 1, scale=0.25)
    # Not cv2.magnitude, whose rounding depends on memory alignment.
    magnitude = np.sqrt(gradient_x * gradient_x + gradient_y * gradient_y)
    magnitude += magnitude[center].mean() + MIN_GRADIENT_SCALE
    gradient_x /= magnitude
    gradient_y /= magnitude
    products = [gradient_x * gradient_x, gradient_y * gradient_y, gradient_x * gradient_y]
    channels = [log_intensity, gradient_x, gradient_y, *products]
    return [cv2.pyrDown(channel) for channel in channels]


def blur_feature_images(images: list[np.ndarray], sigma_px: float) -> list[np.ndarray]:
    """`sigma_px` is in crop pixels."""
    if sigma_px == 0:
        return images
    return [cv2.GaussianBlur(image, (0, 0), sigma_px / 2) for image in images]


def sample_texture(images: list[np.ndarray], points: np.ndarray, warp_map: WarpMap) -> np.ndarray:
    """Return the (cell, channel, sample) texture of a face whose vertices are at the crop pixels `points`."""
    coordinates = compute_warp_coordinates(points / 2, warp_map)
    cells = warp_map.triangle
    channels = [sample_bilinear(image, coordinates.copy(), cells.size).reshape(cells.shape) for image in images]
    # Unlike the mean, the median log intensity is that of skin even when part of the face is occluded.
    median_index = channels[0].size // 2
    channels[0] -= np.partition(channels[0], median_index, axis=None)[median_index]
    return np.stack(channels, axis=1)
