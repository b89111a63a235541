"""What the playground's controls can be set to."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from nn.layers.activations import ACTIVATIONS
from nn.live.datasets import DATA_SETS, MOST_ROWS
from nn.live.network import FEATURES, INITIALIZERS, OPTIMIZERS

OWN_DATA = "yours"
MOST_LAYERS, MOST_UNITS = 6, 8
# Training carries on when one of these changes. Any other setting starts a new run.
CHANGE_IN_FLIGHT = frozenset({"optimizer", "lr", "batch_size", "l1", "l2"})

CHOICES: dict[str, Collection[str]] = {
    "data": [*DATA_SETS, OWN_DATA],
    "activation": ACTIVATIONS,
    "init": INITIALIZERS,
    "optimizer": OPTIMIZERS,
}
_RANGES: dict[str, tuple[type, float, float]] = {
    "lr": (float, 0, math.inf),
    "batch_size": (int, 1, math.inf),
    "l1": (float, 0, math.inf),
    "l2": (float, 0, math.inf),
    "dropout": (float, 0, 0.9),
    "points": (int, 4, MOST_ROWS),
    "noise": (float, 0, 1),
    "train_share": (float, 0.05, 0.95),
    "seed": (int, 0, 2**32 - 1),
}


@dataclass
class Settings:
    """Checked as they are made, and stored as plain Python values, fit for JSON and for code."""

    data: str = "circle"
    features: Sequence[str] = ("x1", "x2")
    hidden: Sequence[int] = (4, 2)
    activation: str = "tanh"
    init: str = "xavier_normal"
    optimizer: str = "SGD"
    lr: float = 0.03
    batch_size: int = 10
    l1: float = 0.0
    l2: float = 0.0
    dropout: float = 0.0
    batch_norm: bool = False
    points: int = 400
    noise: float = 0.0
    train_share: float = 0.5
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            setattr(self, name, _choice(name, getattr(self, name), choices))
        for name, (kind, low, high) in _RANGES.items():
            setattr(self, name, number(name, getattr(self, name), kind, low, high))
        chosen = {_choice("each feature", name, FEATURES) for name in _items(self.features)}
        self.features = tuple(name for name in FEATURES if name in chosen)
        self.hidden = tuple(
            number("each width in hidden", width, int, 1, MOST_UNITS)
            for width in _items(self.hidden)
        )
        self.batch_norm = bool(self.batch_norm)
        if not self.features:
            raise ValueError("the network needs at least one input feature")
        if len(self.hidden) > MOST_LAYERS:
            raise ValueError(f"there is room for {MOST_LAYERS} hidden layers, not more")
        if self.batch_norm and self.batch_size < 2:
            raise ValueError("batch normalization needs a batch size of 2 or more")


def number(name: str, value: Any, kind: type, low: float, high: float) -> Any:
    """`value` as an int or a float, if it is one and lies in the range."""
    is_number = isinstance(value, Integral if kind is int else Real)
    if not (is_number and low <= value <= high and abs(value) < math.inf):
        what = "a whole number" if kind is int else "a finite number"
        span = f"from {low:,} to {high:,}" if high < math.inf else f"of at least {low:,}"
        raise ValueError(f"{name} must be {what}{f' {span}' * (low > -math.inf)}, not {value!r}")
    return kind(value)


def _choice(name: str, value: Any, choices: Collection[str]) -> str:
    for choice in choices:
        if isinstance(value, str) and value.lower() == choice.lower():
            return choice
    listed = ", ".join(repr(choice) for choice in choices if choice != OWN_DATA)
    raise ValueError(f"{name} must be one of {listed}, not {value!r}")


def _items(value: Any) -> list[Any]:
    """One value stands for a list of one."""
    return list(value) if isinstance(value, list | tuple | set | range | np.ndarray) else [value]
