"""Trains data/aam.npz: per band of yaw a shape model, and per stage an appearance model and an occlusion classifier."""

from pathlib import Path

import cv2
import numpy as np
import torch

from face_tracker_ros.aam.blocks import CELL_SIZE_PX, build_blocks
from face_tracker_ros.aam.features import blur_feature_images, compute_feature_images, sample_texture
from face_tracker_ros.aam.model import (
    MAX_BAND_YAWS_DEG,
    SIMILARITY_MODE_COUNT,
    STAGES,
    OcclusionClassifier,
    ShapeModel,
    Stage,
    as_complex,
    as_pixels,
    build_appearance_model,
    build_pooling_kernels,
    compute_steepest_descent_images,
    interpolate_at_samples,
)
from face_tracker_ros.aam.occlusion import compute_residual_features
from face_tracker_ros.geometry.head_state import CROP_SIZE_PX
from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.geometry.warp import WarpMap, build_warp_map, warp_image
from training.aam_samples import CropSample, CropSampler
from training.archives import MODEL_DIRECTORY, create_argument_parser

SHAPE_MODE_COUNT = 16
APPEARANCE_MODE_COUNT = 28
MAX_QUANTIZED_MODE_VALUE = 15  # appearance modes are stored as integers
BAND_OVERLAP_DEG = 4
FACES_PER_BACKGROUND = 30
# The occlusion classifier.
HIDDEN_UNIT_COUNT = 24
CONTEXT_UNIT_COUNT = 4
CLASSIFIER_STEP_COUNT = 1500
CLASSIFIER_BATCH_SIZE = 24


def compute_principal_components(rows: np.ndarray, count: int) -> np.ndarray:
    """Return the components of zero-mean rows, each one standard deviation long, by subspace iteration."""
    subspace = rows[: 2 * count].T
    for _ in range(3):
        subspace = np.linalg.qr(rows.T @ (rows @ subspace))[0]
    _, singular_values, directions = np.linalg.svd(rows @ subspace, full_matrices=False)
    standard_deviations = singular_values[:count, None] / len(rows) ** 0.5
    return (standard_deviations * directions[:count]) @ subspace.T


def train_shape_model(shapes: np.ndarray) -> ShapeModel:
    """`shapes` is (face, vertex), complex."""
    mean = shapes.mean(0)
    centered_mean = mean - mean.mean()
    centered = shapes - shapes.mean(1, keepdims=True)
    similarities = centered @ centered_mean.conj() / np.vdot(centered_mean, centered_mean)
    deviations = centered / similarities[:, None] - centered_mean
    components = compute_principal_components(deviations.view(float), SHAPE_MODE_COUNT).view(complex)
    similarity_modes = [np.ones_like(mean), np.full_like(mean, 1j), centered_mean, 1j * centered_mean]
    modes = np.concatenate([similarity_modes, components])
    norms = np.linalg.norm(modes, axis=1)
    precision = np.r_[np.zeros(SIMILARITY_MODE_COUNT), norms[SIMILARITY_MODE_COUNT:] ** -2]
    return ShapeModel(mean, modes / norms[:, None], precision)


def find_visible_triangles(points: np.ndarray, yaw_deg: float) -> np.ndarray:
    """Return the front-facing triangles whose centroid is not behind another, as the far cheek is behind the nose."""
    mesh = load_mesh()
    corners = np.c_[points, np.ones(len(points))][mesh.triangles]
    uv_corners = np.c_[mesh.uv_coordinates, np.ones(len(points))][mesh.triangles]
    doubled_areas = np.linalg.det(corners) * np.sign(np.linalg.det(uv_corners))
    front_facing = np.flatnonzero(doubled_areas > 2)
    corners = corners[front_facing]
    toward_camera = (np.cos(np.radians(yaw_deg)), -np.sin(np.radians(yaw_deg)))
    corner_heights_m = (mesh.neutral[:, :2] @ toward_camera)[mesh.triangles[front_facing]]
    barycentric = np.einsum("pc,tck->ptk", corners.mean(1), np.linalg.inv(corners))  # of centroid p in triangle t
    is_inside = barycentric.min(2) > 0
    is_behind = (barycentric * corner_heights_m).sum(2) > corner_heights_m.mean(1)[:, None] + 0.002
    return front_facing[~(is_inside & is_behind).any(1)]


