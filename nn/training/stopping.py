"""Early stopping."""

import math
from dataclasses import dataclass, field

from nn.data import Array
from nn.module import Module
from nn.training.history import History


@dataclass
class EarlyStopping:
    """Keeps the best weights so far, and counts the epochs since the last real improvement."""

    patience: int
    min_delta: float
    best: float = math.inf
    waited: int = 0
    weights: dict[str, Array] = field(default_factory=dict)

    def observe(self, model: Module, history: History) -> None:
        """Judge the latest epoch by its validation loss, or else by what training minimizes."""
        latest = history.latest()
        score = latest.get("val_loss", latest["loss"] + latest.get("penalty", 0.0))
        self.waited = 0 if score < self.best - self.min_delta else self.waited + 1
        if score < self.best:
            self.best, self.weights = score, model.state_dict()
            history.best_epoch = len(history.loss)

    @property
    def exhausted(self) -> bool:
        return self.waited >= self.patience
