"""MinHash signatures (Broder, 1997) of posts' rare shingles."""

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Array, Ids, Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.sparse import Indices, span

MAX_COUNT = 255


@kernel
def count_shingles(shingles: Indices, mask: int, counts: NDArray[np.uint8]) -> None:
    """Add one to the counter `shingle & mask` of each shingle, unless it has reached `MAX_COUNT`."""
    for at in range(len(shingles)):
        cell = shingles[at] & mask
        counts[cell] += counts[cell] < MAX_COUNT


@kernel
def compute_minhashes(
    indptr: Offsets,
    shingles: Indices,
    mask: int,
    flags: Array,
    multipliers: Indices,
    out: Indices,
    sizes: Ids,
) -> None:
    """Compute each post's signature, and count its shingles.

    Args:
        indptr: (posts + 1,), where each post starts in `shingles`.
        shingles: The distinct shingles of each post.
        mask: `shingle & mask` is a shingle's cell.
        flags: (cells / 8, 2) uint8. Two bits for each cell, lowest first: whether its shingles are a post's
            own, and whether they are rare.
        multipliers: (hashes,) odd numbers, one for each hash function.
        out: (posts, hashes), full of the highest number. It receives the least hashes of the rare shingles.
        sizes: (2 or more, posts) zeros. It receives the numbers of own and of rare shingles.
    """
    for row in range(len(indptr) - 1):
        for entry in span(indptr, row):
            shingle = shingles[entry]
            cell = shingle & mask
            sizes[0, row] += flags[cell >> 3, 0] >> (cell & 7) & 1
            if flags[cell >> 3, 1] >> (cell & 7) & 1:
                sizes[1, row] += 1
                for column in range(len(multipliers)):
                    value, least = np.uint32(shingle * multipliers[column]), out[row, column]
                    out[row, column] = value if value < least else least
