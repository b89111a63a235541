"""A physics-informed tanh network u(x, t), which fits data and Burgers' equation."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

import autograd
from benchmarks.models.model import Loss, Model, Weights, jax_linear, linear
from benchmarks.tasks import Array

Field: TypeAlias = Callable[[Any], Any]  # from rows (x, t) to a column


def _loss(u: Any, u_x: Any, u_t: Any, u_xx: Any, y: Any) -> Any:
    return ((u_t + u * u_x - 0.1 * u_xx) ** 2).mean() + ((u - y) ** 2).mean()


def _in_reverse_mode(grad: Any, field: Field, points: Any, y: Any) -> Any:
    """Rows do not mix, so the gradient of a sum holds each row's own derivatives."""
    slopes = grad(lambda p: field(p).sum())
    first, second = slopes(points), grad(lambda p: slopes(p)[:, 0].sum())(points)
    return _loss(field(points), first[:, :1], first[:, 1:], second[:, :1], y)


def _in_forward_mode(jvp: Any, field: Field, points: Any, along: Any, y: Any) -> Any:
    """`along` holds the directions of x and of t, for each point."""
    (u, u_x), (_, u_xx) = jvp(lambda p: jvp(field, (p,), (along[0],)), (points,), (along[0],))
    return _loss(u, u_x, jvp(field, (points,), (along[1],))[1], u_xx, y)


@dataclass(frozen=True)
class PINN(Model):
    hidden: tuple[int, ...]

    jax_variants = ("reverse mode", "forward mode")

    @property
    def name(self) -> str:
        return f"physics-informed 2-{'-'.join(map(str, self.hidden))}-1, {self.batch:,} points"

    def example(self, random: np.random.Generator) -> tuple[Array, Array]:
        points = random.uniform(-1, 1, (self.batch, 2)).astype(np.float32)
        return points, -np.sin(np.pi * points[:, :1]) * np.exp(-points[:, 1:])

    def layers(self, library: Any) -> Any:
        layers = []
        for sizes in pairwise((2, *self.hidden, 1)):
            layers += [library.Linear(*sizes), library.Tanh()]
        return library.Sequential(*layers[:-1])

    def _field(self, w: Weights, apply: Any, tanh: Any) -> Field:
        def field(x: Any) -> Any:
            for layer in range(len(self.hidden)):
                x = tanh(apply(w, str(2 * layer), x))
            return apply(w, str(2 * len(self.hidden)), x)

        return field

    def _directions(self) -> list[Array]:
        return [np.tile(row, (self.batch, 1)) for row in np.eye(2, dtype=np.float32)]

    def with_layers(self, module: Any, x: Any, y: Any) -> Any:
        return _in_reverse_mode(autograd.grad, module, x, y)

    def by_hand(self, w: Weights, x: Any, y: Any) -> Any:
        return _in_reverse_mode(autograd.grad, self._field(w, linear, autograd.tanh), x, y)

    def in_torch(self, module: Any, compiled: bool) -> Loss:
        import torch

        def loss(x: Any, y: Any) -> Any:
            u = module(x.requires_grad_())
            (first,) = torch.autograd.grad(u.sum(), x, create_graph=True)
            (second,) = torch.autograd.grad(first[:, 0].sum(), x, create_graph=True)
            return _loss(u, first[:, :1], first[:, 1:], second[:, :1], y)

        def functional(x: Any, y: Any) -> Any:  # `torch.compile` cannot run backward twice
            return _in_reverse_mode(torch.func.grad, module, x, y)

        return torch.compile(functional, dynamic=False, fullgraph=True) if compiled else loss

    def in_jax(self, variant: str, w: Weights, x: Any, y: Any) -> Any:
        import jax

        field = self._field(w, jax_linear, jax.numpy.tanh)
        if variant == "reverse mode":
            return _in_reverse_mode(jax.grad, field, x, y)
        return _in_forward_mode(jax.jvp, field, x, self._directions(), y)
