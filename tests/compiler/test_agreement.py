"""Eager mode and both backends compute the same thing."""

import operator

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import autograd
from autograd import Tensor

# Each takes two 4x4 tensors and gives one, smoothly and without blowing up.
OPERATIONS = [
    lambda a, b: a + b,
    lambda a, b: a * b.T,
    lambda a, b: a / (1 + b * b),
    lambda a, b: (a @ b).tanh(),
    lambda a, b: a.sigmoid() - b[0],
    lambda a, b: a.relu() + b.mean(axis=1, keepdims=True),
    lambda a, b: a.softmax(axis=0) * b.max(axis=1),
    lambda a, b: autograd.where(a > 0.1, a.sin(), b),
    lambda a, b: a[::-1] - b[[0, 0, 3, 1]],
    lambda a, b: autograd.concatenate([a[:, :1], b[:, 1:]], axis=1),
    lambda a, b: a.T.reshape(2, 8).cumsum(axis=1).reshape(4, 4) / 4 + b.sum() / 16,
    lambda a, b: a * (b.sum() * a.mean()).tanh(),
    lambda a, b: (a**2 + 1).log() * b[1, 2],
]
STEPS = st.tuples(st.sampled_from(OPERATIONS), st.integers(0, 99), st.integers(0, 99))


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.lists(STEPS, min_size=2, max_size=7), seed=st.integers(0, 99))
def test_random_graphs(backend, steps, seed):
    def loss(a, b):
        nodes = [a, b]
        for operation, first, second in steps:
            nodes.append(operation(nodes[-1 - first % 2], nodes[second % len(nodes)]))
        return (nodes[-1] * nodes[-2]).sum()

    eager = autograd.value_and_grad(loss, argnums=(0, 1))
    fast = autograd.compile(eager, backend)
    for a, b in np.random.default_rng(seed).normal(size=(2, 2, 4, 4)):
        (value, grads), (expected, expected_grads) = fast(a, b), eager(a, b)
        assert_allclose(value, expected, rtol=1e-9, atol=1e-11)
        assert_allclose(np.array(grads), np.array(expected_grads), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh", "sin", "cos", "arctan"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_over_the_whole_range(backend, name, dtype):
    info = np.finfo(dtype)
    sizes = np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 3000)
    edges = [0, np.inf, np.nan, 1, 709.7, 709.9, 745, 88.7, 103]
    edges += [*np.pi / 2 * np.arange(1, 9), *np.pi * np.array([1e3, 3e5])]
    half = np.concatenate([sizes, np.linspace(0, 750, 3000), np.linspace(0, 2, 999), edges])
    x = np.concatenate([half, -half]).astype(dtype)
    with np.errstate(all="ignore"):
        result, expected = (
            autograd.compile(getattr(autograd, name), backend)(x),
            getattr(np, name)(x),
        )
    assert_allclose(result, expected, rtol=4 * info.eps, atol=2 * info.smallest_subnormal)


def test_large_arrays_and_products(backend):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(90, 300)), Tensor(rng.normal(size=(300, 300)), requires_grad=True)
    expected = w.numpy()

    @autograd.compile(backend=backend)
    def step(x):
        w.grad = None
        ((x @ w.T) ** 2).mean().backward()
        w.data -= 0.1 * w.grad + 0.01 * w.data

    for _ in range(3):
        step(x)
        expected -= 0.1 * (2 * (x @ expected.T).T @ x / x.size) + 0.01 * expected
    assert_allclose(w.data, expected, atol=1e-12)


def test_masked_rows_of_a_product_on_a_later_call(run):
    f = run(autograd.grad(lambda w, x, keep: autograd.where(keep, x @ w, 0).sum()))
    keep = np.array([True, False])
    for hidden in (5.0, np.nan, np.inf):
        with np.errstate(invalid="ignore"):
            assert_array_equal(f(np.ones(2), np.array([[1, 2], [hidden, 3]]), keep), [1, 2])


