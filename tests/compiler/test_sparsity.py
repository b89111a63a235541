"""Programs skip the zeros that Jacobians start from, and get what eager mode does."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import autograd
from autograd.compiler.passes import sparsity

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# Each takes two vectors of 12 and gives one.
OPERATIONS = [
    lambda a, b: a - b,
    lambda a, b: a * b[::-1],
    lambda a, b: a / (2 + b.sin()) / 3,
    lambda a, b: autograd.where(a > 0, a.sqrt(), b),
    lambda a, b: autograd.maximum(a, b),
    lambda a, b: autograd.concatenate([a[1:] * b[:-1], a[:1]]),
    lambda a, b: (a.reshape(3, 4).T * b[:3]).ravel(),
    lambda a, b: (a.astype(np.float32) * 2).astype(np.float64) + b,
    lambda a, b: autograd.pad(autograd.windows(a, 3).sum(0), 1) * b,
    lambda a, b: a * b.mean(),
    lambda a, b: (a.reshape(3, 4) @ b[:4]).tanh()[[0, 1, 2] * 4],
]
STEPS = st.tuples(st.sampled_from(OPERATIONS), st.integers(0, 9), st.integers(0, 9))


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, min_size=1, max_size=4), st.sampled_from([1, 4]))
def test_small_arrays_counted_as_sparse(backend, monkeypatch, steps, cost):
    monkeypatch.setattr(sparsity, "_FEWEST_ELEMENTS", 1)
    monkeypatch.setattr(sparsity, "_COST_OF_INDEXING", cost)

    def function(x):
        values = [x]
        for operation, left, right in steps:
            values.append(operation(values[-1 - left % len(values)], values[right % len(values)]))
        return values[-1]

    def derivatives(x):
        return autograd.jacobian(function)(x), autograd.hessian(lambda x: function(x).sum())(x)

    compiled = autograd.compile(derivatives, backend=backend)
    for x in np.random.default_rng(0).normal(size=(2, 12)):
        for found, expected in zip(compiled(x), derivatives(x), strict=True):
            np.testing.assert_allclose(found, expected, 1e-5, 1e-6)


def test_a_banded_hessian_is_computed_along_its_bands(backend):
    hessian = autograd.compile(autograd.hessian(lambda x: (x[1:] * x[:-1] ** 2).sum()), backend)
    for x in np.random.default_rng(0).normal(size=(2, 500)):
        x[7] = np.inf  # it must spoil no zero
        beside = np.diag(2 * x[:-1], 1)
        np.testing.assert_allclose(hessian(x), np.diag([*2 * x[1:], 0]) + beside + beside.T)
    assert sum(var.size > 5000 for var in hessian.program.body) == 1


def test_zeros_keep_their_sign_outside_gradients(backend):
    function = autograd.compile(lambda x: 1 / -autograd.where(x > 0, np.eye(128), 0), backend)
    assert function(np.ones(128))[0, 1] == -np.inf


def test_a_plain_product_with_zeros_still_gives_nan(backend):
    times_identity = autograd.compile(lambda x: np.eye(100) * x, backend)
    assert np.isnan(times_identity(np.full(100, np.inf)).numpy()).sum() == 100 * 99
