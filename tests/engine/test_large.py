"""What saves passes over large arrays changes no result, and leaves NumPy's settings alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd
from autograd import Tensor

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SHAPES = [(400, 300), (20, 20, 300), (300, 1, 400), (350, 350), (3000, 40), (30, 4000)]


@st.composite
def large_arrays(draw, shape):
    """With some zeros, sometimes with infinities or NaNs, and in either layout."""
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    x = random.normal(size=shape).astype(draw(st.sampled_from([np.float32, np.float64])))
    for odd in [0, *draw(st.sets(st.sampled_from([np.inf, np.nan]), max_size=1))]:
        x[random.random(shape) < (0.5 if odd == 0 else 1e-4)] = odd
    return np.asfortranarray(x) if draw(st.integers(0, 3)) == 0 else x


def summed_to(shape, x):
    x = x.sum(tuple(range(x.ndim - len(shape))), np.float64)
    return x.sum(tuple(axis for axis, length in enumerate(shape) if length == 1), keepdims=True)


@settings(max_examples=60)
@given(st.sampled_from(SHAPES), st.data())
def test_gradients_of_broadcast_operands(shape, data):
    x, g = data.draw(large_arrays(shape)), data.draw(large_arrays(shape))
    g = data.draw(st.sampled_from([g, 0.5])) * np.ones((), x.dtype)
    small = data.draw(st.sampled_from([shape, shape[1:], shape[-1:], (*shape[:-1], 1), ()]))
    products = np.where((g == 0) | (x == 0), 0, g * x)
    for operation, expected in [
        (lambda w: w * x, products),
        (lambda w: x * w, products),
        (lambda w: x - w, np.broadcast_to(-g, shape)),
    ]:
        w = Tensor(np.ones(small), requires_grad=True)
        operation(w).backward(g)
        np.testing.assert_allclose(w.grad, summed_to(small, expected), 1e-4, 1e-3)


@settings(max_examples=30)
@given(st.sampled_from(SHAPES).flatmap(large_arrays), st.sampled_from([0, -1, (0, -1), None]))
def test_sums(x, axis):
    for keepdims in False, True:
        found, expected = autograd.sum(x, axis, keepdims), x.sum(axis, keepdims=keepdims)
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, 1e-4, 1e-3)


@pytest.mark.parametrize("width", [64, 2048, 4096])
def test_sums_of_equal_numbers_keep_their_digits(width):
    x = np.random.default_rng(0).random((2000, 1), np.float32).repeat(width, 1)
    np.testing.assert_allclose(autograd.mean(x, 1), x[:, 0], 2e-6)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("axis", [0, -1])
def test_softmax_gradient(shape, axis):
    x, g = np.random.default_rng(0).normal(size=(2, *shape))
    p = np.exp(x) / np.exp(x).sum(axis, keepdims=True)
    found = autograd.grad(lambda x: (x.softmax(axis) * g).sum())(x)
    np.testing.assert_allclose(found, p * (g - (g * p).sum(axis, keepdims=True)), atol=1e-12)


def test_numpys_settings_are_obeyed_going_forward_and_put_back():
    x = Tensor(np.zeros((400, 300)), requires_grad=True)
    with np.errstate(all="raise"):
        before = np.geterr(), np.getbufsize()
        with pytest.raises(FloatingPointError):
            x.log()
        x.sqrt().sum().backward()
        assert (np.geterr(), np.getbufsize()) == before
    assert np.isinf(x.grad.numpy()).all()
