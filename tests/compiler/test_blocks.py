"""Long loops run some rows at a time on the NumPy backend."""

import numpy as np
import pytest

import autograd


@pytest.mark.parametrize("shape", [(130, 700), (1, 70_000), (3, 40_000), (5, 90, 110)])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_broadcast_operands_and_a_closing_sum(shape, axis):
    def function(x, row, column, turned):
        middle = (x - row) * column
        return middle, (np.tanh(middle) * turned.T + 1).sum(axis), (x * row + column).max(axis)

    random = np.random.default_rng(0)
    shapes = shape, shape[-1:], (*shape[:-1], 1), shape[::-1]
    arrays = [random.normal(size=each) for each in shapes]
    size = np.getbufsize()
    found = autograd.compile(function, backend="numpy")(*arrays)
    for result, expected in zip(found, function(*arrays), strict=True):
        np.testing.assert_allclose(result, expected, 1e-10, 1e-10)
    assert np.getbufsize() == size
