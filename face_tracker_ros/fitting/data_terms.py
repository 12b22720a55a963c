"""The landmark and photometric terms of the fit.

Both accumulate into `vertex_terms`, an array (term, vertex) that holds a 2x2 information matrix and a right-hand side
for each vertex's position in the crop.
"""

import math
from typing import Any

import numpy as np

from face_tracker_ros.fitting.appearance import Appearance
from face_tracker_ros.fitting.config import FitConfig
from face_tracker_ros.fitting.texture import EDGE_CHANNEL, PIXEL_COUNT, TEXTURE_WIDTH, TextureAtlas, compute_gradient
from face_tracker_ros.jit import kernel, vector_kernel
from face_tracker_ros.structures.measurements import LandmarkPrediction

UU, UV, VV, RHS_U, RHS_V = range(5)
TERM_COUNT = 5
HUBER_THRESHOLD = 1.5  # in standard deviations
MIN_GRADIENT_AGREEMENT = 0.4
MIN_TRIANGLE_AREA_RATIO = 0.15  # crop area over texture area; bounds the Jacobian of a triangle that is seen edge-on
THIRD = np.float32(1 / 3)


@kernel
def add_landmark_terms(
    vertex_terms: np.ndarray, points: np.ndarray, prediction: LandmarkPrediction, config: FitConfig
) -> float:
    """Add the residuals between the projected vertices `points` and the network's. Return their cost."""
    cost = 0.0
    for v in range(len(points)):
        du = prediction.points[v, 0] - points[v, 0]
        dv = prediction.points[v, 1] - points[v, 1]
        weight = config.landmark_weight / prediction.point_errors_px[v] ** 2
        vertex_terms[UU, v] += weight
        vertex_terms[VV, v] += weight
        vertex_terms[RHS_U, v] += weight * du
        vertex_terms[RHS_V, v] += weight * dv
        cost += weight * (du * du + dv * dv)
    return cost


@vector_kernel
def compute_pixel_terms(
    appearance: Appearance, features: np.ndarray, pixel_weights: np.ndarray, config: FitConfig
) -> tuple[np.ndarray, float]:
    """Return the photometric terms as (term, pixel), along the texture's axes, and their Huber cost.

    The first and the last row of the texture have no gradient, and are undefined. Arrays are indexed flat, at constant
    offsets, which lets LLVM prove that the loops vectorize.
    """
    terms = np.empty(TERM_COUNT * PIXEL_COUNT, np.float32)
    weights = np.empty(2 * PIXEL_COUNT, np.float32)
    agreements = np.empty(2, np.float32)
    threshold = np.float32(HUBER_THRESHOLD)
    cost = np.float32(0)
    for channel in range(2):
        mean, variance, observed = appearance.mean[channel], appearance.variance[channel], features[channel]
        channel_weight = np.float32(config.edge_weight if channel == EDGE_CHANNEL else config.intensity_weight)
        channel_weights = weights[channel * PIXEL_COUNT :]
        gradient_energy = residual_energy = np.float32(1e-9)
        for i in range(TEXTURE_WIDTH, PIXEL_COUNT - TEXTURE_WIDTH):
            precision = np.float32(1) / variance[i]
            z_score = abs(mean[i] - observed[i]) * math.sqrt(precision)
            clipped = min(z_score, threshold)
            cost += channel_weight * pixel_weights[i] * clipped * (z_score + z_score - clipped)
            weight = channel_weight * pixel_weights[i] * precision * threshold / max(z_score, threshold)
            channel_weights[i] = weight
            mean_x, mean_y = compute_gradient(mean, i)
            observed_x, observed_y = compute_gradient(observed, i)
            gradient_energy += weight * ((mean_x + observed_x) ** 2 + (mean_y + observed_y) ** 2)
            residual_energy += weight * ((mean_x - observed_x) ** 2 + (mean_y - observed_y) ** 2)
        # Gradients that the frame and the model do not share are noise. As information they would shorten each step.
        agreements[channel] = max(1 - 2 * float(residual_energy) / float(gradient_energy), MIN_GRADIENT_AGREEMENT)

    means = appearance.mean.reshape(-1)
    observations = features.reshape(-1)
    first_agreement, second_agreement = agreements[0], agreements[1]
    for i in range(TEXTURE_WIDTH, PIXEL_COUNT - TEXTURE_WIDTH):
        first = _compute_channel_terms(means, observations, weights, first_agreement, i)
        second = _compute_channel_terms(means, observations, weights, second_agreement, PIXEL_COUNT + i)
        terms[UU * PIXEL_COUNT + i] = first[UU] + second[UU]
        terms[UV * PIXEL_COUNT + i] = first[UV] + second[UV]
        terms[VV * PIXEL_COUNT + i] = first[VV] + second[VV]
        terms[RHS_U * PIXEL_COUNT + i] = first[RHS_U] + second[RHS_U]
        terms[RHS_V * PIXEL_COUNT + i] = first[RHS_V] + second[RHS_V]
    return terms.reshape(TERM_COUNT, PIXEL_COUNT), float(cost)


