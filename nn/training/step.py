"""One training step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import optim
from autograd import Tensor, as_tensor
from nn.data import shaped_like
from nn.module import Module

Loss: TypeAlias = Callable[..., Tensor]
Penalty: TypeAlias = Callable[[Any], Tensor]


@dataclass(eq=False)
class Step:
    """Forward, backward and update, on one batch."""

    model: Module
    loss: Loss
    optimizer: optim.Optimizer
    penalty: Penalty | None
    max_grad_norm: float | None
    keywords: tuple[str, ...] = ()  # the names of the inputs, if they came in a dict

    def loss_of(self, prediction: Any, y: Tensor, weights: Tensor | None = None) -> Tensor:
        target = shaped_like(y, prediction)
        if weights is None:
            loss = self.loss(prediction, target)
        else:
            loss = self.loss(prediction, target, sample_weight=weights)
        if not isinstance(loss, Tensor) or loss.size != 1:
            found = f"shape {loss.shape}" if isinstance(loss, Tensor) else type(loss).__name__
            raise TypeError(
                f"the loss must return a Tensor of one number, not {found}; compute it with "
                "tensor operations, and end with .mean()"
            )
        return loss

    def run(self, *batch: Tensor) -> tuple[Tensor, ...]:
        """Train on the inputs, targets and any weights. Return the loss, and any penalty."""
        self.optimizer.zero_grad()
        if self.keywords:
            prediction = self.model(**dict(zip(self.keywords, batch, strict=False)))
        else:
            prediction = self.model(batch[0])
        terms = [self.loss_of(prediction, *batch[len(self.keywords) or 1 :])]
        if self.penalty is not None:
            terms.append(as_tensor(self.penalty(self.model)))
        sum(terms[1:], terms[0]).backward()
        if self.max_grad_norm is not None:
            optim.clip_grad_norm(self.optimizer.parameters, self.max_grad_norm)
        self.optimizer.step()
        return tuple(terms)
