"""A post's own vector, such as an embedding from any pretrained model.

`Posts` holds it as the Base64 of its 32-bit floats, so that it is compared, hashed and logged like any text.
"""

from base64 import b64decode, b64encode
from typing import Any

import numpy as np

from tagwright.arrays import Floats

MAX_VECTOR_LENGTH = 16_384


def pack_vector(numbers: Any) -> str:
    return b64encode(np.asarray(numbers, "<f4").tobytes()).decode()


def unpack_vector(packed: str) -> Floats:
    return np.frombuffer(b64decode(packed), "<f4")


def measure_vector(packed: str) -> int:
    """Return how many numbers a packed vector has."""
    return len(packed.rstrip("=")) * 3 // 16


def list_numbers(packed: str) -> list[float]:
    """Return a vector for JSON, with the fewest digits that read back the same."""
    return list(map(float, unpack_vector(packed).astype(str)))
