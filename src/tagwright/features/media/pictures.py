"""The picture features of Nguyen and others (2017), which need no pretrained model: crops and colours."""

from typing import TYPE_CHECKING

import numpy as np

from tagwright.arrays import Array, Floats

if TYPE_CHECKING:
    from PIL import Image

CROP_SIDE = 75
CROPS_SHAPE = (3, CROP_SIDE, CROP_SIDE, 3)
_MAX_CROP_SHARE = 7 / 8
"""A crop takes at most this share of the long side, so that the crops of a square picture differ too."""

COLOUR_SIDE = 100
_BINS_PER_CHANNEL = 4
_BLOCKS_PER_SIDE = 5
_N_BINS = _BINS_PER_CHANNEL**3
N_COLOUR_FEATURES = _N_BINS + 9 * _BLOCKS_PER_SIDE**2
HISTOGRAM = np.s_[:_N_BINS]
MOMENTS = np.s_[_N_BINS:]


def extract_crops(picture: "Image.Image") -> Array:
    """Return the pixels of three squares, from the top left, the centre and the bottom right."""
    side = min(min(picture.size), _MAX_CROP_SHARE * max(picture.size))
    corners = np.outer([0, 0.5, 1], np.subtract(picture.size, side)).tolist()
    boxes = [(x, y, x + side, y + side) for x, y in corners]
    return np.array([picture.resize((CROP_SIDE, CROP_SIDE), box=box) for box in boxes])


def extract_colours(pixels: Array) -> Floats:
    """Return the `HISTOGRAM` and then the `MOMENTS` of (`COLOUR_SIDE`, `COLOUR_SIDE`, 3) bytes."""
    return np.concatenate([_colour_histogram(pixels), _colour_moments(pixels)], dtype=np.float32)


def _colour_histogram(pixels: Array) -> Array:
    """Return the share of the pixels in each cell of a grid over all three channels."""
    levels = pixels.reshape(-1, 3).T // (256 // _BINS_PER_CHANNEL)
    bins = np.ravel_multi_index(tuple(levels), (_BINS_PER_CHANNEL,) * 3)
    return np.bincount(bins, minlength=_N_BINS) / np.size(bins)


def _colour_moments(pixels: Array) -> Array:
    """Return the mean, the deviation and the cube root of the third central moment, by block and channel."""
    blocks = pixels.reshape(_BLOCKS_PER_SIDE, len(pixels) // _BLOCKS_PER_SIDE, _BLOCKS_PER_SIDE, -1, 3)
    values = blocks.transpose(0, 2, 4, 1, 3).reshape(3 * _BLOCKS_PER_SIDE**2, -1) / 255
    centred = values - values.mean(1, keepdims=True)
    skew = np.cbrt((centred * centred * centred).mean(1))
    return np.column_stack([values.mean(1), values.std(1), skew]).ravel()
