"""Gradients, Jacobians and Hessians of plain functions, in float64."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import autograd
from benchmarks.agreement import require_close
from benchmarks.entries import jax_entries, torch_entries
from benchmarks.rows import Entry, Race, Row, Timer
from benchmarks.tasks import Array
from benchmarks.timing import calling
from benchmarks.with_glassgrad import in_mode

TITLE = "Other compiled work"

# Takes a library's tanh and its constant matrix, and returns the function to differentiate.
Maker = Callable[[Any, Any], Callable[[Any], Any]]

_JAX_TRANSFORMS = {"grad": ["grad"], "jacobian": ["jacrev", "jacfwd"], "hessian": ["hessian"]}


def _rosenbrock(tanh: Any, w: Any) -> Callable[[Any], Any]:
    return lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def _two_layers(tanh: Any, w: Any) -> Callable[[Any], Any]:
    return lambda x: tanh(w @ tanh(w @ x))


def _least_squares(tanh: Any, w: Any) -> Callable[[Any], Any]:
    return lambda x: ((tanh(w @ x) - 0.5) ** 2).mean()


def _data(size: int) -> tuple[Array, list[tuple[Array]]]:
    random = np.random.default_rng(0)
    points = [(x,) for x in random.standard_normal((8, size))]
    return random.standard_normal((size, size)) / size**0.5, points


def _derivative(transform: str, make: Maker, size: int) -> Callable[..., Any]:
    function = make(autograd.tanh, autograd.Tensor(_data(size)[0]))
    return getattr(autograd, transform)(function)


def _checked(derivative: Any, transform: str, make: Maker, size: int) -> Any:
    (point,), *_ = _data(size)[1]
    require_close(derivative(point), _derivative(transform, make, size)(point), 1e-9)
    return derivative


def _ours(transform: str, make: Maker, size: int) -> Timer:
    compiled = in_mode(_derivative(transform, make, size), "numba")
    return calling(_checked(compiled, transform, make, size), _data(size)[1])


def _torch(transform: str, make: Maker, size: int) -> Timer:
    import torch

    w, points = _data(size)
    function = make(torch.tanh, torch.from_numpy(w))

    def derivative(point: Array) -> Any:
        x = torch.from_numpy(point)
        if transform == "grad":
            return torch.autograd.grad(function(x.requires_grad_()), x)[0]
        return getattr(torch.autograd.functional, transform)(function, x, vectorize=True)

    return calling(_checked(derivative, transform, make, size), points)


def _jax(transform: str, make: Maker, size: int, variant: str) -> Timer:
    import jax

    from benchmarks.with_jax import use_dtype

    use_dtype("float64")
    w, points = _data(size)
    function = make(jax.numpy.tanh, jax.numpy.array(w))
    jitted = jax.jit(getattr(jax, variant)(function))
    return calling(_checked(jitted, transform, make, size), points, jax.block_until_ready)


def rows() -> Iterator[Row]:
    for transform, name, make, sizes in [
        ("grad", "Rosenbrock's function", _rosenbrock, (10, 1_000)),
        ("jacobian", "two tanh layers", _two_layers, (12, 300)),
        ("hessian", "Rosenbrock's function", _rosenbrock, (10, 300)),
        ("hessian", "a squared error", _least_squares, (12, 300)),
    ]:
        for size in sizes:
            case = transform, make, size
            peers = torch_entries(partial(_torch, *case))
            peers += jax_entries("jax.jit", partial(_jax, *case), _JAX_TRANSFORMS[transform])
            ours = Entry("numba", partial(_ours, *case))
            yield Race(f"{transform} of {name}, {size:,} inputs", ours, peers)
