"""Fits the AAM to a face crop with the inverse compositional algorithm, masking the occluded blocks."""

import math
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from face_tracker_ros.aam.blocks import Blocks
from face_tracker_ros.aam.features import (
    GRADIENT_CHANNELS,
    blur_feature_images,
    compute_feature_images,
    sample_texture,
)
from face_tracker_ros.aam.mask import compute_hierarchical_mask
from face_tracker_ros.aam.model import (
    MAX_BAND_YAWS_DEG,
    STAGES,
    AppearanceModel,
    BandModel,
    as_complex,
    as_pixels,
    interpolate_at_samples,
    load_band_model,
    load_stage_models,
)
from face_tracker_ros.aam.occlusion import compute_residual_features, predict_occlusion_log_odds
from face_tracker_ros.aam.solve import solve_masked_step, synthesize_image
from face_tracker_ros.geometry.head_state import CROP_SIZE_PX
from face_tracker_ros.geometry.mesh import load_mesh

FACE_MISFIT = 0.74  # the maximum AamFit.misfit of a face
CORRELATION_REGULARIZER = 50.0  # in units of the noise variance
MIN_SHAPE_SCALE = 0.2
MAX_COORDINATE_PX = 3 * CROP_SIZE_PX
MAX_BACK_FACING_SAMPLES = 2  # of the four in a cell
PRIOR_OCCLUSION_ODDS = 0.15
# Weights of two log odds. Both come from the same pixels, so their plain sum would be overconfident.
CLASSIFIER_WEIGHT = 0.85
PRIOR_WEIGHT = 0.3
MaskFunction = Callable[[np.ndarray, np.ndarray, Blocks], np.ndarray]


@dataclass(frozen=True)
class FitSchedule:
    point_error_px: float  # expected, of the initial points
    iteration_counts: tuple[int, ...]  # per stage


NEAR = FitSchedule(1.5, (0, 0, 2))
FAR = FitSchedule(7.0, (4, 4, 3))


@dataclass(frozen=True, eq=False)
class AamFit:
    points: np.ndarray  # (vertex, uv), in crop pixels
    mask: np.ndarray  # per crop pixel; true where the face is occluded
    covered_share: float  # the occluded fraction of the front-facing samples
    misfit: float  # the fit error on the unoccluded blocks; compare it with FACE_MISFIT


def fit_aam(
    gray: np.ndarray,
    points: np.ndarray,
    crop_from_head: np.ndarray,
    covered: np.ndarray | None = None,
    start: FitSchedule = NEAR,
    compute_mask: MaskFunction = compute_hierarchical_mask,
) -> AamFit:
    """Refine the mesh's `points` in an upright crop (geometry/crop.py) with intensities from 0 to 255.

    `covered` is each point's occlusion probability, a prior for the first mask. Degenerate points (NaN, far outside
    the crop, or coincident) are returned unchanged, with an infinite misfit.
    """
    yaw_deg = math.degrees(math.atan2(crop_from_head[0, 0], -crop_from_head[2, 0]))
    band = bisect(MAX_BAND_YAWS_DEG[:-1], abs(yaw_deg))
    gray = np.fmin(np.fmax(gray, 0, dtype=np.float32), 255)  # unlike np.clip, this also replaces NaN
    if yaw_deg >= 0:
        return _fit_band_model(band, gray, points, covered, start, compute_mask)
    if covered is not None:
        covered = covered[load_mesh().mirror_indices]
    fit = _fit_band_model(band, cv2.flip(gray, 1), mirror_points(points), covered, start, compute_mask)
    return replace(fit, points=mirror_points(fit.points), mask=fit.mask[:, ::-1].copy())


def mirror_points(points: np.ndarray) -> np.ndarray:
    return points[load_mesh().mirror_indices] * (-1, 1) + (CROP_SIZE_PX - 1, 0)


def find_front_facing_cells(points: np.ndarray, model: BandModel) -> np.ndarray:
    """Return false for the cells whose skin triangles have the opposite winding in the band's mean shape."""
    mesh = load_mesh()
    a, b, c = np.stack([points, model.shape.mean], axis=1)[mesh.triangles.T]
    signed_areas = ((b - a).conj() * (c - a)).imag
    is_back_facing = (signed_areas[:, 0] * signed_areas[:, 1] < 0) & mesh.is_skin
    return is_back_facing[model.warp_map.triangle].sum(1) <= MAX_BACK_FACING_SAMPLES


