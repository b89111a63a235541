"""What happened in a run of `fit`."""

from dataclasses import dataclass, field
from typing import Any

import nn


@dataclass(repr=False)
class History:
    """One number per epoch for each thing measured.

    Attributes:
        loss: The mean loss over the epoch's batches, as they were trained on, without the penalty.
        val_loss: The loss on the validation data after the epoch; empty if there is none.
        penalty: The mean of the penalty term; empty if there is none.
        metrics: Each metric under its name, and under "val_" + name for the validation data.
        best_epoch: With `patience`, the epoch (counted from 1) whose weights were kept.
        backend: "eager", "numpy" or "numba": what ran the latest epoch.
        eager_reason: Why the step could not be compiled, if it could not.
    """

    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    penalty: list[float] = field(default_factory=list)
    metrics: dict[str, list[float]] = field(default_factory=dict)
    best_epoch: int | None = None
    backend: str = "eager"
    eager_reason: str | None = None

    def plot(self, ax: Any = None) -> Any:
        """Draw the training curves, and return the Matplotlib axes."""
        return nn.plot.history(self, ax=ax)

    def latest(self) -> dict[str, float]:
        """The numbers of the latest epoch, by name."""
        return {name: values[-1] for name, values in self._curves().items() if values}

    def truncate(self, epochs: int) -> None:
        """Forget everything after this many epochs."""
        for values in self._curves().values():
            del values[epochs:]

    def _curves(self) -> dict[str, list[float]]:
        return {"loss": self.loss, "val_loss": self.val_loss, "penalty": self.penalty} | (
            self.metrics
        )

    def __repr__(self) -> str:
        parts = [f"epochs={len(self.loss)}"]
        parts += [f"{name}={value:.4g}" for name, value in self.latest().items()]
        if self.best_epoch is not None:
            parts.append(f"best_epoch={self.best_epoch}")
        return f"History({', '.join(parts)}, backend={self.backend!r})"
