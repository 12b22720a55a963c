import numpy as np
import pytest

from face_tracker_ros.fitting import appearance
from face_tracker_ros.fitting.appearance import MIN_VARIANCE, update_appearance
from face_tracker_ros.fitting.texture import PIXEL_COUNT
from test.support.references import apply_binomial_blur, make_random_appearance, make_random_pixels


@pytest.mark.parametrize(("elapsed_frames", "weight"), [(0.25, 1), (1, 1), (4, 4), (9, 1)])
def test_update_matches_numpy(elapsed_frames, weight):
    mean, variance, sample_count = make_random_appearance()
    features = make_random_pixels(2)
    visibility = make_random_pixels(seed=4).round(0)
    sample_count = sample_count * 0.99**elapsed_frames + weight * visibility
    rate = weight * visibility / sample_count
    clipped_squared_residual = np.minimum((features - mean) ** 2, 9 * variance)
    variance = variance + np.minimum(rate * (1 - rate), 0.15) * (clipped_squared_residual - variance)

    model = make_random_appearance()
    update_appearance(model, features, visibility, elapsed_frames / 30, 0.01, weight)
    np.testing.assert_allclose(model.sample_count, sample_count, rtol=1e-5)
    np.testing.assert_allclose(model.mean, mean + rate * (features - mean), atol=1e-5)
    np.testing.assert_allclose(model.variance, np.maximum(variance.T, MIN_VARIANCE).T, atol=1e-5)


def test_first_frames_are_averaged_and_static_face_converges_to_min_variance():
    model = appearance.create_appearance()
    frames = make_random_pixels(4, 2)
    visibility = np.ones(PIXEL_COUNT, np.float32)
    for features in frames:
        update_appearance(model, features, visibility, 1 / 30, 0.0, 1)
    np.testing.assert_allclose(model.mean, frames.mean(0), atol=1e-5)
    for _ in range(1500):
        update_appearance(model, frames[0], visibility, 1 / 30, 0.01, 1)
    np.testing.assert_allclose(model.variance.T / MIN_VARIANCE, 1, rtol=1e-5)


def test_pixel_weights_match_numpy():
    model = make_random_appearance()
    features = make_random_pixels(2)
    visibility = make_random_pixels(seed=4)
    squared_mahalanobis = np.minimum((features - model.mean) ** 2 / model.variance, 25).sum(0)
    patch_residual = apply_binomial_blur(squared_mahalanobis * visibility, 1, 2)
    maturity = model.sample_count / (model.sample_count + appearance.HALF_WEIGHT_SAMPLE_COUNT)
    weights = make_random_pixels()
    appearance.compute_pixel_weights(model, features, visibility, weights)
    np.testing.assert_allclose(weights, visibility * maturity / (1 + (patch_residual / 6) ** 2), atol=1e-5)


def test_correlation_matches_numpy():
    model = make_random_appearance()
    features = make_random_pixels(2) - np.float32(0.3)
    visibility = make_random_pixels(seed=4)
    a, b = np.sqrt(visibility * np.minimum(model.sample_count, 1)) * [model.mean[0], features[0]]
    expected = a @ b / np.sqrt((a @ a) * (b @ b))
    assert appearance.compute_appearance_correlation(model, features, visibility) == pytest.approx(expected, abs=1e-4)
