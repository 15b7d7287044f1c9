"""Shares the compiling of a first training with a second process, since Numba compiles on one core.

`precompile.jsonl` lists the kernels that the default method calls, with their arguments' types, in the order
of first use. The second process compiles them into the cache from the end of the list, and training finds
them there. A wrong or missing line costs only time. `make signatures` writes the list anew.
"""

import gc
import json
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import event

SIGNATURES = Path(__file__).with_suffix(".jsonl")


@contextmanager
def precompiling() -> Iterator[None]:
    """Start the second process if the block has to compile a listed kernel, and stop it at the end."""
    starter = _Starter()
    try:
        with event.install_listener("numba:compile", starter):
            yield
    finally:
        if starter.process:
            starter.process.kill()
            starter.process.wait()


class _Starter(event.Listener):  # type: ignore[misc]
    process: Popen[bytes] | None = None

    def on_start(self, started: Any) -> None:
        kernel = started.data["dispatcher"]
        # A program that embeds Python may have no interpreter to start.
        has_python = Path(sys.executable or "").name.lower().startswith("python")
        if self.process or not kernel.stats.cache_path or not has_python:
            return
        with suppress(OSError):
            if json.dumps(describe_call(kernel.py_func, started.data["args"])) in SIGNATURES.read_text():
                paths = {
                    "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
                    "NUMBA_CACHE_DIR": numba.config.CACHE_DIR,
                }
                command = [sys.executable, "-P", "-m", __name__, str(SIGNATURES)]
                self.process = Popen(command, env=os.environ | paths, stdout=DEVNULL, stderr=DEVNULL)

    def on_end(self, ended: Any) -> None:
        pass


def describe_call(function: Any, arguments: Any) -> list[Any]:
    """Return the name of a kernel or a named tuple, followed by its arguments' Numba types, for JSON."""
    return [f"{function.__module__}:{function.__qualname__}", *map(_describe_type, arguments)]


def _describe_type(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return describe_call(getattr(kind, "instance_class", tuple), kind)
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}" + ("" if kind.mutable else " read-only")
    return str(kind)


def parse_call(call: list[Any]) -> tuple[Any, tuple[Any, ...]]:
    """Reverse `describe_call`."""
    return pkgutil.resolve_name(call[0]), tuple(map(_parse_type, call[1:]))


def _parse_type(described: Any) -> Any:
    if isinstance(described, list):
        tuple_class, members = parse_call(described)
        return types.BaseTuple.from_types(members, tuple_class)
    dtype, *array = described.split()
    scalar = numba.from_dtype(np.dtype(dtype))
    return types.Array(scalar, int(array[0]), array[1], readonly="read-only" in array) if array else scalar


if __name__ == "__main__":
    gc.disable()
    for line in reversed(Path(sys.argv[1]).read_text().splitlines()):
        with suppress(Exception):
            function, arguments = parse_call(json.loads(line))
            function.compile(arguments)
