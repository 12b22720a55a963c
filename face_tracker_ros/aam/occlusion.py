"""Estimates the probability that each cell is occluded, from the residuals in and around it."""

import numpy as np

from face_tracker_ros.aam.model import AppearanceModel, OcclusionClassifier
from face_tracker_ros.aam.solve import project_residual, synthesize_image
from face_tracker_ros.jit import vector_kernel

FEATURES_PER_CHANNEL = 6


def compute_residual_features(texture: np.ndarray, appearance: AppearanceModel) -> np.ndarray:
    """Return (cell, feature): how the texture differs from the mean face, and from the model's closest face."""
    all_cells = np.ones(len(texture), bool)
    rhs = project_residual(appearance.basis, appearance.compute_residual(texture), all_cells)
    reconstruction = synthesize_image(appearance.basis, appearance.inverse_hessian @ rhs).reshape(texture.shape)
    return _sum_cell_features(texture, appearance.mean, appearance.weight, reconstruction).reshape(len(texture), -1)


def predict_occlusion_log_odds(
    features: np.ndarray, classifier: OcclusionClassifier, pooling_kernels: np.ndarray
) -> np.ndarray:
    hidden = np.maximum(features @ classifier.input_weights + classifier.input_bias, 0)
    pooled = (pooling_kernels @ (hidden @ classifier.context_weights)).sum(0)
    context = np.maximum(pooled + classifier.context_bias, 0)
    return context @ classifier.output_weights + classifier.output_bias


@vector_kernel
def _sum_cell_features(
    texture: np.ndarray, mean: np.ndarray, weight: np.ndarray, reconstruction: np.ndarray
) -> np.ndarray:
    """`reconstruction` is the model's approximation of the weighted residual."""
    cell_count, channel_count, sample_count = texture.shape
    features = np.empty((cell_count, channel_count, FEATURES_PER_CHANNEL), np.float32)
    for cell in range(cell_count):
        for channel in range(channel_count):
            signed_error = error = deviation = observed = fitted = roughness = np.float32(0)
            for sample in range(sample_count):
                index = (cell, channel, sample)
                residual = (texture[index] - mean[index]) * weight[index]
                signed_error += residual - reconstruction[index]
                error += abs(residual - reconstruction[index])
                deviation += abs(residual)
                observed += abs(texture[index])
                fitted += abs(mean[index] + reconstruction[index] / weight[index])
                roughness += abs(texture[index] - texture[cell, channel, sample - 1])
            for feature, value in enumerate((signed_error, error, deviation, observed, fitted, roughness)):
                features[cell, channel, feature] = value
    return features
