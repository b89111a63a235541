"""What several families of layers need."""

import math
from typing import Any

import numpy as np

from autograd import ShapeError, Tensor, as_tensor
from nn import init
from nn.module import Module, Parameter


def as_floats(x: Any) -> Tensor:
    """`x` as a tensor, in float64 if it holds integers or booleans."""
    tensor = as_tensor(x)
    return tensor if tensor.dtype.kind == "f" else tensor.astype(np.float64)


def whole_number(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}")
    return int(value)


def filled(shape: int | tuple[int, ...], value: float) -> Parameter:
    return Parameter(np.full(shape, value, np.float32))


def small_random(shape: int | tuple[int, ...], fan_in: int) -> Parameter:
    """PyTorch's start for weights and biases: uniform within ±1/√fan_in."""
    parameter = filled(shape, 0)
    init.uniform(parameter, -1 / math.sqrt(fan_in), 1 / math.sqrt(fan_in))
    return parameter


def wrong_shape(layer: Module, needed: str, x: Tensor) -> ShapeError:
    return ShapeError(f"{type(layer).__name__} needs an input of shape {needed}, not {x.shape}")
