"""The hierarchical mask: selects the unoccluded blocks from the error of each cell (section 3 of the paper)."""

import cv2
import numpy as np

from face_tracker_ros.aam.blocks import LEVEL_COUNT, Blocks, compute_block_means

# A cell's error is its occlusion probability, and a block's error is the mean of its cells'.
KEEP_THRESHOLD = 0.15
DROP_THRESHOLD = 0.6  # a block with an error between the two thresholds is subdivided
OCCLUSION_THRESHOLD = 0.35  # for the difference regions, and for blocks of the lowest level
DISPERSION_THRESHOLDS = (0.5, 2.0)  # in squared cells; each one that is exceeded halves the initial block size


def compute_hierarchical_mask(errors: np.ndarray, cells: np.ndarray, blocks: Blocks) -> np.ndarray:
    """Return true for each unoccluded cell."""
    if errors.max() < OCCLUSION_THRESHOLD:  # the common case, in which no block can be dropped
        return np.ones(len(cells), bool)
    return classify_blocks(errors, blocks, select_initial_level(errors, cells), 0)


def select_initial_level(errors: np.ndarray, cells: np.ndarray) -> int:
    dispersion = compute_dispersion(errors, cells)
    return LEVEL_COUNT - 1 - sum(dispersion > threshold for threshold in DISPERSION_THRESHOLDS)


def compute_dispersion(errors: np.ndarray, cells: np.ndarray) -> float:
    """Return the variance of the difference regions' centroids, weighted by their fractions of the face (eqs. 6, 7)."""
    is_different = np.zeros(cells.max(0) + 1, np.uint8)
    is_different[cells[:, 0], cells[:, 1]] = errors > OCCLUSION_THRESHOLD
    _, _, statistics, centroids = cv2.connectedComponentsWithStats(is_different)
    # Component 0 is the background.
    areas = statistics[1:, cv2.CC_STAT_AREA]
    centroids = centroids[1:]
    if len(areas) < 2:
        return 0.0
    squared_distances = np.square(centroids - centroids.mean(0)).sum(1)
    return float(areas @ squared_distances / len(cells) / (len(areas) - 1))


def classify_blocks(errors: np.ndarray, blocks: Blocks, max_level: int, min_level: int) -> np.ndarray:
    """Keep, drop or subdivide each block, from `max_level` down to `min_level`. Return true for the kept cells."""
    block_errors = compute_block_means(errors, blocks)
    # Each cell takes the error of its highest block that is not subdivided.
    deciding_errors = block_errors[min_level]
    for level_errors in block_errors[min_level + 1 : max_level + 1]:
        is_subdivided = (level_errors >= KEEP_THRESHOLD) & (level_errors <= DROP_THRESHOLD)
        deciding_errors = np.where(is_subdivided, deciding_errors, level_errors)
    return deciding_errors < OCCLUSION_THRESHOLD
