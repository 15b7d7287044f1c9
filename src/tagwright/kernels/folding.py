"""Folds the case of code points and tells their kinds, by a table with an entry for each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagwright.arrays import Offsets
from tagwright.kernels.jit import kernel
from tagwright.kernels.sparse import span

Codes = NDArray[np.uint32]
Kinds = NDArray[np.uint8]
Entries = NDArray[np.uint64]

# The kinds of character. Those from LETTER on can start a word.
UNKNOWN, INVISIBLE, SEPARATOR, MARK, LETTER, UNSPACED, EMOJI, HALF_FLAG = range(8)


class Characters(NamedTuple):
    """Folded texts, end to end. Text `t` is `codes[indptr[t] : indptr[t + 1]]`."""

    indptr: Offsets
    codes: Codes
    kinds: Kinds


def table_entry(kind: int, folded: str) -> int:
    """From the lowest bits: 8 for the kind, then 24, 16 and 16 for up to three code points (ß folds to ss).

    One machine word, so that a thread never reads half of what another is writing.
    """
    return kind | sum(ord(letter) << shift for letter, shift in zip(folded, (8, 32, 48), strict=False))


def fold_codes(indptr: Offsets, codes: Codes, table: Entries) -> Characters:
    """Invisible characters are dropped. One whose entry is 0 stays as it is, with the kind `UNKNOWN`."""
    folded_indptr = np.zeros(len(indptr), np.int64)
    folded, kinds = np.empty(3 * len(codes), np.uint32), np.empty(3 * len(codes), np.uint8)
    count = _fold(indptr, codes, table, folded_indptr, folded, kinds)
    return Characters(folded_indptr, folded[:count], kinds[:count])


@kernel
def _fold(
    indptr: Offsets, codes: Codes, table: Entries, folded_indptr: Offsets, folded: Codes, kinds: Kinds
) -> int:
    count = 0
    for text in range(len(indptr) - 1):
        for at in span(indptr, text):
            entry = table[codes[at]]
            kind, more = np.uint8(entry), entry >> np.uint64(32)
            folded[np.uint64(count)] = np.uint32(entry) >> np.uint32(8) if entry else codes[at]
            kinds[np.uint64(count)] = kind
            count += kind != INVISIBLE
            while more:
                folded[count], kinds[count] = np.uint16(more), kind
                count += 1
                more >>= np.uint64(16)
        folded_indptr[text + 1] = count
    return count
