"""Random programs on arrays of odd sizes give what eager mode does, on any number of threads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
from autograd import Tensor

pytest.importorskip("llvmlite")

from autograd.compiler.native import backend
from autograd.compiler.native.planning import phases


def _normalized(x, axis):
    deviation = x - x.mean(axis, keepdims=True)
    return deviation / ((deviation**2).mean(axis, keepdims=True) + 1).sqrt()


def _pooled(x):
    padded = autograd.pad(x, [(0, 0), (1, 1), (0, 1)])
    return autograd.windows(padded, (3, 2)).mean((0, 1))


# Each takes two tensors of one shape, with three axes, and gives a third.
OPERATIONS = [
    lambda a, b: a * b[::-1] + b[:, :1],
    lambda a, b: (a @ b.mT / a.shape[2]).softmax(-1) @ b,
    lambda a, b: (a @ (b[0].T @ b[-1]) / b[0].size + b[0, 0]).tanh(),
    lambda a, b: (a[0] @ b[0].T @ a[-1] + b[0] @ a[0].T @ b[-1]) / a[0].size + b,
    lambda a, b: (a @ b[0, 0])[..., None] / a.shape[2] + b,
    lambda a, b: _normalized(a, -1) * b.mean((0, 1)),
    lambda a, b: _normalized(a, (0, 2)) - b.max(0),
    lambda a, b: a.transpose(2, 0, 1).reshape(a.shape) + b.min(1, keepdims=True),
    lambda a, b: (a.transpose(1, 2, 0).copy() * 2).transpose(2, 0, 1) * b.sigmoid(),
    lambda a, b: autograd.concatenate([a[..., 1::2].sin(), b[..., ::2]], axis=2),
    lambda a, b: autograd.stack([a[:, t] * b[:, -t] for t in range(a.shape[1])], axis=1),
    lambda a, b: a[b[:, 0, 0].argsort()] + b[..., a[0].argmax(0) % a.shape[2]],
    lambda a, b: autograd.where(a > b, a.exp() / 9, b.relu()) + a.mean() * b[0, 0, 0],
    lambda a, b: _pooled(a) * b,
]


@pytest.fixture
def on_threads(monkeypatch):
    """Compile for a number of threads, however little work there is."""
    monkeypatch.setattr(phases, "_CYCLES_TO_SHARE", 0)

    def compile_for(function, threads):
        def first_call(*arguments):
            monkeypatch.setattr(backend, "useful_threads", lambda *_: threads)
            return compiled(*arguments)

        compiled = autograd.compile(function, "numba")
        return first_call

    return compile_for


def flat(value, gradients):
    return np.concatenate([value.numpy(), *[x.numpy() for x in gradients]], axis=None)


def check(on_threads, function, arrays, tolerance):
    eager = autograd.value_and_grad(function, argnums=tuple(range(len(arrays))))
    alone, shared = (flat(*on_threads(eager, n)(*arrays)) for n in (1, 3))
    expected = flat(*eager(*[Tensor(x.astype(np.float64)) for x in arrays]))
    assert_allclose(alone, expected, tolerance, tolerance * abs(expected[1:]).max())
    assert_array_equal(alone, shared)


@pytest.mark.parametrize("seed", range(24))
def test_random_programs(on_threads, seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.choice([1, 2, 5, 12, 16, 33, 50], 3))
    steps = random.integers(len(OPERATIONS), size=(4, 2))

    def loss(a, b):
        nodes = [a, b]
        for operation, other in steps:
            nodes.append(OPERATIONS[operation](nodes[-1], nodes[other % len(nodes)]))
        return (nodes[-1] * nodes[-2] + nodes[-1] * a).mean()

    dtype, tolerance = [(np.float64, 1e-9), (np.float32, 1e-3)][seed % 2]
    check(on_threads, loss, random.normal(size=(2, *shape)).astype(dtype), tolerance)


@pytest.mark.parametrize("seed", range(16))
def test_random_convolutions(on_threads, seed):
    random = np.random.default_rng(seed)
    rank, groups = int(random.integers(1, 4)), int(random.choice([1, 1, 2, 9]))
    inputs, outputs, batch = random.choice([1, 3, 8, 20], 3)
    kernel, stride, dilation = (random.integers(1, n, rank).tolist() for n in (4, 3, 3))
    x = random.normal(size=(batch, groups * inputs, *random.integers(5, 24 // rank, rank)))
    w = random.normal(size=(groups * outputs, inputs, *kernel)) / 4
    how = {"stride": stride, "dilation": dilation, "groups": groups}

    def loss(x, w, bias):
        y = (autograd.convolve(x, w, **how) + bias).tanh()
        return (autograd.convolve_transposed(y, w, **how) ** 2).mean()

    bias = random.normal(size=(len(w), *[1] * rank))
    check(on_threads, loss, [x, w, bias], 1e-9)


@pytest.mark.parametrize(
    "sizes", [(1, 70, 300), (300, 70, 1), (7, 1, 50), (9, 4000, 21), (2048, 9, 17), (130, 600, 520)]
)
def test_products(on_threads, sizes):
    rows, inner, columns = sizes
    random = np.random.default_rng(0)
    arrays = [random.normal(size=x) for x in [(rows, inner), (columns, inner), (columns,)]]
    check(on_threads, lambda x, w, b: ((x @ w.T + b) ** 2).mean(), arrays, 1e-9)


@pytest.mark.parametrize("columns", [2, 70])
@pytest.mark.parametrize("own", [(), (20, 1)])
def test_products_with_a_broadcast_factor(on_threads, columns, own):
    def loss(x, w):
        wide = autograd.broadcast_to(w, (20, columns))
        return (x @ wide).tanh().sum() + (wide.T @ x.T).sum() + (x.T @ x).sum()

    random = np.random.default_rng(0)
    check(on_threads, loss, [random.normal(size=(37, 20)), random.normal(size=own)], 1e-9)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("formula", ["ijnchw,ocij->nohw", "ijnchw,ocij->onhw", "ijnchw,wcij->nh"])
def test_products_of_windows(on_threads, formula, stride):
    def loss(x, w):
        patches = autograd.windows(x, (3, 2), stride)
        return autograd.einsum(formula, patches, w[: patches.shape[-1]]).tanh().sum()

    random = np.random.default_rng(0)
    check(
        on_threads,
        loss,
        [random.normal(size=(4, 5, 13, 12)), random.normal(size=(11, 5, 3, 2))],
        1e-9,
    )
