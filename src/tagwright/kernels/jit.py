"""Decorators that compile a function on first use, to run without the interpreter lock.

A first training waits for its kernels to compile, at about a second for every 80 lines. To keep that short:

- Allocate in the Python caller. An allocation, a list or `.view()` makes a kernel take half as long again.
- Write loops. NumPy's functions and array expressions are compiled too: `array.max()` takes 0.7 s.
- Pass the same types in every call. A kernel or a helper is compiled again for each other dtype or layout,
  and for a read-only array.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from tagwright.kernels.cache import KernelCache
from tagwright.kernels.compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])

logger = logging.getLogger(__name__)

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": Compiler,
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache the machine code on disk.

    Kernels are serial, and run side by side on a thread pool, because Numba's own threads do not survive a
    fork.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    try:
        compiled._cache = KernelCache(function)
    except RuntimeError:
        _notice.message = "Compiling kernels. Set NUMBA_CACHE_DIR to a writable folder to do this only once."
    except (OSError, AttributeError, UnicodeDecodeError):
        _notice.message = "Compiling kernels. Their source is not installed, so each run does this."
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function into the kernels that call it. Called from Python, it is not compiled."""
    return cast(Function, register_jitable(**_OPTIONS, no_cpython_wrapper=True)(function))


def inline(function: Function) -> Function:
    """Compile a small helper into the hot loop that calls it."""
    return cast(Function, register_jitable(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function))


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
