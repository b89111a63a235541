"""One training step, and the choice of what runs it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

import autograd
import optim
from autograd import Tensor, as_tensor
from nn.data import Array, shaped_like
from nn.module import Module
from nn.training.checkpoints import tensors_of

if TYPE_CHECKING:
    from nn.training.safety import Inspection

Loss: TypeAlias = Callable[..., Tensor]
Penalty: TypeAlias = Callable[[Any], Tensor]

BACKENDS = ("eager", "numpy", "numba")

# The choice of backend rests on these estimates and never on a clock, so seeded runs repeat.
_STEPS_WORTH_TRACING, _PARAMETERS_WORTH_TRACING = 100, 50_000
_NUMBA_SAVES_PER_STEP, _NUMBA_SAVES_PER_PARAMETER = 25e-6, 1.15e-9  # seconds
_NUMBA_START = 1.5  # seconds to import it and compile a step for the first time
# A callback that keeps changing the model would have it compiled again for each epoch.
_MOST_COMPILATIONS = 3


@dataclass(eq=False)
class Step:
    """Forward, backward and update, on one batch."""

    model: Module
    loss: Loss
    optimizer: optim.Optimizer
    penalty: Penalty | None
    max_grad_norm: float | None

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

    def run(self, x: Tensor, y: Tensor, weights: Tensor | None = None) -> tuple[Tensor, ...]:
        """Train on the batch. Return the loss, and the penalty if there is one."""
        self.optimizer.zero_grad()
        terms = [self.loss_of(self.model(x), y, weights)]
        if self.penalty is not None:
            terms.append(as_tensor(self.penalty(self.model)))
        sum(terms[1:], terms[0]).backward()
        if self.max_grad_norm is not None:
            optim.clip_grad_norm(self.optimizer.parameters, self.max_grad_norm)
        self.optimizer.step()
        return tuple(terms)


def backend_for(steps: int, parameters: int) -> str | None:
    """The backend that should finish this much work first. None is numba, where it is installed."""
    if steps < _STEPS_WORTH_TRACING and parameters < _PARAMETERS_WORTH_TRACING:
        return "eager"
    saved = steps * (_NUMBA_SAVES_PER_STEP + parameters * _NUMBA_SAVES_PER_PARAMETER)
    return None if saved > _NUMBA_START else "numpy"


class Stepper:
    """Runs a step over chunks of batches: compiled where that is safe, and otherwise eagerly."""

    def __init__(self, step: Step, backend: str | None) -> None:
        self.step = step
        self.eager_reason: str | None = None
        self._wanted = backend
        self._compiled: autograd.Compiled | None = None
        self._inspection: Inspection | None = None
        self._compilations = 0
        self._parts: tuple[list[Module], list[Tensor]] | None = None
        self.follow_changes()

    @property
    def backend(self) -> str:
        return "eager" if self._compiled is None else self._compiled.backend

    def parts(self) -> tuple[list[Module], list[Tensor]]:
        """The layers and the tensors in training. A compiled step cannot add to them."""
        if self._compiled is None or self._parts is None:
            model = self.step.model
            self._parts = model.modules(), tensors_of(model, self.step.optimizer)
        return self._parts

    def follow_changes(self) -> None:
        """Look at the step again, after users' code has had a chance to change it."""
        step, before = self.step, self._inspection
        if self._wanted == "eager" or (before is not None and not before.watch.saw_change()):
            return
        from nn.training.safety import Inspection

        self._parts = None
        self._inspection = now = Inspection([step.model, step.loss, step.optimizer, step.penalty])
        if now.objection is not None:
            self._stay_eager(now.objection)
        elif before is None or now.fingerprint != before.fingerprint:
            self._compilations += 1
            if self._compilations > _MOST_COMPILATIONS:
                self._stay_eager("the model or the loss keeps changing between epochs")
            else:
                self._compiled = autograd.compile(step.run, backend=self._wanted)

    def _stay_eager(self, reason: str) -> None:
        self._wanted, self._compiled, self.eager_reason = "eager", None, reason

    def scan(self, chunk: list[Array]) -> list[float]:
        """Train on each batch of the chunk. Return each of the step's results, summed over them."""
        if self._compiled is not None:
            try:
                return [float(x.data.sum(dtype=np.float64)) for x in self._compiled.scan(*chunk)]
            except autograd.CompileError as error:
                self._stay_eager(str(error))
        results = [
            [term.item() for term in self.step.run(*map(as_tensor, batch))]
            for batch in zip(*chunk, strict=True)
        ]
        return [sum(column) for column in zip(*results, strict=True)]
