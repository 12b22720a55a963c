"""numpy references of the image kernels, and random inputs for them."""

import numpy as np

from face_tracker_ros.fitting.appearance import Appearance
from face_tracker_ros.fitting.texture import PIXEL_COUNT, TEXTURE_WIDTH


def make_random_pixels(*leading_shape, seed=0):
    return np.random.default_rng(seed).random((*leading_shape, PIXEL_COUNT), np.float32)


def make_random_appearance():
    return Appearance(
        mean=make_random_pixels(2, seed=1),
        variance=0.01 + 0.1 * make_random_pixels(2, seed=2),
        sample_count=20 * make_random_pixels(seed=3),
    )


def sample_bilinear(image, u, v):
    u = np.clip(u, 0, image.shape[1] - 1)
    v = np.clip(v, 0, image.shape[0] - 1)
    padded = np.pad(image.astype(float), (0, 1), "edge")
    left, top = u.astype(int), v.astype(int)
    upper, lower = (padded[row, left] * (left + 1 - u) + padded[row, left + 1] * (u - left) for row in (top, top + 1))
    return upper * (top + 1 - v) + lower * (v - top)


def apply_binomial_blur(values, *dilations):
    for dilation in dilations:
        for step in (dilation, dilation * TEXTURE_WIDTH):
            inner = (values[: -2 * step] + 2 * values[step:-step] + values[2 * step :]) / 4
            first = (values[:step] + values[step : 2 * step]) / 2
            last = (values[-step:] + values[-2 * step : -step]) / 2
            values = np.concatenate([first, inner, last])
    return values


def compute_gradients(values):
    inner = np.arange(TEXTURE_WIDTH, PIXEL_COUNT - TEXTURE_WIDTH)
    return [np.pad((values[inner + step] - values[inner - step]) / 2, TEXTURE_WIDTH) for step in (1, TEXTURE_WIDTH)]
