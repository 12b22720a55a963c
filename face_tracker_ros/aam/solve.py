"""The linear algebra of one inverse compositional step, over the cells that a mask keeps."""

import cv2
import numpy as np

from face_tracker_ros.aam.blocks import Blocks
from face_tracker_ros.aam.model import AppearanceModel
from face_tracker_ros.jit import vector_kernel


def solve_masked_step(
    appearance: AppearanceModel,
    blocks: Blocks,
    residual: np.ndarray,
    is_kept: np.ndarray,
    prior_precision: np.ndarray,
    prior_rhs: np.ndarray,
) -> np.ndarray:
    """Return the coefficients of the basis that best fit the kept cells' residual (eqs. 3 and 4), under a prior."""
    hessian = sum_masked_hessian(appearance.block_hessians, blocks, is_kept) + np.diag(prior_precision)
    rhs = project_residual(appearance.basis, residual, is_kept) + prior_rhs
    # numpy 1.26 solves this on all BLAS threads, which then busy-wait for about 100 ms.
    _, coefficients = cv2.solve(hessian, rhs[:, None], flags=cv2.DECOMP_CHOLESKY)
    return coefficients.ravel()


def sum_masked_hessian(block_hessians: np.ndarray, blocks: Blocks, is_kept: np.ndarray) -> np.ndarray:
    """Sum the precomputed Hessians of the largest blocks whose cells are all kept (eqs. 8 to 10)."""
    is_selected = np.ones(len(block_hessians), bool)
    is_selected[blocks.ancestors[:, ~is_kept]] = False
    has_selected_parent = is_selected[blocks.ancestors[1:]]
    is_selected[blocks.ancestors[:-1][has_selected_parent]] = False
    return block_hessians[is_selected].sum(0)


@vector_kernel
def project_residual(basis: np.ndarray, residual: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Multiply the kept cells' residual (cell, value) by each image of the basis (cell, value, mode)."""
    rhs = np.empty(basis.shape[2], np.float32)
    for mode in range(len(rhs)):  # compiles faster than np.zeros
        rhs[mode] = 0
    for cell in range(basis.shape[0]):
        if is_kept[cell]:
            for index in range(basis.shape[1]):
                value = residual[cell, index]
                for mode in range(basis.shape[2]):
                    rhs[mode] += value * basis[cell, index, mode]
    return rhs


@vector_kernel
def synthesize_image(basis: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return the linear combination of the basis, as (cell, value)."""
    image = np.empty(basis.shape[:2], np.float32)
    for cell in range(basis.shape[0]):
        for index in range(basis.shape[1]):
            value = np.float32(0)
            for mode in range(basis.shape[2]):
                value += basis[cell, index, mode] * coefficients[mode]
            image[cell, index] = value
    return image
