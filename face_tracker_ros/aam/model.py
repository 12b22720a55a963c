"""The trained shape and appearance models, one per band of yaw, with the terms that the fit can precompute."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from face_tracker_ros.aam.blocks import Blocks, build_blocks
from face_tracker_ros.assets import DATA_DIRECTORY
from face_tracker_ros.geometry.mesh import load_mesh
from face_tracker_ros.geometry.warp import WarpMap, create_warp_map

# The upper limit of each band. The models face the crop's right, and a head that faces left is mirrored.
MAX_BAND_YAWS_DEG = (14.0, 38.0, 62.0, 90.0)
TRANSLATION_MODE_COUNT = 2
SIMILARITY_MODE_COUNT = 4  # translation, scale and roll
POOLING_SIGMAS_CELLS = (0.1, 1.0, 2.2, 100.0)  # of Gaussian kernels, from a single cell to the whole face


class Stage(NamedTuple):
    """One level of the coarse-to-fine fit."""

    point_error_px: float  # of the initial points that it is trained for
    blur_sigma_px: float
    data_weight: float  # per sample; under 1, because the errors of neighbors are correlated


STAGES = (Stage(6.0, 2.5, 0.02), Stage(3.0, 1.2, 0.04), Stage(1.3, 0.0, 0.08))


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """Points are a similarity transform of the mean plus weighted modes. A point is u + iv, in crop pixels."""

    mean: np.ndarray
    modes: np.ndarray  # (mode, vertex), orthonormal: the similarity modes, then the principal components
    precision: np.ndarray  # of each mode's coefficient over the training faces; 0 for the similarity modes

    @cached_property
    def centered_mean(self) -> np.ndarray:
        return self.mean - self.mean.mean()

    def estimate_similarity(self, points: np.ndarray) -> complex:
        """Return the scale and roll from the mean shape to `points`, as a complex factor."""
        return np.vdot(self.centered_mean, points) / np.vdot(self.centered_mean, self.centered_mean)

    def decompose_points(self, points: np.ndarray) -> tuple[complex, np.ndarray]:
        """Return the similarity, and the coefficient of each mode once that is removed."""
        similarity = self.estimate_similarity(points)
        coefficients = self.modes.view(float) @ (points / similarity - self.centered_mean).view(float)
        coefficients[:SIMILARITY_MODE_COUNT] = 0
        return similarity, coefficients

    def compute_error_precision(self, point_error_px: float) -> np.ndarray:
        """Return the precision of each mode's error, for points with this error. Translation has the largest part."""
        fractions = np.where(np.arange(len(self.modes)) < TRANSLATION_MODE_COUNT, 0.6, 0.3)
        return self.precision + 1 / (len(self.mean) * (fractions * point_error_px) ** 2)


@dataclass(frozen=True, eq=False)
class AppearanceModel:
    """(texture - mean) * weight = basis @ (errors of the shape modes, appearance coefficients) + unit noise."""

    mean: np.ndarray  # (cell, channel, sample)
    weight: np.ndarray  # (cell, channel, sample): the inverse of the noise's standard deviation
    basis: np.ndarray  # (cell, channel and sample, mode): the steepest-descent images, then the appearance modes
    block_hessians: np.ndarray  # (block, mode, mode)
    inverse_hessian: np.ndarray  # of the unmasked face, with its priors

    def compute_residual(self, texture: np.ndarray) -> np.ndarray:
        """Return the weighted difference from the mean, as (cell, channel and sample)."""
        return ((texture - self.mean) * self.weight).reshape(len(texture), -1)


class OcclusionClassifier(NamedTuple):
    """The weights of a network with two hidden layers, which occlusion.py evaluates."""

    input_weights: np.ndarray  # (feature, hidden unit)
    input_bias: np.ndarray  # (cell, hidden unit)
    context_weights: np.ndarray  # (pooling kernel, hidden unit, context unit)
    context_bias: np.ndarray  # (cell, context unit)
    output_weights: np.ndarray  # (context unit,)
    output_bias: np.ndarray


@dataclass(frozen=True, eq=False)
class BandModel:
    """The part of a band's model that all stages share."""

    shape: ShapeModel
    cells: np.ndarray  # (cell, (row, column))
    warp_map: WarpMap  # (cell, sample)
    blocks: Blocks
    pooling_kernels: np.ndarray  # (kernel, cell, cell): a weighted average for each of POOLING_SIGMAS_CELLS


def as_complex(points: np.ndarray) -> np.ndarray:
    """Convert (..., uv) to u + iv."""
    return np.ascontiguousarray(points, float).view(complex)[..., 0]


