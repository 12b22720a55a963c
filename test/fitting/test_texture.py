import numpy as np
import pytest

from face_tracker_ros.fitting import texture
from test.support.references import apply_binomial_blur, compute_gradients, make_random_pixels


@pytest.mark.parametrize("dilation", [1, 2, 3, 6])
def test_binomial_blur_matches_numpy(dilation):
    values = make_random_pixels()
    expected = apply_binomial_blur(values, dilation)
    texture.apply_binomial_blur(values, dilation, np.empty_like(values))
    np.testing.assert_allclose(values, expected, atol=1e-6)


def test_gradients_match_numpy():
    values = make_random_pixels()
    pixels = range(texture.TEXTURE_WIDTH, texture.PIXEL_COUNT - texture.TEXTURE_WIDTH)
    gradients = [texture.compute_gradient(values, pixel) for pixel in pixels]
    np.testing.assert_allclose(gradients, np.transpose(compute_gradients(values))[pixels], atol=1e-6)


def test_features_are_local_contrast_and_normalized_structure_tensor_strength():
    gray = 255 * make_random_pixels()
    illumination = apply_binomial_blur(gray, 1, 2, 3)
    intensity = (gray - illumination) / (illumination + texture.INTENSITY_OFFSET)
    gradients = compute_gradients(intensity)
    structure_tensor = [[apply_binomial_blur(a * b, 1) for a in gradients] for b in gradients]
    low, high = np.linalg.eigvalsh(np.transpose(structure_tensor)).T
    strength = np.maximum(high**2 - low**2, 0) ** 0.25
    edges = strength / (strength + apply_binomial_blur(strength, 3, 6) + texture.EDGE_STRENGTH_OFFSET)
    features = make_random_pixels(2)
    texture.compute_feature_channels(gray, features)
    np.testing.assert_allclose(features, [intensity, edges], atol=1e-3)


def test_max_patch_difference_matches_numpy():
    first, second, visibility = make_random_pixels(3)
    eye_mask = texture.load_texture_atlas().eye_mask
    squares = (first - second) ** 2 * np.maximum(visibility, texture.EYE_DIFFERENCE_WEIGHT * eye_mask)
    expected = apply_binomial_blur(squares, 1, 2).max() ** 0.5
    assert texture.compute_max_patch_difference(first, second, visibility, eye_mask) == pytest.approx(expected, 1e-5)
