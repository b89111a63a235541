"""What every solver minimizes: the loss on a batch, and the penalty."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from autograd import Tensor
from nn.estimators.networks import forward
from nn.layers.containers import Sequential
from nn.layers.normalization import Standardize
from nn.penalties import l1_penalty, l2_penalty
from nn.training.loop import DivergenceError


@dataclass(frozen=True)
class Penalty:
    """The factors of Σ|w| and Σw². Those `per_batch` are divided by the batch's total weight."""

    l1: float = 0.0
    l2: float = 0.0
    l1_per_batch: float = 0.0
    l2_per_batch: float = 0.0


@dataclass(frozen=True)
class Objective:
    network: Sequential
    loss: Callable[..., Tensor]
    penalty: Penalty
    scaler: Standardize | None  # for features that have not been standardized beforehand

    def terms(
        self, x: Tensor, y: Tensor, weights: Tensor | None = None, columns: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """The batch's mean loss, and the penalty if there is one."""
        outputs = forward(self.network, x if self.scaler is None else self.scaler(x), columns)
        loss, strengths = self.loss(outputs, y, sample_weight=weights), self.penalty
        total: Any = len(y)
        if weights is not None:
            total = weights.sum().astype(loss.dtype)
            total = total + (total == 0)
        parts = [
            (fixed + per_batch / total if per_batch else fixed) * measure(self.network)
            for fixed, per_batch, measure in (
                (strengths.l1, strengths.l1_per_batch, l1_penalty),
                (strengths.l2, strengths.l2_per_batch, l2_penalty),
            )
            if fixed or per_batch
        ]
        return (loss, sum(parts[1:], parts[0])) if parts else (loss,)


class Diverged(DivergenceError, ValueError):
    """Training left the finite numbers. Code written for scikit-learn expects a ValueError."""

    def __str__(self) -> str:
        return (
            "training diverged: the solver produced non-finite parameter weights, and the "
            "estimator stays as it was. Lower learning_rate_init, or scale the data "
            "(standardize=True)"
        )
