"""The code that decides a method's results: the source too, as a checkout changes under one version."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from tagwright.methods import registry
from tagwright.methods.base import Method
from tagwright.tools.compare import run

_PACKAGES = ("tagwright", "numpy", "numba", "scipy", "scikit-learn", "lightgbm", "torch", "transformers")
_SOURCES = Path(__file__).parents[3]
_IMPORT = re.compile(rb"^ *from (tagwright[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def software_of(method: type[Method]) -> list[str]:
    """Versions and digests. Work on one method leaves those of the others as they were."""
    modules = _with_imports([method.__module__])
    if registry.__name__ in modules:  # It finds other methods by name.
        paths = (_SOURCES / "tagwright" / "methods").rglob("*.py")
        modules |= _with_imports(".".join(path.relative_to(_SOURCES).with_suffix("").parts) for path in paths)
    modules |= _with_imports([run.__name__])
    versions = [found.version for name in _PACKAGES for found in distributions(name=name)]
    return [*versions, *(xxh3_128_hexdigest(_source(name)) for name in sorted(modules))]


def _with_imports(modules: Iterable[str]) -> set[str]:
    found, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) not in found and _source(module):
            found.add(module)
            for parent, names in _IMPORT.findall(_source(module)):
                members = (b"%s.%s" % (parent, name) for name in re.findall(rb"\w+", names))
                waiting += map(bytes.decode, (parent, *members))
    return found


@cache
def _source(module: str) -> bytes:
    """Empty for a name that is no module."""
    stem = _SOURCES.joinpath(*module.split("."))
    paths = (stem.with_suffix(".py"), stem / "__init__.py")
    return next((path.read_bytes() for path in paths if path.is_file()), b"")
