"""RMSProp (Tieleman and Hinton, 2012)."""

import numpy as np

from optim.checks import in_range
from optim.optimizer import Array, Optimizer, Parameters


class RMSprop(Optimizer):
    """AdaGrad that forgets: s ← αs + (1−α)g², and w ← w − lr·g/(√s + ε)."""

    state_names = ("mean_square",)
    setting_names = ("alpha", "eps")

    def __init__(
        self, params: Parameters, lr: float = 0.01, alpha: float = 0.99, eps: float = 1e-8
    ) -> None:
        super().__init__(params, lr)
        self.alpha = in_range("alpha", alpha, below=1)
        self.eps = in_range("eps", eps)

    def update(self, lr: float, t: float, w: Array, s: Array, g: Array) -> tuple[Array, ...]:
        s = self.alpha * s + (1 - self.alpha) * g * g
        return w - lr * g / (np.sqrt(s) + self.eps), s
