"""Long loops that end in a reduction."""

import numpy as np
import pytest

import autograd


@pytest.mark.parametrize("shape", [(130, 700), (1, 70_000), (3, 40_000), (5, 90, 110)])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_broadcast_operands_and_a_closing_sum(backend, shape, axis):
    def function(x, row, column, turned):
        middle = (x - row) * column
        return middle, (np.tanh(middle) * turned.T + 1).sum(axis), (x * row + column).max(axis)

    random = np.random.default_rng(0)
    shapes = shape, shape[-1:], (*shape[:-1], 1), shape[::-1]
    arrays = [random.normal(size=each) for each in shapes]
    found = autograd.compile(function, backend)(*arrays)
    for result, expected in zip(found, function(*arrays), strict=True):
        np.testing.assert_allclose(result, expected, 1e-10, 1e-10)


@pytest.mark.parametrize("shape", [(400, 300), (20, 20, 300)])
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 1), (0, -1)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_closing_sums_of_products_and_of_negatives(backend, shape, axis, keepdims):
    def function(x, y):
        shifted, kept = x + 1, x * (y - 1)
        terms = x * y, shifted * shifted, x.sin() * (y + 2), kept, -(x + y)
        return kept, *[each.sum(axis, keepdims) for each in terms]

    x, y = np.random.default_rng(0).normal(size=(2, *shape))
    found = autograd.compile(function, backend)(x, y)
    for result, expected in zip(found, function(autograd.Tensor(x), y), strict=True):
        np.testing.assert_allclose(result, expected, 1e-10, 1e-10, strict=True)


@pytest.mark.parametrize("shape", [(300,), (400, 1)])
def test_zero_wins_in_a_closing_sum(backend, shape):
    gradient = autograd.grad(lambda w, x: autograd.where(x < 9, w * x, 0).sum())
    x = np.ones((400, 300))
    x[0, 0] = np.inf
    expected = np.full(shape, x.size // shape[0])
    expected[0] -= 1
    np.testing.assert_array_equal(autograd.compile(gradient, backend)(np.ones(shape), x), expected)
