"""The least that scalar autograd can be in pure Python, as a peer. It checks nothing."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any


class Number:
    """A float, the numbers that it came from, and its slope with respect to each."""

    __slots__ = ("grad", "inputs", "slopes", "value")

    def __init__(
        self, value: float, inputs: tuple[Number, ...] = (), slopes: tuple[float, ...] = ()
    ) -> None:
        self.value, self.grad, self.inputs, self.slopes = value, 0.0, inputs, slopes

    def __add__(self, other: Number | float) -> Number:
        if isinstance(other, Number):
            return Number(self.value + other.value, (self, other), (1.0, 1.0))
        return Number(self.value + other, (self,), (1.0,))

    def __mul__(self, other: Number | float) -> Number:
        if isinstance(other, Number):
            return Number(self.value * other.value, (self, other), (other.value, self.value))
        return Number(self.value * other, (self,), (other,))

    def __pow__(self, power: float) -> Number:
        return Number(self.value**power, (self,), (power * self.value ** (power - 1),))

    def exp(self) -> Number:
        result = math.exp(self.value)
        return Number(result, (self,), (result,))

    def log(self) -> Number:
        return Number(math.log(self.value), (self,), (1 / self.value,))

    def relu(self) -> Number:
        return Number(max(self.value, 0.0), (self,), (float(self.value > 0),))

    def item(self) -> float:
        return self.value

    def backward(self) -> None:
        order: list[Number] = []
        _visit(self, set(), order)
        self.grad = 1.0
        for node in reversed(order):
            for source, slope in zip(node.inputs, node.slopes):  # noqa: B905 (a keyword costs time)
                source.grad += slope * node.grad


def _visit(node: Number, seen: set[Number], order: list[Number]) -> None:
    seen.add(node)
    for source in node.inputs:
        if source not in seen:
            _visit(source, seen, order)
    order.append(node)


def bare_step(
    loss_of: Callable[[Any], Number], parameters: list[Number], optimizer: str, rate: float
) -> Callable[[Any], Number]:
    """A training step with "SGD" or "Adam"."""
    means, squares, t = [0.0] * len(parameters), [0.0] * len(parameters), 0

    def step(example: Any) -> Number:
        nonlocal t
        loss = loss_of(example)
        loss.backward()
        t += 1
        mean_share, square_share = 1 - 0.9**t, 1 - 0.999**t
        for at, w in enumerate(parameters):
            change, w.grad = w.grad, 0.0
            if optimizer == "Adam":
                means[at] = 0.9 * means[at] + 0.1 * change
                squares[at] = 0.999 * squares[at] + 0.001 * change * change
                change = means[at] / mean_share / (math.sqrt(squares[at] / square_share) + 1e-8)
            w.value -= rate * change
        return loss

    return step
