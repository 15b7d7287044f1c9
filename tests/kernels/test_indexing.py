import numba
import numpy as np
import pytest

from tagwright.kernels import jit

kernel = numba.njit(**jit._OPTIONS)


def shuffle(cube, flags, rows):
    for row in rows:
        cube[row, np.uint8(2), -1] = cube[-1, row, 1] + 0.5
        flags[row] = cube[1, 0, row] > 20
    cube[0, 0, 0] = flags[-1]


@pytest.mark.parametrize("order", ["C", "F"])
def test_elements_are_read_and_written_as_in_numpy(order):
    def arrays():
        cube = np.arange(60, dtype=np.int16).reshape(3, 4, 5).copy(order)
        return cube, np.zeros(3, bool), np.array([0, -1, 1, -3], np.int8)

    compiled, expected = arrays(), arrays()
    kernel(shuffle)(*compiled)
    shuffle(*expected)
    assert [array.tolist() for array in compiled] == [array.tolist() for array in expected]


def test_bounds_are_checked_on_request(monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", True)
    with pytest.raises(IndexError):
        kernel(lambda values, at: values[at])(np.zeros(1), 1)
