"""Keeps the kernels' machine code on disk, in the folder that Numba chooses."""

import hashlib
import re
import sys
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import parse_assembly, parse_bitcode
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):  # type: ignore[misc]
    """The cache of one kernel. It is out of date once the kernel's file changes, or one that it imports.

    Raises:
        RuntimeError: If no folder is writable.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(
            self.cache_path, self._impl.filename_base, _hash_source(function.__module__)
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, which includes SciPy.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            data = self._cache_file.load(self._index_key(signature, context.codegen()))
            return data and self._rebuild(context, *data)

    def _rebuild(self, context: Any, library: Any, description: Any, *rest: Any) -> Any:
        """Load the machine code. Its LLVM bitcode is parsed only if a kernel that calls it is compiled."""
        name, kind, (machine_code, bitcode) = library
        context.codegen()._engine._defined_symbols.add(description.llvm_cpython_wrapper_name)
        library = name, kind, (machine_code, parse_assembly("").as_bitcode())
        result = self._impl.rebuild(context, (library, description, *rest))
        result.library._get_module_for_linking = partial(parse_bitcode, bitcode)
        return result


class _Files(IndexDataCacheFile):  # type: ignore[misc]
    """Names each file after its content, since two processes that write Numba's index can mix it up."""

    def __init__(self, folder: str, name: str, version: str) -> None:
        super().__init__(folder, name, version)
        self.folder, self.name, self.version = Path(folder), name, version

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            return self._load_data(self._name_for(key))

    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name_for(key), data)
        for path in self.folder.glob(re.sub(r"-\d+\.", "-*.", self.name) + ".*nb[ci]"):  # On any line.
            if self.version not in path.name:
                with suppress(OSError):
                    path.unlink()

    def _name_for(self, key: Any) -> str:
        return f"{self.name}.{self.version}.{_hash(repr(key))}.nbc"


@cache
def _hash_source(name: str) -> str:
    """Hash a module's source, that of the kernel modules that it imports, and Numba's version."""
    module: Any = sys.modules[name]
    source = module.__loader__.get_data(module.__file__).decode()
    imported = re.findall(rf"^from ({__package__}\.\w+) import", source, re.MULTILINE)
    return _hash("".join([numba.__version__, source, *map(_hash_source, imported)]))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
