"""Loss and gradient of a 2-16-16-1 ReLU network written one number at a time."""

import gc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from autograd import Tensor, as_tensor
from benchmarks.agreement import require_close
from benchmarks.growth import growth, resident_memory
from benchmarks.rows import Entry, Figure, Gauge, Race, Row, Target, fresh
from benchmarks.tasks import Array
from benchmarks.timing import calling, in_new_process, with_cold_cache
from benchmarks.with_glassgrad import in_mode

TITLE = "Scalar graphs"

NODES_PER_POINT = 650


def _points(count: int, seed: int = 0) -> tuple[Array, Array]:
    x = np.random.default_rng(seed).standard_normal((count, 2))
    return x, np.sign(x[:, 0] * x[:, 1])


def _network(
    parameter: Callable[[float], Any], constant: Callable[[Any], Any], no_gradient: Any
) -> Callable[..., Any]:
    """The same code serves both libraries; only the class of its numbers differs."""
    random = np.random.default_rng(0)
    layers = [
        [list(map(parameter, row)) for row in random.uniform(-1, 1, (width, inputs + 1)).tolist()]
        for inputs, width in pairwise([2, 16, 16, 1])
    ]
    parameters = [w for layer in layers for neuron in layer for w in neuron]

    def output(values: list[Any]) -> Any:
        for layer in layers:
            values = [
                sum((w * value for w, value in zip(weights, values, strict=True)), bias)
                for bias, *weights in layer
            ]
            if layer is not layers[-1]:
                values = [value.relu() for value in values]
        return values[0]

    def loss_and_gradient(x: Any, y: Any) -> Any:
        for w in parameters:
            w.grad = no_gradient
        outputs = [output([constant(x[at, 0]), constant(x[at, 1])]) for at in range(len(x))]
        loss: Any = sum((1 - z * constant(y[at])).relu() for at, z in enumerate(outputs)) / len(x)
        loss.backward()
        return loss

    return loss_and_gradient


def _ours(mode: str) -> Callable[..., Any]:
    return in_mode(_network(partial(Tensor, requires_grad=True), as_tensor, None), mode)


def _micrograd() -> Callable[..., Any]:
    from micrograd.engine import Value

    return _network(Value, lambda number: Value(float(number)), 0)


def steady_seconds(library: str, collector: bool) -> float:
    """The mean of calls in a row, so that each pays for freeing the graphs before it."""
    run = _micrograd() if library == "micrograd" else _ours(library)
    timer = calling(run, [_points(100, seed) for seed in range(4)])
    if not collector:
        gc.disable()
    timer(2)
    count = 1000 if library == "numba" else 4
    return timer(count) / count


def _as_users_run_it(library: str, collector: bool) -> Entry:
    """The collector's cost depends on the whole heap, so each library gets a process of its own."""

    def seconds() -> Any:
        require_close(_micrograd()(*_points(3)).data, _ours("eager")(*_points(3)).data)
        return in_new_process(steady_seconds, library, collector)

    return fresh(library, seconds)


def first_call(mode: str) -> float:
    return calling(lambda *points: _ours(mode)(*points), [_points(100)])(1)


def _first_call(mode: str) -> list[Figure]:
    return [Figure("cold cache", with_cold_cache(first_call, mode), "s", 5)]


def cost(nodes: int) -> tuple[float, int]:
    """Seconds in eager mode, and the bytes that the graph and its gradients hold."""
    run, points = _ours("eager"), _points(nodes // NODES_PER_POINT)
    before = resident_memory()
    sizes: list[int] = []
    timer = calling(run, [points], lambda loss: sizes.append(resident_memory() - before))
    return timer(2) / 2, sizes[0]


def _growth() -> list[Figure]:
    return growth(in_new_process(cost, 100_000), in_new_process(cost, 1_000_000))


def rows() -> Iterator[Row]:
    for mode, collector, target in [
        ("eager", True, Target(1, None)),
        ("numba", True, Target(1000, 5000)),
        ("numpy", True, Target(1000, 5000)),
        ("eager", False, Target(1, None)),
    ]:
        job = f"scalar network, collector {'on' if collector else 'off'}"
        ours, peer = (_as_users_run_it(library, collector) for library in (mode, "micrograd"))
        yield Race(job, ours, [peer], target, fresh_rounds=1)
    yield Gauge("first call scalar network [numba]", partial(_first_call, "numba"))
    yield Gauge("scalar network, from 100,000 to 1,000,000 nodes [eager]", _growth)