def build_reference_frame(mean_shape: np.ndarray, yaw_deg: float) -> tuple[np.ndarray, WarpMap]:
    """Return the cells that the mean shape overlaps, and the warp map of their 2x2 samples."""
    points = as_pixels(mean_shape)
    cells_per_side = CROP_SIZE_PX // CELL_SIZE_PX
    visible = find_visible_triangles(points, yaw_deg)
    sample_points = (points + 0.5) * 2 / CELL_SIZE_PX - 0.5
    full_map = build_warp_map(sample_points, load_mesh().triangles[visible], 2 * cells_per_side, 2 * cells_per_side)
    cells = np.argwhere(full_map.inside.reshape(cells_per_side, 2, cells_per_side, 2).any((1, 3)))
    rows = 2 * cells[:, :1] + (0, 0, 1, 1)
    columns = 2 * cells[:, 1:] + (0, 1, 0, 1)
    warp_map = WarpMap._make(array[rows, columns] for array in full_map)
    return cells, warp_map._replace(triangle=visible[warp_map.triangle])


def train_appearance_model(
    textures: np.ndarray, shape_errors: np.ndarray, shape: ShapeModel, warp_map: WarpMap
) -> dict[str, np.ndarray]:
    """`textures` were sampled with `shape_errors` (face, mode) in their points."""
    mean = textures.mean(0)
    textures = textures - mean
    # The template's gradient is the regression of each sample's value on its displacement.
    warp_jacobian = as_pixels(np.ascontiguousarray(interpolate_at_samples(shape.modes, warp_map)))
    cross_covariance = np.einsum("mchs,mcsd->chsd", np.tensordot(shape_errors.T, textures, 1), warp_jacobian)
    displacement_covariance = np.einsum(
        "mcsd,mn,ncse->csde", warp_jacobian, shape_errors.T @ shape_errors, warp_jacobian, optimize=True
    )
    gradient = np.linalg.solve(displacement_covariance[:, None], cross_covariance[..., None])[..., 0]
    steepest_descent_images = compute_steepest_descent_images(as_complex(gradient), shape, warp_map)
    steepest_descent_images = steepest_descent_images.reshape(mean.size, -1).astype(np.float32)
    residuals = textures.reshape(len(textures), -1) - shape_errors @ steepest_descent_images.T
    # Factor analysis: principal components of the residuals, with each sample in units of its own noise.
    variance = residuals.var(0)
    noise_sigma = np.sqrt(variance)
    for _ in range(2):
        modes = compute_principal_components(residuals / noise_sigma, APPEARANCE_MODE_COUNT) * noise_sigma
        noise_sigma = np.sqrt(np.maximum(variance - (modes**2).sum(0), 0.1 * variance))
    modes /= noise_sigma
    mode_scale = abs(modes).max(1) / MAX_QUANTIZED_MODE_VALUE
    return {
        "mean": mean.astype(np.float16),
        "weight": (1 / noise_sigma).reshape(mean.shape).astype(np.float16),
        "gradient": gradient.astype(np.float16),
        "modes": (modes / mode_scale[:, None]).round().reshape(-1, *mean.shape).astype(np.int8),
        "mode_scale": mode_scale,
    }


def train_occlusion_classifier(
    features: np.ndarray, occlusion_ratios: np.ndarray, pooling_kernels: np.ndarray
) -> OcclusionClassifier:
    """`features` is (face, cell, feature), and `occlusion_ratios` is (face, cell)."""
    face_count, cell_count, feature_count = features.shape
    feature_mean = features.mean(0)
    feature_sigma = features.std((0, 1))
    inputs = torch.from_numpy((features - feature_mean) / feature_sigma)
    targets = torch.from_numpy(occlusion_ratios)
    kernels = torch.from_numpy(pooling_kernels)
    shapes = {
        "input_weights": (feature_count, HIDDEN_UNIT_COUNT),
        "input_bias": (cell_count, HIDDEN_UNIT_COUNT),
        "context_weights": (len(kernels), HIDDEN_UNIT_COUNT, CONTEXT_UNIT_COUNT),
        "context_bias": (cell_count, CONTEXT_UNIT_COUNT),
        "output_weights": (CONTEXT_UNIT_COUNT,),
        "output_bias": (),
    }
    weights = OcclusionClassifier(**{name: (0.1 * torch.randn(size)).requires_grad_() for name, size in shapes.items()})
    optimizer = torch.optim.AdamW(weights, lr=0.02, weight_decay=0.03)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, CLASSIFIER_STEP_COUNT)
    for batch in torch.randint(face_count, (CLASSIFIER_STEP_COUNT, CLASSIFIER_BATCH_SIZE)):
        hidden = (inputs[batch] @ weights.input_weights + weights.input_bias).relu()
        projected = torch.einsum("bju,suv->bjsv", hidden, weights.context_weights)
        context = (torch.einsum("sij,bjsv->biv", kernels, projected) + weights.context_bias).relu()
        log_odds = context @ weights.output_weights + weights.output_bias
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(log_odds, targets[batch]).backward()
        optimizer.step()
        scheduler.step()
    classifier = OcclusionClassifier._make(tensor.detach().numpy() for tensor in weights)
    # Fold the input normalization into the first layer.
    input_weights = classifier.input_weights / feature_sigma[:, None]
    input_bias = classifier.input_bias - feature_mean @ input_weights
    return classifier._replace(input_weights=input_weights, input_bias=input_bias)


