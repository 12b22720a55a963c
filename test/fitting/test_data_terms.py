import numpy as np
import pytest

from face_tracker_ros.fitting import data_terms
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.data_terms import HUBER_THRESHOLD, TERM_COUNT
from face_tracker_ros.fitting.texture import PIXEL_COUNT, TEXTURE_WIDTH, load_texture_atlas
from face_tracker_ros.geometry.mesh import VERTEX_COUNT
from test.support.heads import make_centered_head, make_prediction
from test.support.references import compute_gradients, make_random_appearance, make_random_pixels


def test_landmark_terms_are_weighted_by_expected_error():
    rng = np.random.default_rng(0)
    prediction = make_prediction(make_centered_head())._replace(point_errors_px=rng.uniform(1, 3, VERTEX_COUNT))
    residuals = rng.random((2, VERTEX_COUNT))
    vertex_terms = np.zeros((TERM_COUNT, VERTEX_COUNT), np.float32)
    cost = data_terms.add_landmark_terms(vertex_terms, prediction.points - residuals.T, prediction, FitConfig())
    weight = FitConfig().landmark_weight / prediction.point_errors_px**2
    np.testing.assert_allclose(vertex_terms, [weight, 0 * weight, weight, *weight * residuals], atol=1e-6)
    assert cost == pytest.approx((weight * residuals**2).sum())


def test_pixel_terms_match_numpy_huber_loss():
    model = make_random_appearance()
    pixel_weights = make_random_pixels(seed=4)
    pixel_weights[:TEXTURE_WIDTH] = pixel_weights[-TEXTURE_WIDTH:] = 0  # these rows have no gradient
    features = model.mean + (make_random_pixels(2) - np.float32(0.5))
    expected_terms = np.zeros((TERM_COUNT, PIXEL_COUNT))
    expected_cost = 0
    for mean, variance, observed, channel_weight in zip(model.mean, model.variance, features, (0.3, 0.7), strict=True):
        residual = mean - observed
        z_score = abs(residual) / np.sqrt(variance)
        x, y = compute_gradients((mean + observed) / 2)
        weight = channel_weight * pixel_weights * np.minimum(1, HUBER_THRESHOLD / (z_score + 1e-9)) / variance
        energy_ratio = (weight * np.square(compute_gradients(residual))).sum() / (weight * (x * x + y * y)).sum()
        agreement = max(1 - energy_ratio / 2, data_terms.MIN_GRADIENT_AGREEMENT)
        expected_terms += weight * [agreement * x * x, agreement * x * y, agreement * y * y, x * residual, y * residual]
        huber_loss = np.where(z_score < HUBER_THRESHOLD, z_score**2, 2 * HUBER_THRESHOLD * z_score - HUBER_THRESHOLD**2)
        expected_cost += (channel_weight * pixel_weights * huber_loss).sum()
    config = FitConfig(intensity_weight=0.3, edge_weight=0.7)
    terms, cost = data_terms.compute_pixel_terms(model, features, pixel_weights, config)
    inner_rows = np.s_[:, TEXTURE_WIDTH:-TEXTURE_WIDTH]
    np.testing.assert_allclose(terms[inner_rows], expected_terms[inner_rows], atol=1e-3)
    assert cost == pytest.approx(expected_cost, 1e-4)


def test_pixel_terms_are_distributed_to_vertices_in_crop_axes():
    atlas = load_texture_atlas()
    terms = make_random_pixels(TERM_COUNT)
    assert not atlas.skin_mask.reshape(-1, TEXTURE_WIDTH)[[0, -1]].any()  # where the terms are undefined
    crop_from_texture = np.array([[1.4, 0.3], [-0.2, 1.1]])
    vertex_terms = np.zeros((TERM_COUNT, VERTEX_COUNT), np.float32)
    data_terms.add_pixel_terms(vertex_terms, atlas.points @ crop_from_texture.T, terms, atlas)

    inverse = np.linalg.inv(crop_from_texture)
    information = np.einsum("xu,xyp,yv->uvp", inverse, terms[[[0, 1], [1, 2]], :], inverse)
    crop_terms = np.vstack([information[0], information[1, 1], inverse.T @ terms[3:]]) * atlas.skin_mask
    expected = np.zeros((VERTEX_COUNT, TERM_COUNT))
    corner_terms = atlas.warp_map.weights.reshape(-1, 3, 1) * crop_terms.T[:, None]
    corner_terms[..., :3] = crop_terms.T[:, None, :3] / 3
    np.add.at(expected, atlas.warp_map.corners.reshape(-1, 3), corner_terms)
    np.testing.assert_allclose(vertex_terms, expected.T, atol=1e-3)
