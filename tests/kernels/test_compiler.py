import sys
import weakref

import numba
import numpy as np
import pytest

from tagwright.kernels import jit
from tagwright.kernels.jit import helper

# Without the cache, which would skip the compiler.
kernel = numba.njit(**jit._OPTIONS)


@helper
def tail(values):
    return values[1:]


@helper
def double(values):
    for at in range(len(values)):
        values[at] *= 2


def test_a_kernel_that_allocates_nothing_counts_no_references():
    @kernel
    def double_rows(table):
        for row in table:
            double(row[1:])

    table = np.ones((2, 2))
    double_rows(table)
    assert table.tolist() == [[1, 2], [1, 2]]
    code = double_rows.inspect_llvm(double_rows.signatures[0])
    assert "NRT_" not in code
    assert code.count("\ndefine ") == 2  # The kernel, with its helper inlined, and the wrapper for Python.


def test_a_view_that_a_helper_returns_keeps_its_array_for_as_long_as_it_lives():
    values = np.arange(3.0)
    alive, view = weakref.ref(values), kernel(lambda values: tail(values))(values)
    del values
    assert alive() is not None
    assert view.tolist() == [1, 2]
    del view
    assert alive() is None


def test_a_kernel_that_borrows_a_view_from_a_helper_gives_it_back():
    values = np.arange(3.0)
    n_references = sys.getrefcount(values)
    assert kernel(lambda values: tail(values)[0])(values) == 1
    assert sys.getrefcount(values) == n_references


def test_a_users_fastmath_does_not_reach_a_kernel():
    def subtract(left, right):
        raise NotImplementedError

    numba.extending.overload(subtract)(lambda left, right: lambda left, right: left + right - left)

    def call(left, right):
        return subtract(left, right)

    assert kernel(call)(1e20, 1.0) == 0
    assert numba.njit(fastmath=True)(call)(1e20, 1.0) == pytest.approx(1)
    assert kernel(call)(1e20, 1.0) == 0