@vector_kernel
def _compute_channel_terms(
    mean: np.ndarray, observed: np.ndarray, weights: np.ndarray, agreement: np.float32, i: int
) -> tuple[Any, ...]:
    # The gradient midway between the frame and the model makes the step exact to second order (ESM).
    mean_x, mean_y = compute_gradient(mean, i)
    observed_x, observed_y = compute_gradient(observed, i)
    x = np.float32(0.5) * (mean_x + observed_x)
    y = np.float32(0.5) * (mean_y + observed_y)
    information = agreement * weights[i]
    weighted_residual = weights[i] * (mean[i] - observed[i])
    return information * x * x, information * x * y, information * y * y, weighted_residual * x, weighted_residual * y


@kernel
def add_pixel_terms(vertex_terms: np.ndarray, points: np.ndarray, terms: np.ndarray, atlas: TextureAtlas) -> None:
    """Distribute each pixel's terms to its triangle's vertices, and map them from the texture's axes to the crop's.

    The right-hand side is exact. Each vertex gets a third of the triangle's information matrix, which is exact for a
    translation of the triangle and shortens any other step.
    """
    weights = atlas.warp_map.padded_weights
    start = np.uint32(0)
    for t in range(len(atlas.triangles)):
        end = atlas.triangle_ends[t]
        xx = xy = yy = rhs_x = rhs_y = a_x = a_y = b_x = b_y = np.float32(0)
        for position in range(start, end):
            i = atlas.skin_pixels[position]
            xx += terms[UU, i]
            xy += terms[UV, i]
            yy += terms[VV, i]
            rhs_x += terms[RHS_U, i]
            rhs_y += terms[RHS_V, i]
            a_x += weights[0, i] * terms[RHS_U, i]
            a_y += weights[0, i] * terms[RHS_V, i]
            b_x += weights[1, i] * terms[RHS_U, i]
            b_y += weights[1, i] * terms[RHS_V, i]
        start = end
        if xx == 0:
            continue

        # The triangle's edges in the crop (u, v) and in the texture (x, y), and the derivatives of (x, y) by (u, v).
        a, b, c = atlas.triangles[t, 0], atlas.triangles[t, 1], atlas.triangles[t, 2]
        u1, v1 = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
        u2, v2 = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1]
        x1, y1, x2, y2 = atlas.edges[t, 0, 0], atlas.edges[t, 0, 1], atlas.edges[t, 1, 0], atlas.edges[t, 1, 1]
        scale = 1 / max(u1 * v2 - u2 * v1, MIN_TRIANGLE_AREA_RATIO * (x1 * y2 - x2 * y1))
        xu, xv = np.float32(scale * (x1 * v2 - x2 * v1)), np.float32(scale * (x2 * u1 - x1 * u2))
        yu, yv = np.float32(scale * (y1 * v2 - y2 * v1)), np.float32(scale * (y2 * u1 - y1 * u2))
        uu = THIRD * ((xx * xu + xy * yu) * xu + (xy * xu + yy * yu) * yu)
        uv = THIRD * ((xx * xu + xy * yu) * xv + (xy * xu + yy * yu) * yv)
        vv = THIRD * ((xx * xv + xy * yv) * xv + (xy * xv + yy * yv) * yv)
        for v, x, y in ((a, a_x, a_y), (b, b_x, b_y), (c, rhs_x - a_x - b_x, rhs_y - a_y - b_y)):
            vertex_terms[UU, v] += uu
            vertex_terms[UV, v] += uv
            vertex_terms[VV, v] += vv
            vertex_terms[RHS_U, v] += x * xu + y * yu
            vertex_terms[RHS_V, v] += x * xv + y * yv
