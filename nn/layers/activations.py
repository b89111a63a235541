"""The non-linear steps between layers."""

import copy
import math
from collections.abc import Callable
from typing import Any, TypeAlias

from autograd import Tensor, as_tensor, where
from nn.layers.common import as_floats
from nn.module import Module

Layer: TypeAlias = Callable[..., Any]  # a module, or a plain function of tensors
Activation: TypeAlias = str | Layer | None


class Identity(Module):
    """x itself."""

    def forward(self, x: Any) -> Tensor:
        return as_tensor(x)


class Sigmoid(Module):
    """1/(1 + exp(−x)), between 0 and 1."""

    def forward(self, x: Any) -> Tensor:
        return as_tensor(x).sigmoid()


class Tanh(Module):
    """The hyperbolic tangent, between −1 and 1."""

    def forward(self, x: Any) -> Tensor:
        return as_tensor(x).tanh()


class ReLU(Module):
    """max(0, x)."""

    def forward(self, x: Any) -> Tensor:
        return as_tensor(x).relu()


class LeakyReLU(Module):
    """max(c·x, x), with a small slope c that keeps a gradient flowing where x is negative."""

    setting_names = ("negative_slope",)

    def __init__(self, negative_slope: float = 0.01) -> None:
        self.negative_slope = float(negative_slope)

    def forward(self, x: Any) -> Tensor:
        inputs = as_floats(x)
        return where(inputs > 0, inputs, self.negative_slope * inputs)


class GELU(Module):
    """x·Φ(x), a smooth ReLU. `approximate="tanh"` is the formula that GPT-2 was trained with."""

    def __init__(self, approximate: str = "none") -> None:
        if approximate not in ("none", "tanh"):
            raise ValueError(f'approximate is "none" or "tanh", not {approximate!r}')
        self.approximate = approximate

    def forward(self, x: Any) -> Tensor:
        z = as_floats(x)
        if self.approximate == "none":
            return z.gelu()
        return z * (0.5 + 0.5 * (math.sqrt(2 / math.pi) * (z + 0.044715 * z * z * z)).tanh())


class SiLU(Module):
    """x·sigmoid(x), a smooth ReLU."""

    def forward(self, x: Any) -> Tensor:
        return as_tensor(x).silu()


class Softmax(Module):
    """Turns scores into probabilities along axis `dim`. `cross_entropy` takes the scores."""

    setting_names = ("dim",)

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def forward(self, x: Any) -> Tensor:
        return as_tensor(x).softmax(self.dim)


ACTIVATIONS: dict[str, type[Module]] = {
    "relu": ReLU,
    "leaky_relu": LeakyReLU,
    "gelu": GELU,
    "silu": SiLU,
    "tanh": Tanh,
    "sigmoid": Sigmoid,
    "identity": Identity,
}


def make_activation(activation: Activation) -> Layer:
    """A layer of its own, from a name, a class, a module or a function. None is the identity."""
    if activation is None:
        return Identity()
    if isinstance(activation, str) and activation in ACTIVATIONS:
        return ACTIVATIONS[activation]()
    if not callable(activation):
        names = ", ".join(map(repr, ACTIVATIONS))
        raise ValueError(f"an activation is {names}, a module or a function, not {activation!r}")
    if isinstance(activation, type):
        return activation()  # type: ignore[no-any-return]
    return copy.deepcopy(activation) if isinstance(activation, Module) else activation
