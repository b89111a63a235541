import functools

import numpy as np
import pytest

import autograd
import nn


@pytest.fixture
def data():
    """70 rows, so that batches of 32 leave some over, in three classes."""
    x = np.random.default_rng(0).normal(size=(70, 4))
    return x, x[:, :3].argmax(1)


@pytest.fixture
def fresh():
    """Makes the same untrained model, and resets the random stream, on each call."""

    def make(sizes=(4, 8, 3), **options):
        autograd.manual_seed(1)
        return nn.MLP(list(sizes), **options)

    return make


@pytest.fixture
def fit():
    return functools.partial(nn.fit, loss=nn.cross_entropy, epochs=3, progress=False)


@pytest.fixture(params=["eager", "numpy", "numba"])
def mode(request):
    if request.param == "numba":
        pytest.importorskip("llvmlite")
    return request.param


@pytest.fixture
def assert_same():
    """Compares two models or states, exactly unless given a tolerance."""

    def check(first, second, tolerance=0.0):
        a, b = (x if isinstance(x, dict) else x.state_dict() for x in (first, second))
        assert a.keys() == b.keys()
        for key, value in a.items():
            if isinstance(value, np.ndarray):
                np.testing.assert_allclose(value, b[key], rtol=0, atol=tolerance, err_msg=key)
            else:
                assert value == b[key]

    return check
