"""Updates in place, choices and products give eager mode's numbers."""

import signal

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import autograd
from autograd import Tensor

SHAPES = [(3,), (3,), (2, 3), (2, 3), (3,), (20_000, 3)]
INDEX = st.integers(0, len(SHAPES) - 1)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(INDEX, INDEX, st.integers(0, 2)), min_size=2, max_size=8))
def test_updates_keep_their_order(backend, plan):
    def outcome(wrap):
        rng = np.random.default_rng(0)
        tensors = [Tensor(rng.normal(size=shape)) for shape in SHAPES]

        def step():
            for target, source, kind in plan:
                a, b = tensors[target], tensors[source]
                b = b if a.shape == b.shape else b.mean()
                a.assign([0.5 * a + 1, 0.5 * a - b, b * b - 0.25][kind] + 0 * a)

        run = wrap(step)
        run()
        tensors[0].assign(0.5)
        run()
        return np.concatenate([x.data for x in tensors], axis=None)

    compiled = outcome(lambda step: autograd.compile(step, backend))
    np.testing.assert_allclose(compiled, outcome(lambda step: step), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("other", [0.0, -0.0, np.nan, "array"])
def test_where_copies_every_bit(backend, dtype, other):
    rng = np.random.default_rng(0)
    a, b = rng.choice([0.0, -0.0, np.nan, np.inf, -1.5], (2, 70, 50)).astype(dtype)
    mask = rng.random((70, 1)) < 0.5

    def choose(mask, a, b):
        return autograd.where(mask, a, b if other == "array" else other)

    found = autograd.compile(choose, backend)(mask, a, b)
    assert found.data.tobytes() == np.where(mask, a, b if other == "array" else other).tobytes()


@pytest.mark.parametrize("sizes", [(200, 64, 100), (1, 64, 30_000), (130, 1, 7), (2, 900, 1100)])
def test_zero_wins_in_products(backend, sizes):
    rows, inner, columns = sizes
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(rows, inner)), rng.normal(size=(columns, inner))
    x[0, 0], g = np.inf, np.ones((rows, columns)) * (np.arange(rows) > 0)[:, None]
    weight = Tensor(w, requires_grad=True)

    def step(x, g):
        (product := x @ weight.T).backward(g)
        return product.detach()

    np.testing.assert_allclose(autograd.compile(step, backend)(x, g), x @ w.T, atol=1e-9)
    np.testing.assert_allclose(weight.grad, g[1:].T @ x[1:], atol=1e-9)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
def test_an_interrupt_leaves_a_whole_step_or_none(backend):
    tensors = [Tensor(np.zeros(size)) for size in (3, 40_000, 50, 20_000, ())]

    @autograd.compile(backend=backend)
    def step():
        for x in tensors:
            x.assign(x + 1 + 0 * x.ravel().cumsum(0)[0])  # cumsum has no kernel

    step()
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay in np.random.default_rng(0).uniform(1e-4, 2e-3, 60):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delay)
                while True:
                    step()
            assert len({value for x in tensors for value in np.unique(x.numpy())}) == 1
    finally:
        signal.signal(signal.SIGALRM, before)
