"""Dropout (Srivastava et al., 2014)."""

from typing import Any

import autograd
from autograd import Tensor
from autograd.random import bernoulli
from nn.layers.common import as_floats
from nn.module import Module


class Dropout(Module):
    """In training, zero each element with probability `p`.

    The rest are divided by 1 − p, the probability of being kept. The mean is then unchanged, so
    evaluation has nothing to do.
    """

    setting_names = ("p",)

    def __init__(self, p: float = 0.5) -> None:
        if not 0 <= p <= 1:
            raise ValueError(f"a dropout rate lies between 0 and 1, not {p}")
        self.p = float(p)

    def forward(self, x: Any) -> Tensor:
        inputs = as_floats(x)
        if not self.training or self.p == 0:
            return inputs
        if self.p == 1:
            return autograd.where(False, inputs, 0)
        keep = 1 - float(self.p)
        scale: Tensor = bernoulli(keep, inputs.shape) / inputs.dtype.type(keep)
        return inputs * scale
