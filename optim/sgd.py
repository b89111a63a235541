"""Gradient descent, with or without momentum."""

from optim.checks import in_range
from optim.optimizer import Array, Optimizer, Parameters


class SGD(Optimizer):
    """w ← w − lr·g. With momentum γ: v ← γv + g, and w ← w − lr·v.

    `nesterov` looks ahead, and steps along g + γv (Sutskever et al., 2013).
    """

    state_names = ("velocity",)
    setting_names = ("momentum", "nesterov")

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        momentum: float = 0.0,
        *,
        nesterov: bool = False,
    ) -> None:
        if nesterov and not momentum:
            raise ValueError("nesterov needs a momentum, such as momentum=0.9")
        super().__init__(params, lr)
        self.momentum = in_range("momentum", momentum)
        self.nesterov = bool(nesterov)

    def update(self, lr: float, t: float, w: Array, v: Array, g: Array) -> tuple[Array, ...]:
        if not self.momentum:
            return (w - lr * g,)
        v = self.momentum * v + g
        return w - lr * (g + self.momentum * v if self.nesterov else v), v
