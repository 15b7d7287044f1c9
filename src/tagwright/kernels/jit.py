"""Decorators that compile a function on first use, to run without the interpreter lock."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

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
    fork. The cache notices a change to the kernel's own file only, so `make` clears it when any kernel
    changes.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:
        _notice.message = "Compiling kernels. Set NUMBA_CACHE_DIR to a writable folder to do this only once."
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function into the kernels that call it. Called from Python, it is not compiled."""
    return cast(Function, register_jitable(**_OPTIONS, no_cpython_wrapper=True)(function))


def inline(function: Function) -> Function:
    """Compile a small helper into the hot loop that calls it."""
    return cast(Function, register_jitable(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)(function))


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without first importing all that Numba can compile, which includes SciPy."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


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
