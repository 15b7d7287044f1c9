"""Zeros that the kernels of one thread share as scratch space, and that each must leave as zeros.

A query touches few of the cells that stand for all posts or all tags. Clearing new ones for each query would
take longer than its search, and would push the model out of the processor's cache.
"""

import threading
from typing import Any

import numpy as np


class _Scratch(threading.local):
    zeros = np.zeros(0, np.uint32)


_scratch = _Scratch()


def borrow_zeros(length: int, dtype: Any) -> Any:
    """Return at least `length` zeros of a 32-bit type, for one call of a kernel."""
    if len(_scratch.zeros) < length:
        _scratch.zeros = np.zeros(length, np.uint32)
    return _scratch.zeros.view(dtype)
