"""AdaGrad (Duchi, Hazan and Singer, 2011)."""

import numpy as np

from optim.checks import in_range
from optim.optimizer import Array, Optimizer, Parameters


class Adagrad(Optimizer):
    """s ← s + g², and w ← w − lr·g/(√s + ε). Weights that are seldom moved keep large steps."""

    state_names = ("sum_of_squares",)
    setting_names = ("eps",)

    def __init__(self, params: Parameters, lr: float = 0.01, *, eps: float = 1e-10) -> None:
        super().__init__(params, lr)
        self.eps = in_range("eps", eps)

    def update(self, lr: float, t: float, w: Array, s: Array, g: Array) -> tuple[Array, ...]:
        s = s + g * g
        return w - lr * g / (np.sqrt(s) + self.eps), s