def _fit_band_model(
    band: int,
    gray: np.ndarray,
    initial_points: np.ndarray,
    occlusion_prior: np.ndarray | None,
    schedule: FitSchedule,
    compute_mask: MaskFunction,
) -> AamFit:
    model = load_band_model(band)
    shape = model.shape
    points = as_complex(initial_points)
    is_in_range = abs(initial_points).max() < MAX_COORDINATE_PX
    if not (is_in_range and abs(shape.estimate_similarity(points)) > MIN_SHAPE_SCALE):
        return AamFit(initial_points.copy(), np.zeros(gray.shape, bool), covered_share=0.0, misfit=math.inf)
    feature_images = compute_feature_images(gray)
    is_front_facing = find_front_facing_cells(points, model)
    # The shape has two Gaussian priors: one at the mean shape, and one at the initial points.
    shape_precision = shape.compute_error_precision(schedule.point_error_px)
    initial_shape_precision = shape_precision - shape.precision
    shape_mode_count = len(shape.modes)
    displacement = np.zeros(shape_mode_count)

    for stage_index, iteration_count in enumerate(schedule.iteration_counts):
        if iteration_count == 0:
            continue
        stage = STAGES[stage_index]
        appearance, classifier = load_stage_models(band, stage_index)
        images = blur_feature_images(feature_images, stage.blur_sigma_px)
        appearance_mode_count = appearance.basis.shape[2] - shape_mode_count
        prior_precision = np.concatenate([shape_precision, np.ones(appearance_mode_count)]) / stage.data_weight
        for _ in range(iteration_count):
            texture = sample_texture(images, as_pixels(points), model.warp_map)
            features = compute_residual_features(texture, appearance)
            log_odds = predict_occlusion_log_odds(features, classifier, model.pooling_kernels)
            if occlusion_prior is not None:
                log_odds = CLASSIFIER_WEIGHT * log_odds + PRIOR_WEIGHT * _compute_prior_log_odds(occlusion_prior, model)
                occlusion_prior = None  # using it in the last mask too would reject more occluded faces
            occlusion_probability = 0.5 + 0.5 * np.tanh(log_odds / 2, dtype=float)  # a sigmoid that cannot overflow
            is_unoccluded = compute_mask(occlusion_probability, model.cells, model.blocks)
            is_kept = is_unoccluded & is_front_facing

            similarity, shape_coefficients = shape.decompose_points(points)
            shape_rhs = shape.precision * shape_coefficients + initial_shape_precision * displacement
            prior_rhs = np.concatenate([shape_rhs, np.zeros(appearance_mode_count)]) / stage.data_weight
            residual = appearance.compute_residual(texture)
            coefficients = solve_masked_step(appearance, model.blocks, residual, is_kept, prior_precision, prior_rhs)
            # The step warps the template onto the image, so the points take its inverse.
            step = coefficients[:shape_mode_count]
            points = points - similarity * (step[:, None] * shape.modes).sum(0)
            displacement -= step

    is_visible = model.warp_map.inside & is_front_facing[:, None]
    mask = _rasterize_mask(points, model, is_visible, is_unoccluded)
    occlusion_ratio = float(is_visible[~is_unoccluded].sum() / max(is_visible.sum(), 1))
    correlation = _compute_gradient_correlation(texture, appearance, coefficients, is_kept)
    # A few blocks of any image resemble a face, so the correlation is discounted by the fraction that was masked.
    return AamFit(as_pixels(points), mask, occlusion_ratio, misfit=1 - correlation * math.sqrt(1 - occlusion_ratio))


def _compute_prior_log_odds(vertex_probability: np.ndarray, model: BandModel) -> np.ndarray:
    """Return each cell's occlusion log odds relative to PRIOR_OCCLUSION_ODDS."""
    probability = interpolate_at_samples(vertex_probability, model.warp_map).mean(1)
    probability = np.fmin(np.fmax(probability, 0.02), 0.98)
    return np.log(probability / (1 - probability) / PRIOR_OCCLUSION_ODDS)


def _compute_gradient_correlation(
    texture: np.ndarray, appearance: AppearanceModel, coefficients: np.ndarray, is_kept: np.ndarray
) -> float:
    """Correlate the observed and the fitted gradients of the kept cells. The result tends to 0 in a flat image."""
    reconstruction = synthesize_image(appearance.basis, coefficients.astype(np.float32)).reshape(texture.shape)
    fitted = (appearance.mean * appearance.weight + reconstruction)[is_kept, GRADIENT_CHANNELS]
    observed = (texture * appearance.weight)[is_kept, GRADIENT_CHANNELS]
    norm_product = math.sqrt(np.square(observed).sum() * np.square(fitted).sum())
    return float((observed * fitted).sum()) / (norm_product + CORRELATION_REGULARIZER)


def _rasterize_mask(
    points: np.ndarray, model: BandModel, is_visible: np.ndarray, is_unoccluded: np.ndarray
) -> np.ndarray:
    """Return true for the crop pixels around which occluded samples outnumber unoccluded ones."""
    if is_unoccluded.all():
        return np.zeros((CROP_SIZE_PX, CROP_SIZE_PX), bool)
    samples = interpolate_at_samples(points, model.warp_map)
    padded_size_px = CROP_SIZE_PX + 2  # a one-pixel border collects the samples outside the crop
    u, v = (as_pixels(samples[is_visible]) + 1.5).clip(0, padded_size_px - 1).astype(int).T
    cell_indices = is_visible.nonzero()[0]
    sample_votes = np.where(is_unoccluded, -1, 1)[cell_indices]
    votes = np.bincount(v * padded_size_px + u, sample_votes, minlength=padded_size_px**2)
    votes = votes.reshape(padded_size_px, padded_size_px)[1:-1, 1:-1].astype(np.float32)
    return cv2.GaussianBlur(votes, (9, 9), 2.0) > 0.02
