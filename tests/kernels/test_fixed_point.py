import numba
import numpy as np
import pytest

from tagwright.kernels import fixed_point
from tagwright.kernels.fixed_point import add_product, read, write


@pytest.mark.parametrize("is_portable", [False, True])
def test_products_are_rounded_and_sums_clipped_alike_on_any_processor(is_portable, monkeypatch):
    if is_portable:
        monkeypatch.setattr(fixed_point, "_has_avx2", lambda _: False)

    @numba.njit
    def add(totals, vectors, fractions):
        for row in range(len(totals)):
            write(totals, row, add_product(read(totals, row), read(vectors, row), fractions[row]))

    totals, vectors, others = np.random.default_rng(0).integers(-32767, 32768, (3, 200, 32), np.int16)
    fractions = others[:, 0].copy()
    expected = (totals + np.floor(vectors * (fractions[:, None] / 32768) + 0.5)).clip(-32768, 32767)
    add(totals, vectors, fractions)
    assert np.array_equal(totals, expected)
