"""The cells of the reference face, and the quadtree of square blocks over them."""

from typing import NamedTuple

import numpy as np

CELL_SIZE_PX = 6  # the side of the smallest block, in crop pixels; it contains 2x2 samples
LEVEL_COUNT = 3  # a block of level n is 2**n cells wide


class Blocks(NamedTuple):
    """The blocks of all levels, numbered from the lowest level up. Block i of level 0 is cell i."""

    ancestors: np.ndarray  # (level, cell): the index of the block that contains the cell
    cell_counts: np.ndarray  # per block


def build_blocks(cells: np.ndarray) -> Blocks:
    """`cells` is the (row, column) of each cell."""
    ancestors = [np.arange(len(cells))]
    for level in range(1, LEVEL_COUNT):
        _, indices = np.unique(cells >> level, axis=0, return_inverse=True)
        ancestors.append(ancestors[-1].max() + 1 + indices.ravel())
    return Blocks(np.array(ancestors), np.bincount(np.concatenate(ancestors)))


def compute_block_means(cell_values: np.ndarray, blocks: Blocks) -> np.ndarray:
    """Return (level, cell): the mean value of the block that contains the cell."""
    sums = np.bincount(blocks.ancestors.ravel(), np.concatenate([cell_values] * LEVEL_COUNT))
    return (sums / blocks.cell_counts)[blocks.ancestors]
