"""The AAM's features and linear algebra, against numpy references."""

import numpy as np
import pytest

from face_tracker_ros.aam.features import blur_feature_images, compute_feature_images, sample_texture
from face_tracker_ros.aam.model import (
    MAX_BAND_YAWS_DEG,
    as_pixels,
    compute_steepest_descent_images,
    load_band_model,
    load_stage_models,
)
from face_tracker_ros.aam.occlusion import _sum_cell_features
from face_tracker_ros.aam.solve import project_residual, sum_masked_hessian, synthesize_image


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_texture_is_nearly_invariant_to_gain(astronaut):
    gray = astronaut[32:224:2, 128:320:2, 1].astype(np.float32)
    model = load_band_model(0)

    def sample_with_gain(gain):
        images = blur_feature_images(compute_feature_images(gray * gain), 1.0)
        return sample_texture(images, as_pixels(model.shape.mean), model.warp_map)

    bright = sample_with_gain(1)
    assert abs(bright - sample_with_gain(0.3)).max() < 0.02 * abs(bright).max()


def test_cell_features_match_reference(rng):
    texture, mean, reconstruction = rng.standard_normal((3, 5, 6, 4), np.float32)
    weight = rng.uniform(1, 3, texture.shape).astype(np.float32)
    residual = (texture - mean) * weight
    terms = [
        residual - reconstruction,
        abs(residual - reconstruction),
        abs(residual),
        abs(texture),
        abs(mean + reconstruction / weight),
        abs(texture - np.roll(texture, 1, axis=2)),
    ]
    expected = np.stack(terms, axis=3).sum(2)
    np.testing.assert_allclose(_sum_cell_features(texture, mean, weight, reconstruction), expected, atol=1e-4)


def test_projection_matches_reference(rng):
    basis = rng.standard_normal((9, 24, 11), np.float32)
    residual = rng.standard_normal((9, 24), np.float32)
    is_kept = rng.random(9) < 0.6
    expected = np.einsum("cvm,cv->m", basis[is_kept], residual[is_kept])
    np.testing.assert_allclose(project_residual(basis, residual, is_kept), expected, atol=1e-4)


def test_synthesis_matches_reference(rng):
    basis = rng.standard_normal((9, 24, 11), np.float32)
    coefficients = rng.standard_normal(11, np.float32)
    np.testing.assert_allclose(synthesize_image(basis, coefficients), basis @ coefficients, atol=1e-4)


@pytest.mark.parametrize("band", range(len(MAX_BAND_YAWS_DEG)))
@pytest.mark.parametrize("kept_fraction", [0, 0.5, 0.95, 1])
def test_block_hessians_sum_to_masked_hessian(rng, band, kept_fraction):
    model = load_band_model(band)
    appearance, _ = load_stage_models(band, 2)
    is_kept = rng.random(len(model.cells)) < kept_fraction
    kept_basis = appearance.basis[is_kept].astype(float)
    expected = np.einsum("cvm,cvn->mn", kept_basis, kept_basis)
    actual = sum_masked_hessian(appearance.block_hessians, model.blocks, is_kept)
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-2)


def test_steepest_descent_images_match_finite_differences():
    model = load_band_model(0)
    gradient = 0.3 - 0.7j
    v, u = np.mgrid[:96, :96].astype(np.float32)
    ramp = 2 * (gradient.real * u + gradient.imag * v)  # feature images have half the crop's resolution
    points = model.shape.mean + (40 + 40j)

    def sample_ramp(sample_points):
        return sample_texture([ramp, ramp], as_pixels(sample_points), model.warp_map)[:, 1]  # channel 0 is centered

    gradients = np.full((len(model.cells), 1, 4), gradient)
    analytic = compute_steepest_descent_images(gradients, model.shape, model.warp_map)[:, 0]
    for index, mode in enumerate(model.shape.modes):
        np.testing.assert_allclose(sample_ramp(points + mode) - sample_ramp(points), analytic[..., index], atol=1e-3)
