"""Zeros that the kernels of one thread share as scratch space, and that each must leave as zeros.

A query touches few of the cells that stand for all posts or all tags. Clearing new ones for each query would
take longer than its search, and would push the model out of the processor's cache.
"""

import threading
from typing import Any

import numpy as np


class _Scratch(threading.local):
    def __init__(self) -> None:
        self.views: dict[Any, Any] = {}
        """The same zeros, viewed as each dtype. Making a view takes as long as a small kernel."""


_scratch = _Scratch()


def borrow_zeros(length: int, dtype: Any) -> Any:
    """Return at least `length` zeros, as uint32 or float32, for one call of a kernel."""
    if (zeros := _scratch.views.get(dtype)) is None or len(zeros) < length:
        zeros = np.zeros(length, dtype)
        _scratch.views = {each: zeros.view(each) for each in (np.uint32, np.float32)}
    return zeros