def as_pixels(points: np.ndarray) -> np.ndarray:
    """Convert u + iv to (..., uv)."""
    return points[..., None].view(float)


def interpolate_at_samples(vertex_values: np.ndarray, warp_map: WarpMap) -> np.ndarray:
    """Interpolate (..., vertex) to (..., cell, sample)."""
    return np.einsum("...csk,csk->...cs", vertex_values[..., warp_map.corners], warp_map.weights)


def compute_steepest_descent_images(gradient: np.ndarray, shape: ShapeModel, warp_map: WarpMap) -> np.ndarray:
    """Return the template's complex gradient times the warp's Jacobian, as (cell, channel, sample, mode)."""
    warp_jacobian = interpolate_at_samples(shape.modes, warp_map).transpose(1, 2, 0).astype(np.complex64)
    return (gradient.conj()[..., None] * warp_jacobian[:, None]).real


def compute_block_hessians(basis: np.ndarray, blocks: Blocks) -> np.ndarray:
    # One product per cell: BLAS divides a larger one among its threads, and rounding then depends on their number.
    cell_hessians = basis.transpose(0, 2, 1) @ basis
    block_hessians = np.zeros((len(blocks.cell_counts), *cell_hessians.shape[1:]), np.float32)
    for cell_hessian, ancestors in zip(cell_hessians, blocks.ancestors.T, strict=True):
        for block in ancestors:
            block_hessians[block] += cell_hessian
    return block_hessians


def build_pooling_kernels(cells: np.ndarray) -> np.ndarray:
    squared_distances = np.square(cells[:, None] - cells).sum(2)
    weights = np.exp(-0.5 * squared_distances / np.square(POOLING_SIGMAS_CELLS)[:, None, None])
    weights[weights < 1e-6] = 0  # denormal numbers are slow
    return (weights / weights.sum(2, keepdims=True)).astype(np.float32)


def build_appearance_model(
    arrays: Mapping[str, np.ndarray], stage: Stage, shape: ShapeModel, warp_map: WarpMap, blocks: Blocks
) -> AppearanceModel:
    """Build the model from one stage's arrays, as training/aam.py stores them."""
    mean = arrays["mean"].astype(np.float32)
    weight = arrays["weight"].astype(np.float32)
    gradient = arrays["gradient"].astype(np.float32).view(np.complex64)[..., 0]
    steepest_descent_images = compute_steepest_descent_images(gradient * weight, shape, warp_map)
    appearance_modes = np.moveaxis(arrays["modes"], 0, 3) * arrays["mode_scale"]
    basis = np.concatenate([steepest_descent_images, appearance_modes], axis=3)
    basis = np.ascontiguousarray(basis).reshape(len(mean), mean[0].size, -1)
    block_hessians = compute_block_hessians(basis, blocks)
    prior_precision = np.r_[shape.compute_error_precision(stage.point_error_px), np.ones(len(arrays["modes"]))]
    hessian = block_hessians[np.unique(blocks.ancestors[-1])].sum(0) + np.diag(prior_precision / stage.data_weight)
    return AppearanceModel(mean, weight, basis, block_hessians, np.linalg.inv(hessian).astype(np.float32))


@cache
def load_band_model(band: int) -> BandModel:
    arrays = _load_arrays(str(band))
    shape = ShapeModel(arrays["mean_shape"], arrays["shape_modes"].astype(complex), arrays["shape_precision"])
    warp_map = create_warp_map(arrays["triangle"], arrays["weights"], load_mesh().triangles)
    cells = arrays["cells"]
    return BandModel(shape, cells, warp_map, build_blocks(cells), build_pooling_kernels(cells))


@cache
def load_stage_models(band: int, stage_index: int) -> tuple[AppearanceModel, OcclusionClassifier]:
    """Stages load separately, because the tracker uses only the last one."""
    model = load_band_model(band)
    arrays = _load_arrays(f"{band}/{stage_index}")
    appearance = build_appearance_model(arrays, STAGES[stage_index], model.shape, model.warp_map, model.blocks)
    classifier = OcclusionClassifier._make(arrays[name].astype(np.float32) for name in OcclusionClassifier._fields)
    return appearance, classifier


def preload_aam_models() -> None:
    """Load the last stage of every band, which would otherwise delay the first fit at each yaw."""
    for band in range(len(MAX_BAND_YAWS_DEG)):
        load_stage_models(band, len(STAGES) - 1)


def _load_arrays(group: str) -> dict[str, np.ndarray]:
    """Return one group's arrays by name. The file's keys are BAND/NAME or BAND/STAGE/NAME."""
    with np.load(DATA_DIRECTORY / "aam.npz") as file:
        return {posixpath.basename(key): file[key] for key in file if posixpath.dirname(key) == group}
