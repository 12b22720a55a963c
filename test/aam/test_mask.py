"""The quadtree of blocks, and the hierarchical mask against a recursive numpy reference."""

import numpy as np
import pytest

from face_tracker_ros.aam import mask
from face_tracker_ros.aam.blocks import LEVEL_COUNT, build_blocks
from face_tracker_ros.aam.model import load_band_model

GRID_SIZE = 12
CELLS = np.argwhere(np.ones((GRID_SIZE, GRID_SIZE), bool))
BLOCKS = build_blocks(CELLS)


def select_cells(grid):
    return grid[CELLS[:, 0], CELLS[:, 1]]


def create_errors(*occluded_regions):
    grid = np.zeros((GRID_SIZE, GRID_SIZE))
    for region in occluded_regions:
        grid[region] = 1
    return select_cells(grid)


def classify_grid_reference(errors, blocks_per_side, min_level):
    rows = [np.hsplit(row, blocks_per_side) for row in np.vsplit(errors, blocks_per_side)]
    return np.block([[classify_block_reference(block, min_level) for block in row] for row in rows])


def classify_block_reference(errors, min_level):
    if len(errors) == 2**min_level or not mask.KEEP_THRESHOLD <= errors.mean() <= mask.DROP_THRESHOLD:
        return np.full(errors.shape, errors.mean() < mask.OCCLUSION_THRESHOLD)
    return classify_grid_reference(errors, 2, min_level)


@pytest.mark.parametrize("level", range(LEVEL_COUNT))
def test_each_level_partitions_cells_into_squares(level):
    model = load_band_model(2)
    ancestors = model.blocks.ancestors[level]
    squares = model.cells >> level
    np.testing.assert_array_equal(ancestors[:, None] == ancestors, (squares[:, None] == squares).all(2))
    np.testing.assert_array_equal(model.blocks.cell_counts[ancestors], (ancestors[:, None] == ancestors).sum(1))


@pytest.mark.parametrize(("max_level", "min_level"), [(2, 0), (1, 0), (0, 0), (2, 2)])
def test_block_classification_matches_reference(max_level, min_level):
    rng = np.random.default_rng(0)
    for exponent in np.geomspace(0.2, 8, 12):
        errors = rng.random((GRID_SIZE, GRID_SIZE)) ** exponent
        expected = classify_grid_reference(errors, GRID_SIZE >> max_level, min_level)
        actual = mask.classify_blocks(select_cells(errors), BLOCKS, max_level, min_level)
        np.testing.assert_array_equal(actual, select_cells(expected))


def test_subdivision_resolves_boundary_inside_block():
    errors = create_errors(np.s_[:, :6])
    np.testing.assert_array_equal(mask.compute_hierarchical_mask(errors, CELLS, BLOCKS), errors == 0)
    assert mask.classify_blocks(errors, BLOCKS, 2, 2).sum() < (errors == 0).sum()


@pytest.mark.parametrize("regions", [[], [np.s_[2:9, 3:8]]])
def test_at_most_one_region_selects_highest_level(regions):
    assert mask.select_initial_level(create_errors(*regions), CELLS) == LEVEL_COUNT - 1


# On the second diagonal, the paper's cross-covariance would be negative.
@pytest.mark.parametrize("regions", [[np.s_[:3, :3], np.s_[9:, 9:]], [np.s_[:3, 9:], np.s_[9:, :3]]])
def test_dispersed_regions_select_lowest_level(regions):
    errors = create_errors(*regions)
    assert mask.compute_dispersion(errors, CELLS) == pytest.approx(2 * 9 / 144 * 2 * 4.5**2)
    assert mask.select_initial_level(errors, CELLS) == 0
