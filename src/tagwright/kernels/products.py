"""Products of sparse and dense matrices. Each sum has a fixed order, so no bit depends on the job's size."""

from typing import Any

import numpy as np

from tagwright.arrays import Floats
from tagwright.kernels.jit import kernel
from tagwright.kernels.lanes import LANES, blocks_for, load, splat, store, zeroed_lanes
from tagwright.kernels.solver import dot
from tagwright.kernels.sparse import Csr, span


def in_blocks(dense: Any) -> Floats:
    """(blocks, rows, 32): a copy with each 32 columns together, which suits the cache. Zeros pad the last."""
    height, width = dense.shape
    blocks = zeroed_lanes(blocks_for(width) * height).reshape(blocks_for(width), height, LANES)
    for number, block in enumerate(blocks):
        columns = dense[:, number * LANES : (number + 1) * LANES]
        block[:, : columns.shape[1]] = columns
    return blocks


@kernel
def multiply(rows: Csr, blocks: Floats, product: Floats) -> None:
    """Fill `product` with `rows` times a matrix that is `in_blocks`."""
    sums = np.empty((1, LANES), np.float32)
    for block in range(len(blocks)):
        table, first = blocks[block], np.uint64(block * LANES)
        used = np.uint64(min(LANES, product.shape[1] - block * LANES))
        for row in range(len(product)):
            store(sums, 0, dot(rows, row, table))
            for lane in range(used):
                product[row, first + lane] = sums[0, lane]


@kernel
def sample_products(pattern: Csr, blocks: Floats, products: Floats) -> None:
    """For each entry (i, j) of `pattern`: the dot product of rows i and j of a matrix that is `in_blocks`."""
    height = blocks.shape[1]
    table, sums = blocks.reshape(-1, LANES), np.empty((1, LANES), np.float32)
    for row in range(height):
        for entry in span(pattern.indptr, row):
            total, other = splat(0), pattern.indices[entry]
            for start in range(0, len(table), height):
                total = total + load(table, start + row) * load(table, start + other)
            store(sums, 0, total)
            product = np.float32(0)
            for lane in range(LANES // 4):
                product += (sums[0, lane] + sums[0, lane + 8]) + (sums[0, lane + 16] + sums[0, lane + 24])
            products[entry] = product
