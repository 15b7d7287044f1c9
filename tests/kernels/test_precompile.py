import json
import subprocess
import sys

import numba
import numpy as np
import pytest

from tagwright.kernels import precompile, sparse
from tagwright.kernels.jit import kernel
from tagwright.kernels.precompile import describe_call, parse_call, precompiling

MATRIX = sparse.Csr.empty(1, 1)
COPY_ROWS = sparse._copy_rows.py_func, (MATRIX, np.zeros(1, np.int64), MATRIX)
COPY_COLUMNS = sparse._copy_columns.py_func, (MATRIX, MATRIX, np.zeros(2, np.int64))


def line(function, arguments):
    return json.dumps(describe_call(function, map(numba.typeof, arguments))) + "\n"


@pytest.fixture
def started(tmp_path, monkeypatch):
    """The processes that start, with an empty cache and a list of two kernels and a wrong line."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(precompile, "SIGNATURES", tmp_path / "list")
    precompile.SIGNATURES.write_text(line(*COPY_ROWS) + line(*COPY_COLUMNS) + '["tagwright:gone"]\n')
    processes = []

    def start(*arguments, **options):
        processes.append(subprocess.Popen(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(precompile, "Popen", start)
    return processes


def test_a_second_process_compiles_the_other_kernels_and_none_starts_once_they_are_cached(started):
    with precompiling():
        kernel(COPY_ROWS[0])(*COPY_ROWS[1])
        assert started[0].wait() == 0
    with precompiling():
        copy_columns = kernel(COPY_COLUMNS[0])
        copy_columns(*COPY_COLUMNS[1])
    assert copy_columns.stats.cache_hits
    assert len(started) == 1


def test_the_second_process_ends_with_the_block(started):
    with precompiling():
        kernel(COPY_ROWS[0])(*COPY_ROWS[1])
    assert started[0].returncode is not None


def test_types_are_read_back_as_they_were():
    read_only = np.zeros((2, 3), np.float32, order="F")
    read_only.flags.writeable = False
    arguments = tuple(map(numba.typeof, [MATRIX, read_only, np.zeros(4, bool)[::2], (1, 2), (True, 0.5)]))
    assert parse_call(json.loads(json.dumps(describe_call(sparse.span, arguments)))) == (
        sparse.span,
        arguments,
    )


def test_the_list_has_nearly_every_kernel_of_a_first_training(examples):
    command = [sys.executable, "-m", "tests.kernels.signatures"]
    called = subprocess.check_output(command, cwd=examples.parent, text=True).splitlines()
    different = set(called) ^ set(precompile.SIGNATURES.read_text().splitlines())
    assert len(different) <= len(called) // 10, "run `make signatures`"
