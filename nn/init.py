"""Starting values for parameters. Each function assigns to a parameter, and returns it."""

import math

from autograd import Tensor, random


def fans(weight: Tensor) -> tuple[int, int]:
    """How many inputs feed each output, and how many outputs each input feeds."""
    if weight.ndim < 2:
        raise ValueError(
            f"this initializer is for weights of shape (out, in, ...), not {weight.shape}; "
            "for a bias, use init.zeros"
        )
    window = math.prod(weight.shape[2:])
    return weight.shape[1] * window, weight.shape[0] * window


def constant(parameter: Tensor, value: float) -> Tensor:
    """One value everywhere."""
    parameter.assign(value)
    return parameter


def zeros(parameter: Tensor) -> Tensor:
    """Right for biases. Weights that start equal stay equal."""
    return constant(parameter, 0.0)


def uniform(parameter: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    """Spread evenly from `a` to `b`."""
    if not a <= b:
        raise ValueError(f"uniform needs a <= b, not {a} and {b}")
    parameter.assign(a + (b - a) * random.uniform(parameter.shape))
    return parameter


def normal(parameter: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    """Normally distributed."""
    if not std >= 0:
        raise ValueError(f"std must be at least 0, not {std}")
    parameter.assign(mean + std * random.normal(parameter.shape))
    return parameter


def _uniform_with_std(weight: Tensor, std: float) -> Tensor:
    return uniform(weight, -math.sqrt(3) * std, math.sqrt(3) * std)


def _xavier_std(weight: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(fans(weight)))


def _kaiming_std(weight: Tensor, slope: float) -> float:
    return math.sqrt(2 / (1 + slope**2) / fans(weight)[0])


def xavier_normal(weight: Tensor, gain: float = 1.0) -> Tensor:
    """σ = gain·√(2/(fan_in + fan_out)), for tanh and sigmoid (Glorot and Bengio, 2010)."""
    return normal(weight, std=_xavier_std(weight, gain))


def xavier_uniform(weight: Tensor, gain: float = 1.0) -> Tensor:
    """Uniform, with the spread of `xavier_normal`."""
    return _uniform_with_std(weight, _xavier_std(weight, gain))


def kaiming_normal(weight: Tensor, a: float = 0.0) -> Tensor:
    """σ = √(2/fan_in), for ReLU (He et al., 2015). `a` is a Leaky ReLU's slope."""
    return normal(weight, std=_kaiming_std(weight, a))


def kaiming_uniform(weight: Tensor, a: float = 0.0) -> Tensor:
    """Uniform, with the spread of `kaiming_normal`."""
    return _uniform_with_std(weight, _kaiming_std(weight, a))
