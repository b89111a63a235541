"""The parts that the playground's model is made of, and the loop that trains it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import autograd
import nn
from autograd import Tensor
from nn.data import Array


class Feature(NamedTuple):
    label: str
    code: str
    compute: Callable[[Tensor, Tensor], Tensor]


FEATURES = {
    "x1": Feature("x₁", "x1", lambda x1, x2: x1),
    "x2": Feature("x₂", "x2", lambda x1, x2: x2),
    "x1^2": Feature("x₁²", "x1 * x1", lambda x1, x2: x1 * x1),
    "x2^2": Feature("x₂²", "x2 * x2", lambda x1, x2: x2 * x2),
    "x1*x2": Feature("x₁x₂", "x1 * x2", lambda x1, x2: x1 * x2),
    "sin x1": Feature("sin 2x₁", "(2 * x1).sin()", lambda x1, x2: (2 * x1).sin()),
    "sin x2": Feature("sin 2x₂", "(2 * x2).sin()", lambda x1, x2: (2 * x2).sin()),
}

# Each choice is a name in `nn.init` or `optim`, with its keyword arguments.
INITIALIZERS: dict[str, tuple[str, dict[str, Any]]] = {
    "xavier_normal": ("xavier_normal", {}),
    "xavier_uniform": ("xavier_uniform", {}),
    "kaiming_normal": ("kaiming_normal", {}),
    "kaiming_uniform": ("kaiming_uniform", {}),
    "normal": ("normal", {}),
    "small_normal": ("normal", {"std": 0.01}),
    "large_normal": ("normal", {"std": 5.0}),
    "uniform": ("uniform", {}),
    "constant": ("constant", {"value": 0.5}),
    "zeros": ("zeros", {}),
}
OPTIMIZERS: dict[str, tuple[str, dict[str, Any]]] = {
    "SGD": ("SGD", {}),
    "Momentum": ("SGD", {"momentum": 0.9}),
    "Nesterov": ("SGD", {"momentum": 0.9, "nesterov": True}),
    "Adagrad": ("Adagrad", {}),
    "RMSprop": ("RMSprop", {}),
    "Adadelta": ("Adadelta", {}),
    "Adam": ("Adam", {}),
    "AdamW": ("AdamW", {}),
}


class Features(nn.Module):
    """The chosen functions of two columns, side by side."""

    setting_names = ("names",)

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)

    def forward(self, x: Any) -> Tensor:
        x = autograd.as_tensor(x)
        columns = [FEATURES[name].compute(x[..., 0], x[..., 1]) for name in self.names]
        return autograd.stack(columns, axis=-1)


# The code panel prints the functions below.


def batches(x: Array, y: Array, size: int) -> Iterator[tuple[Array, Array]]:
    while True:
        order = autograd.random.permutation(len(x))
        for start in range(0, len(x) - size + 1, size):
            rows = order[start : start + size]
            yield x[rows], y[rows]


def train(
    model: nn.Module,
    optimizer: Any,
    loss: Callable[..., Tensor],
    stream: Iterator[tuple[Array, Array]],
    steps: int,
    l1: float = 0,
    l2: float = 0,
) -> None:
    for x, y in itertools.islice(stream, steps):
        optimizer.zero_grad()
        total = loss(model(x), y)
        if l1:
            total = total + l1 * nn.l1_penalty(model)
        if l2:
            total = total + l2 * nn.l2_penalty(model)
        total.backward()
        optimizer.step()


def set_weight(parameter: Tensor, index: tuple[int, ...], value: float) -> None:
    values = parameter.numpy()
    values[index] = value
    parameter.assign(values)
