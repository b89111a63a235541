"""AdaDelta (Zeiler, 2012)."""

import numpy as np

from optim.checks import in_range
from optim.optimizer import Array, Optimizer, Parameters


class Adadelta(Optimizer):
    """Scales g by the size of recent steps (√u) over the size of recent gradients (√s)."""

    state_names = ("mean_square", "mean_square_step")
    setting_names = ("rho", "eps")

    def __init__(
        self, params: Parameters, lr: float = 1.0, rho: float = 0.9, eps: float = 1e-6
    ) -> None:
        super().__init__(params, lr)
        self.rho = in_range("rho", rho, below=1)
        self.eps = in_range("eps", eps)

    def update(
        self, lr: float, t: float, w: Array, s: Array, u: Array, g: Array
    ) -> tuple[Array, ...]:
        s = self.rho * s + (1 - self.rho) * g * g
        d = g * np.sqrt(u + self.eps) / np.sqrt(s + self.eps)
        u = self.rho * u + (1 - self.rho) * d * d
        return w - lr * d, s, u
