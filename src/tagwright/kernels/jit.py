"""Decorators that compile a function on first use, to run without the interpreter lock."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

logger = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache the machine code on disk.

    Kernels are serial, and run side by side on a thread pool, because Numba's own threads do not survive a
    fork. The cache notices a change to the kernel's own file only, so `make` clears it when any kernel
    changes.
    """
    compiled = helper(function)
    try:
        cast(Any, compiled).enable_caching()
    except RuntimeError:
        _notice.message = "Compiling kernels. Set NUMBA_CACHE_DIR to a writable folder to do this only once."
    return compiled


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """Compile a small helper into the hot loop that calls it."""
    return cast(Function, numba.njit(nogil=True, error_model="numpy", forceinline=True)(function))


class _CompilationNotice(event.Listener):  # type: ignore[misc]
    """Tells the user why the process pauses, once. Numba sends no event for a kernel that is in the cache."""

    message = "Compiling the kernels that this task needs. This happens once for each; later runs skip it."
    shown = False

    def on_start(self, started: Any) -> None:
        if not self.shown and started.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.shown = True
            logger.warning(self.message)

    def on_end(self, ended: Any) -> None:
        pass


_notice = _CompilationNotice()
event.register("numba:compile", _notice)
