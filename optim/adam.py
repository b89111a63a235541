"""Adam (Kingma and Ba, 2015) and AdamW (Loshchilov and Hutter, 2019)."""

from typing import ClassVar

import numpy as np

from optim.checks import in_range
from optim.optimizer import Array, Optimizer, Parameters


class Adam(Optimizer):
    """w ← w − lr·m̂/(√v̂ + ε), where m and v are running means of g and g².

    Both start at zero, so each is divided by 1 − βᵗ to give m̂ and v̂.
    """

    state_names = ("mean", "mean_square")
    setting_names: ClassVar[tuple[str, ...]] = ("betas", "eps")

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        super().__init__(params, lr)
        beta1, beta2 = betas
        self.betas = in_range("betas[0]", beta1, below=1), in_range("betas[1]", beta2, below=1)
        self.eps = in_range("eps", eps)

    def update(
        self, lr: float, t: float, w: Array, m: Array, v: Array, g: Array
    ) -> tuple[Array, ...]:
        beta1, beta2 = self.betas
        m = beta1 * m + (1 - beta1) * g
        v = beta2 * v + (1 - beta2) * g * g
        m_hat, v_hat = m / (1 - beta1**t), v / (1 - beta2**t)
        return w - lr * m_hat / (np.sqrt(v_hat) + self.eps), m, v


class AdamW(Adam):
    """Adam that first shrinks every parameter by the share lr·weight_decay."""

    setting_names = (*Adam.setting_names, "weight_decay")

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(params, lr, betas, eps)
        self.weight_decay = in_range("weight_decay", weight_decay)

    def update(
        self, lr: float, t: float, w: Array, m: Array, v: Array, g: Array
    ) -> tuple[Array, ...]:
        return super().update(lr, t, (1 - lr * self.weight_decay) * w, m, v, g)
