import importlib
import sys

import numba

import tagwright.kernels
from tagwright.kernels import cache
from tagwright.kernels.jit import kernel

CALLER = """
from tagwright.kernels.jit import kernel
from tagwright.kernels.made_up_constant import STEP

@kernel
def advance(number):
    return number + STEP
"""


def triple(number):
    return 3 * number


def test_a_kernel_is_compiled_again_only_when_a_file_that_it_imports_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(tagwright.kernels, "__path__", [*tagwright.kernels.__path__, str(tmp_path)])
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    (tmp_path / "made_up_caller.py").write_text(CALLER)

    def run(step):
        (tmp_path / "made_up_constant.py").write_text(f"STEP = {step}")
        importlib.invalidate_caches()
        cache._hash_source.cache_clear()
        advance = importlib.import_module("tagwright.kernels.made_up_caller").advance
        result = advance(1), len(advance.stats.cache_hits)
        for name in ("caller", "constant"):
            del sys.modules[f"tagwright.kernels.made_up_{name}"]
        return result

    assert [run(1), run(1), run(10)] == [(2, 0), (2, 1), (11, 0)]
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_a_new_kernel_can_call_one_that_came_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    kernel(triple)(1)
    loaded = kernel(triple)
    assert loaded(1) == 3
    assert loaded.stats.cache_hits
    assert numba.njit(lambda number: loaded(number) + 1)(2) == 7