@pytest.mark.parametrize("dtype", [np.float16, np.uint8, np.int32, bool, ">f8"])
def test_other_dtypes(backend, dtype):
    def f(x):
        return x + x, x.sum(axis=0), x.max(), x < 300, x[[1, 0]] * 0.5

    x = (np.arange(6).reshape(2, 3) * 50).astype(dtype)
    for result, expected in zip(autograd.compile(f, backend)(x), f(Tensor(x)), strict=True):
        assert result.dtype == expected.dtype
        assert_array_equal(result, expected)


def test_scalar_graph(backend):
    rng = np.random.default_rng(0)
    weights = [Tensor(value, requires_grad=True) for value in rng.normal(size=24)]

    def step(points):
        total = 0
        for point in points:
            hidden = [(weights[i] * point[0] + weights[8 + i] * point[1]).relu() for i in range(8)]
            total += (sum(w * h for w, h in zip(weights[16:], hidden, strict=True)).tanh() - 1) ** 2
        for w in weights:
            w.grad = None
        loss = total / len(points) + 0.01 * autograd.stack(weights[:3]).sum()
        loss.backward()
        return loss

    fast = autograd.compile(step, backend)
    for points in rng.normal(size=(2, 30, 2)):
        result = [fast(points).item(), *[w.grad.item() for w in weights]]
        expected = [step(Tensor(points)).item(), *[w.grad.item() for w in weights]]
        assert_allclose(result, expected, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers(backend, dtype):
    x = np.array(
        [0, -0.0, 1, -1, 2, -2.5, 0.3, 1e-30, 1e30, 7, 100, np.inf, -np.inf, np.nan], dtype
    )
    with np.errstate(all="ignore"):
        expected = x[:, None] ** x
        found = autograd.compile(lambda x, y: x**y, backend)(x[:, None], x)
    assert_allclose(found, expected, rtol=2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", ["lt", "le", "eq", "ne", "gt", "ge"])
def test_integers_compare_exactly(backend, name):
    compare = getattr(operator, name)
    unsigned = np.array([0, 2**53, 2**53 + 1, 2**63, 2**64 - 1], np.uint64)[:, None]
    signed = np.array([-1, 0, 2**53, 2**63 - 1, -(2**63)])

    def f(a, b):
        numbers = [compare(x, n) for x in (a, b) for n in (-1, 2**53, 2**63, 2**64)]
        return compare(a, b), compare(b, a), compare(a[2, 0], b[2]), *numbers

    found = autograd.compile(f, backend)(unsigned, signed)
    for result, expected in zip(found, f(unsigned, signed), strict=True):
        assert_array_equal(result, expected)


def test_long_sums_keep_their_digits(backend):
    x = np.full(3_000_017, 0.1, np.float32)
    total = autograd.compile(lambda x: x.sum(), backend)(x)
    assert total.item() == pytest.approx(x.sum(dtype=np.float64), rel=1e-6)


def test_a_solver_on_tiny_arrays(backend):
    def path_error(rates, z):
        path = []
        for _ in range(40):
            prey, hunters = z[:, 0], z[:, 1]
            change = autograd.stack([prey * (rates[0] - hunters), hunters * (prey - rates[1])], -1)
            z = z + 0.01 * autograd.where(change > 0, change, change.T.sum(0, keepdims=True).T)
            path.append(z)
        return (autograd.stack(path) ** 2).mean()

    eager = autograd.value_and_grad(path_error, argnums=(0, 1))
    fast, random = autograd.compile(eager, backend), np.random.default_rng(0)
    for _ in range(2):
        rates, z = random.uniform(0.5, 1.5, 2), random.uniform(0.5, 1.5, (2, 2))
        (value, grads), (expected, expected_grads) = fast(rates, z), eager(rates, z)
        for found, wanted in zip([value, *grads], [expected, *expected_grads], strict=True):
            assert_allclose(found, wanted, rtol=1e-10)
