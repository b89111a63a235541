"""Per-example gradients and tall Jacobians in eager mode, against `torch.func`."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

import autograd
from benchmarks.agreement import require_close
from benchmarks.entries import torch_entries
from benchmarks.rows import Entry, Race, Row, Target, Timer
from benchmarks.timing import calling

TITLE = "Eager transforms"

Job: TypeAlias = Callable[[], Any]


def _library(name: str) -> tuple[Any, Any, Any, Any]:
    """Its way to make a tensor, then its `vmap`, `grad` and best Jacobian for few inputs."""
    if name == "glassgrad":
        return autograd.Tensor, autograd.vmap, autograd.grad, autograd.jacobian
    import torch

    return torch.from_numpy, torch.func.vmap, torch.func.grad, torch.func.jacfwd


def per_example_gradients(sizes: str, batch: int, library: str = "glassgrad") -> Job:
    """Of a tanh network's squared error. The job returns those of the first weights."""
    tensor, vmap, grad, _ = _library(library)
    widths, random = [int(size) for size in sizes.split("-")], np.random.default_rng(0)

    def normal(*shape: int) -> Any:
        return tensor(random.standard_normal(shape, np.float32) / shape[-1] ** 0.5)

    layers = [
        {"w": normal(after, before), "b": normal(after)} for before, after in pairwise(widths)
    ]
    x, y = normal(batch, widths[0]), normal(batch, widths[-1])

    def loss(layers: Any, x: Any, y: Any) -> Any:
        for layer in layers[:-1]:
            x = (layer["w"] @ x + layer["b"]).tanh()
        return ((layers[-1]["w"] @ x + layers[-1]["b"] - y) ** 2).sum()

    gradients = vmap(grad(loss), (None, 0, 0))
    return lambda: gradients(layers, x, y)[0]["w"]


def tall_jacobian(residuals: int, library: str = "glassgrad") -> Job:
    """Of the residuals of a three-parameter curve, a·exp(−bt) + c."""
    tensor, _, _, jacobian = _library(library)
    times = np.linspace(0, 4, residuals)
    t, y, start = tensor(times), tensor(np.cos(times)), tensor(np.array([2.0, 1.3, 0.5]))
    return partial(jacobian(lambda p: p[0] * (-p[1] * t).exp() + p[2] - y), start)


def _timer(make: Callable[..., Job], library: str) -> Timer:
    job = make(library)
    require_close(job(), make("glassgrad")())
    return calling(job)


def rows() -> Iterator[Row]:
    jobs = {
        f"per-example gradients {sizes}, batch {batch}": partial(
            per_example_gradients, sizes, batch
        )
        for sizes, batch in [("13-40-3", 24), ("64-64-32-10", 128), ("300-100-10", 256)]
    } | {f"tall Jacobian, {rows:,} × 3": partial(tall_jacobian, rows) for rows in (200, 20_000)}
    for job, make in jobs.items():
        peers = torch_entries(partial(_timer, make, "torch"), "torch.func")
        yield Race(job, Entry("eager", partial(_timer, make, "glassgrad")), peers, Target(1, None))
