"""A training task, described once so that every library does the same maths on the same data."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Layer: TypeAlias = tuple[Any, ...]  # the name of its class, then the arguments

# Each optimizer's class and settings, which are the same in PyTorch.
OPTIMIZERS: dict[str, tuple[str, dict[str, Any]]] = {
    "SGD": ("SGD", {"lr": 0.01}),
    "momentum": ("SGD", {"lr": 0.01, "momentum": 0.9}),
    "Nesterov": ("SGD", {"lr": 0.01, "momentum": 0.9, "nesterov": True}),
    "Adagrad": ("Adagrad", {"lr": 0.01}),
    "RMSprop": ("RMSprop", {"lr": 0.001}),
    "Adadelta": ("Adadelta", {"lr": 1.0}),
    "Adam": ("Adam", {"lr": 0.001}),
    "AdamW": ("AdamW", {"lr": 0.001}),
}
_MOST_NUMBERS = 2**22


@dataclass(frozen=True)
class Task:
    name: str
    layers: tuple[Layer, ...]
    inputs: tuple[int, ...]  # the shape of one example
    outputs: tuple[int, ...]
    batch: int
    loss: str = "cross_entropy"
    optimizer: str = "Adam"
    dtype: str = "float32"

    def uses(self, kind: str) -> bool:
        return any(layer[0] == kind for layer in self.layers)

    def examples(self, rows: int) -> tuple[Array, Array]:
        """Random inputs, with targets that follow them loosely, so that learning never ends."""
        random = np.random.default_rng(0)
        x: Array = random.standard_normal((rows, *self.inputs), np.float32).astype(self.dtype)
        shape = (rows, *self.outputs)
        hints = x.reshape(rows, -1)[:, np.arange(math.prod(self.outputs)) % x[0].size]
        scores = hints.reshape(shape) + random.standard_normal(shape, np.float32)
        if self.uses("Embedding"):
            x = random.integers(self.layers[0][1], size=x.shape)
        if self.loss == "cross_entropy":
            return x, scores.argmax(-1)
        if self.loss.startswith("binary"):
            return x, (scores > 0).astype(self.dtype)
        return x, np.sign(scores) if self.loss == "logistic_loss" else scores

    def batches(self) -> list[tuple[Array, Array]]:
        fitting = _MOST_NUMBERS // (self.batch * math.prod(self.inputs))
        count = min(max(fitting, 4), 256)
        x, y = self.examples(count * self.batch)
        return list(zip(np.split(x, count), np.split(y, count), strict=True))

    def input_batches(self) -> list[tuple[Array]]:
        return [(x,) for x, _ in self.batches()]


def mlp(
    sizes: str, batch: int, *, dropout: float = 0, batch_norm: bool = False, **settings: str
) -> Task:
    """A ReLU classifier, with sizes such as "2-16-16-2"."""
    widths = [int(size) for size in sizes.split("-")]
    layers: list[Layer] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers.append(("Linear", inputs, outputs))
        layers += [("BatchNorm1d", outputs)] * batch_norm + [("ReLU",)]
        layers += [("Dropout", dropout)] * bool(dropout)
    layers.append(("Linear", *widths[-2:]))
    notes = ["dropout"] * bool(dropout) + ["batch norm"] * batch_norm + [*settings.values()]
    name = ", ".join([sizes, f"batch {batch}", *notes])
    return Task(name, tuple(layers), (widths[0],), (widths[-1],), batch, **settings)


TINY, SMALL = mlp("2-16-16-2", 32), mlp("64-64-32-10", 32)
MEDIUM, LARGE = mlp("784-256-128-10", 128), mlp("1024-1024-1024-10", 512)
