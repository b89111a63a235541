"""Fitting a differential equation to paths, through every step of a Runge-Kutta solver."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeAlias

import numpy as np

import autograd
import nn
from benchmarks.models.model import Loss, Model, Weights, holding, jax_linear, linear
from benchmarks.tasks import Array

Field: TypeAlias = Callable[[Any], Any]  # from states to their rates of change

_DT = 0.01


def _advance(field: Field, z: Any) -> Any:
    k1 = field(z)
    k2 = field(z + _DT / 2 * k1)
    k3 = field(z + _DT / 2 * k2)
    k4 = field(z + _DT * k3)
    return z + _DT / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def _path_error(advance: Field, stack: Any, z: Any, observed: Any) -> Any:
    path = []
    for _ in range(len(observed)):
        z = advance(z)
        path.append(z)
    return ((stack(path) - observed) ** 2).mean()


@dataclass(frozen=True)
class _Solver(Model):
    steps: int

    jax_variants = ("scan", "scan unrolled by 2")
    has_long_loop = True

    def _paths(self, random: np.random.Generator, state: int) -> tuple[Array, Array]:
        start = random.uniform(0.5, 1.5, (self.batch, state)).astype(np.float32)
        times = _DT * np.arange(1, self.steps + 1, dtype=np.float32)
        return start, start * (1 + 0.5 * np.sin(times))[:, None, None]

    def _our_error(self, field: Field, x: Any, y: Any) -> Any:
        return _path_error(partial(_advance, field), autograd.stack, x, y)

    def _torch_error(self, field: Field, compiled: bool) -> Loss:
        """`torch.compile` gets the body of the loop. Unrolled, it has thousands of operations."""
        import torch

        def advance(z: Any) -> Any:
            return _advance(field, z)

        body = torch.compile(advance, dynamic=False) if compiled else advance
        return lambda x, y: _path_error(body, torch.stack, x.requires_grad_(), y)

    def _jax_error(self, variant: str, field: Field, x: Any, y: Any) -> Any:
        import jax

        def step(z: Any, _: None) -> Any:
            return (_advance(field, z),) * 2

        _, path = jax.lax.scan(step, x, length=self.steps, unroll=1 if variant == "scan" else 2)
        return ((path - y) ** 2).mean()


@dataclass(frozen=True)
class NeuralODE(_Solver):
    state: int
    hidden: int

    @property
    def name(self) -> str:
        sizes = f"{self.state}-{self.hidden}-{self.state}"
        return f"Runge-Kutta, network {sizes}, {self.steps} steps, batch {self.batch}"

    def example(self, random: np.random.Generator) -> tuple[Array, Array]:
        return self._paths(random, self.state)

    def layers(self, library: Any) -> Any:
        sizes = self.state, self.hidden
        first, second = library.Linear(*sizes), library.Linear(*sizes[::-1])
        return library.Sequential(first, library.Tanh(), second)

    def with_layers(self, module: Any, x: Any, y: Any) -> Any:
        return self._our_error(module, x, y)

    def by_hand(self, w: Weights, x: Any, y: Any) -> Any:
        return self._our_error(lambda z: linear(w, "2", linear(w, "0", z).tanh()), x, y)

    def in_torch(self, module: Any, compiled: bool) -> Loss:
        return self._torch_error(module, compiled)

    def in_jax(self, variant: str, w: Weights, x: Any, y: Any) -> Any:
        from jax.numpy import tanh

        def field(z: Any) -> Any:
            return jax_linear(w, "2", tanh(jax_linear(w, "0", z)))

        return self._jax_error(variant, field, x, y)


def _lotka_volterra(stack: Any, rates: Any, z: Any) -> Any:
    prey, predators = z[:, 0], z[:, 1]
    births, deaths = rates[0] * prey, rates[2] * predators
    meetings = prey * predators
    return stack([births - rates[1] * meetings, rates[3] * meetings - deaths], -1)


@dataclass(frozen=True)
class PredatorPrey(_Solver):
    """The four rates of the Lotka-Volterra equations. It has no layers."""

    spellings: ClassVar[tuple[str, ...]] = ("by hand",)

    @property
    def name(self) -> str:
        return f"Runge-Kutta, predator and prey, {self.steps} steps"

    def example(self, random: np.random.Generator) -> tuple[Array, Array]:
        return self._paths(random, 2)

    def layers(self, library: Any) -> Any:
        rates: Any = np.array([1.1, 0.9, 0.8, 1.2], np.float32)
        if library is not nn:
            import torch

            rates = torch.from_numpy(rates)
        return holding(library, rates=library.Parameter(rates))

    def by_hand(self, w: Weights, x: Any, y: Any) -> Any:
        return self._our_error(partial(_lotka_volterra, autograd.stack, w["rates"]), x, y)

    def in_torch(self, module: Any, compiled: bool) -> Loss:
        import torch

        return self._torch_error(partial(_lotka_volterra, torch.stack, module.rates), compiled)

    def in_jax(self, variant: str, w: Weights, x: Any, y: Any) -> Any:
        from jax.numpy import stack

        return self._jax_error(variant, partial(_lotka_volterra, stack, w["rates"]), x, y)
