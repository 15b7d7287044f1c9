"""The three small squares of a picture that a convolutional network sees (Nguyen and others, 2017)."""

from typing import TYPE_CHECKING

import numpy as np

from tagwright.arrays import Array

if TYPE_CHECKING:
    from PIL import Image

SIDE = 75
SHAPE = (3, SIDE, SIDE, 3)

_SHARE = 7 / 8
"""The most of the long side that a crop takes, so that those of a square picture differ too."""


def crops_of(picture: "Image.Image") -> Array:
    """At the top left, in the centre and at the bottom right."""
    side = min(min(picture.size), _SHARE * max(picture.size))
    corners = np.outer([0, 0.5, 1], np.subtract(picture.size, side)).tolist()
    return np.array([picture.resize((SIDE, SIDE), box=(x, y, x + side, y + side)) for x, y in corners])
