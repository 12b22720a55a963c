"""The online appearance model: a Gaussian for each pixel and channel of the texture (Wang et al., eqs. 17 to 20)."""

import math
from typing import NamedTuple

import numpy as np

from face_tracker_ros.fitting.texture import (
    INTENSITY_CHANNEL,
    PIXEL_COUNT,
    average_patches,
)
from face_tracker_ros.jit import vector_kernel
from face_tracker_ros.structures.sensor_frame import NOMINAL_FRAME_SECONDS

# Per channel.
INITIAL_VARIANCE = (0.04**2, 0.08**2)
MIN_VARIANCE = (0.015**2, 0.03**2)  # without a floor, eq. 19 collapses on a static face
MAX_VARIANCE_UPDATE_RATE = 0.15
MAX_FORGETTING_SECONDS = 1.0  # a longer gap decays the model no further
# Squared Mahalanobis distances.
MAX_UPDATE_RESIDUAL = 9.0  # one outlier must not inflate a pixel's variance
MAX_PATCH_RESIDUAL = 25.0
HALF_WEIGHT_PATCH_RESIDUAL = 6.0
# With fewer samples the landmark network dominates the fit, so that one poor first frame does not become the template.
HALF_WEIGHT_SAMPLE_COUNT = 8.0


class Appearance(NamedTuple):
    mean: np.ndarray  # (channel, pixel)
    variance: np.ndarray  # (channel, pixel)
    sample_count: np.ndarray  # per pixel; decays while the pixel is not visible


def create_appearance() -> Appearance:
    variance = np.repeat(np.array(INITIAL_VARIANCE, np.float32), PIXEL_COUNT).reshape(2, -1)
    return Appearance(np.zeros_like(variance), variance, np.zeros(PIXEL_COUNT, np.float32))


@vector_kernel
def update_appearance(
    appearance: Appearance,
    features: np.ndarray,
    pixel_visibility: np.ndarray,
    elapsed_seconds: float,
    forgetting_factor: float,
    frame_count: int,
) -> None:
    """Blend one frame's features into the model, weighted by `pixel_visibility`, which is 0 to 1.

    The frame counts as `frame_count` frames: itself, and the aligned ones before it.
    """
    sample_count = appearance.sample_count
    elapsed_frames = min(elapsed_seconds, MAX_FORGETTING_SECONDS) / NOMINAL_FRAME_SECONDS
    min_rate = np.float32(1 - (1 - forgetting_factor) ** elapsed_frames)
    frame_weight = np.float32(frame_count)
    rates = np.empty(len(sample_count), np.float32)
    for i in range(len(sample_count)):
        # The rate starts as 1 / t, and converges to min_rate.
        sample_count[i] = sample_count[i] * (np.float32(1) - min_rate) + frame_weight * pixel_visibility[i]
        rates[i] = frame_weight * pixel_visibility[i] / (sample_count[i] + np.float32(1e-6))
    for channel in range(2):
        mean, variance, observed = appearance.mean[channel], appearance.variance[channel], features[channel]
        min_variance = np.float32(MIN_VARIANCE[channel])
        for i in range(len(sample_count)):
            residual = observed[i] - mean[i]
            rate = rates[i]
            mean[i] += rate * residual
            clipped_squared_residual = min(residual * residual, np.float32(MAX_UPDATE_RESIDUAL) * variance[i])
            # 0 for the first sample, which has no information on the variance.
            variance_rate = min(rate * (np.float32(1) - rate), np.float32(MAX_VARIANCE_UPDATE_RATE))
            variance[i] = max(variance[i] + variance_rate * (clipped_squared_residual - variance[i]), min_variance)


@vector_kernel
def compute_pixel_weights(
    appearance: Appearance, features: np.ndarray, pixel_visibility: np.ndarray, weights: np.ndarray
) -> None:
    """Write each pixel's weight in the fit. It is low with few samples, and where a whole patch is an outlier."""
    patch_residual = np.zeros(len(pixel_visibility), np.float32)  # a squared Mahalanobis distance
    for channel in range(2):
        mean, variance, observed = appearance.mean[channel], appearance.variance[channel], features[channel]
        for i in range(len(pixel_visibility)):
            residual = observed[i] - mean[i]
            clipped = min(residual * residual / variance[i], np.float32(MAX_PATCH_RESIDUAL))
            patch_residual[i] += clipped * pixel_visibility[i]
    average_patches(patch_residual)
    sample_count = appearance.sample_count
    for i in range(len(weights)):
        weights[i] = (
            pixel_visibility[i]
            * sample_count[i]
            / (sample_count[i] + np.float32(HALF_WEIGHT_SAMPLE_COUNT))
            / (np.float32(1) + np.float32(HALF_WEIGHT_PATCH_RESIDUAL**-2) * patch_residual[i] * patch_residual[i])
        )


@vector_kernel
def compute_appearance_correlation(appearance: Appearance, features: np.ndarray, pixel_visibility: np.ndarray) -> float:
    """Return the normalized cross-correlation of a frame's intensity with the model's mean, where both are known."""
    mean, observed = appearance.mean[INTENSITY_CHANNEL], features[INTENSITY_CHANNEL]
    sample_count = appearance.sample_count
    cross_sum = mean_energy = observed_energy = np.float32(1e-9)
    for i in range(len(pixel_visibility)):
        weight = pixel_visibility[i] * min(sample_count[i], np.float32(1))
        cross_sum += weight * mean[i] * observed[i]
        mean_energy += weight * mean[i] * mean[i]
        observed_energy += weight * observed[i] * observed[i]
    return float(cross_sum) / math.sqrt(mean_energy * observed_energy)
