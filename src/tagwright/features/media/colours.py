"""The two colour features of Nguyen and others (2017), one after the other."""

import numpy as np

from tagwright.arrays import Array, Floats

_BINS, _BLOCKS = 4, 5
SIDE = 100
HISTOGRAM = np.s_[: _BINS**3]
MOMENTS = np.s_[_BINS**3 :]
WIDTH = _BINS**3 + _BLOCKS**2 * 9


def colours_of(pixels: Array) -> Floats:
    """Of (rows, columns, 3) bytes, with sides that `_BLOCKS` divides."""
    return np.concatenate([_histogram(pixels), _moments(pixels)], dtype=np.float32)


def _histogram(pixels: Array) -> Array:
    """Over the three channels jointly."""
    cells = np.ravel_multi_index(tuple(pixels.reshape(-1, 3).T // (256 // _BINS)), (_BINS,) * 3)
    return np.bincount(cells, minlength=_BINS**3) / len(cells)


def _moments(pixels: Array) -> Array:
    """By block and channel: the mean, the deviation, and the cube root of the third central moment."""
    blocks = pixels.reshape(_BLOCKS, len(pixels) // _BLOCKS, _BLOCKS, -1, 3).transpose(0, 2, 4, 1, 3)
    values = blocks.reshape(3 * _BLOCKS**2, -1) / 255
    apart = values - values.mean(1, keepdims=True)
    return np.column_stack([values.mean(1), values.std(1), np.cbrt((apart * apart * apart).mean(1))]).ravel()