def sample_perturbed_textures(
    samples: list[CropSample], stage: Stage, shape: ShapeModel, warp_map: WarpMap, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return random errors of the shape modes, the textures sampled with them, and each cell's occlusion ratio."""
    error_sigmas = shape.compute_error_precision(stage.point_error_px) ** -0.5
    shape_errors = rng.normal(0, error_sigmas, (len(samples), len(shape.modes)))
    textures = []
    occlusion_ratios = []
    for sample, shape_error in zip(samples, shape_errors, strict=True):
        true_points = as_complex(sample.points)
        points = as_pixels(true_points + shape.estimate_similarity(true_points) * (shape_error @ shape.modes))
        images = blur_feature_images(compute_feature_images(sample.gray), stage.blur_sigma_px)
        textures.append(sample_texture(images, points, warp_map))
        occlusion_ratios.append(warp_image(sample.occlusion_mask.astype(np.float32), points, warp_map).mean(1))
    return shape_errors.astype(np.float32), np.array(textures), np.array(occlusion_ratios)


def train_band_model(sampler: CropSampler, band: int, face_count: int) -> dict[str, np.ndarray]:
    rng = sampler.rng
    min_yaw_deg, max_yaw_deg = (0, *MAX_BAND_YAWS_DEG)[band : band + 2]

    def sample_rows() -> np.ndarray:
        return sampler.sample_rows(min_yaw_deg - BAND_OVERLAP_DEG, max_yaw_deg + BAND_OVERLAP_DEG, face_count)

    unoccluded = [sampler.sample_crop(row) for row in sample_rows()]
    mixed = [sampler.sample_crop(row, rng.uniform(0.05, 0.5) * (rng.random() < 0.7)) for row in sample_rows()]
    mixed += [sampler.replace_with_background(sample) for sample in unoccluded[: face_count // FACES_PER_BACKGROUND]]
    shape = train_shape_model(as_complex(np.array([sample.points for sample in unoccluded])))
    mean_yaw_deg = (min_yaw_deg + max_yaw_deg) / 2 if band else 0  # the first band includes both sides
    cells, warp_map = build_reference_frame(shape.mean, mean_yaw_deg)
    arrays = {
        "mean_shape": shape.mean,
        "shape_modes": shape.modes.astype(np.complex64),
        "shape_precision": shape.precision,
        "cells": cells,
        "triangle": warp_map.triangle,
        "weights": warp_map.weights,
    }
    for index, stage in enumerate(STAGES):
        shape_errors, textures, _ = sample_perturbed_textures(unoccluded, stage, shape, warp_map, rng)
        stage_arrays = train_appearance_model(textures, shape_errors, shape, warp_map)
        appearance = build_appearance_model(stage_arrays, stage, shape, warp_map, build_blocks(cells))
        _, textures, occlusion_ratios = sample_perturbed_textures(mixed, stage, shape, warp_map, rng)
        features = np.array([compute_residual_features(texture, appearance) for texture in textures])
        classifier = train_occlusion_classifier(features, occlusion_ratios, build_pooling_kernels(cells))
        stage_arrays |= {name: weights.astype(np.float16) for name, weights in classifier._asdict().items()}
        arrays |= {f"{index}/{name}": array for name, array in stage_arrays.items()}
    return arrays


def main() -> None:
    parser = create_argument_parser(__doc__)
    parser.add_argument("--out", type=Path, default=MODEL_DIRECTORY / "aam.npz")
    parser.add_argument("--faces", type=int, default=4000, help="training faces per band of yaw")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    sampler = CropSampler(args.data, args.work, seed=0)
    arrays = {}
    for band in range(len(MAX_BAND_YAWS_DEG)):
        arrays |= {f"{band}/{name}": array for name, array in train_band_model(sampler, band, args.faces).items()}
    np.savez_compressed(args.out, **arrays)


if __name__ == "__main__":
    main()
