"""Dropout (Srivastava et al., 2014)."""

from typing import Any

import autograd
from autograd import Tensor
from autograd.random import bernoulli
from nn.layers.common import as_floats
from nn.module import Module


def dropout_rate(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"a dropout rate lies between 0 and 1, not {p}")
    return float(p)


def dropout(x: Tensor, p: float, training: bool = True) -> Tensor:
    if not training or p == 0:
        return x
    if p == 1:
        return autograd.where(False, x, 0)
    keep = 1 - float(p)
    scale: Tensor = bernoulli(keep, x.shape) / x.dtype.type(keep)
    return x * scale


class Dropout(Module):
    """In training, zero each element with probability `p`.

    The rest are divided by 1 − p, the probability of being kept. The mean is then unchanged, so
    evaluation has nothing to do.
    """

    setting_names = ("p",)

    def __init__(self, p: float = 0.5) -> None:
        self.p = dropout_rate(p)

    def forward(self, x: Any) -> Tensor:
        return dropout(as_floats(x), self.p, self.training)
