"""The choice of what runs a training step."""

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

import autograd
from autograd import Tensor, as_tensor
from nn.data import Array
from nn.module import Module
from nn.training.checkpoints import tensors_of
from nn.training.step import Step

BACKENDS = ("eager", "numpy", "numba")

# The choice rests on this estimate and never on a clock, so seeded runs repeat.
_STEPS_WORTH_COMPILING = 100  # of a small model
_PARAMETERS_THAT_COST_A_STEP = 50_000  # as much time as a small model's whole step
_MOST_SHAPES = 4  # of batches, each with a program of its own; further ones run eagerly


def backend_for(steps: int, parameters: int) -> str | None:
    """Eager mode for work too small to repay compiling. None is the best backend installed."""
    work = steps * (1 + parameters // _PARAMETERS_THAT_COST_A_STEP)
    return "eager" if work < _STEPS_WORTH_COMPILING else None


def _run_on_copies(step: Step, *batch: Tensor) -> tuple[Tensor, ...]:
    """A loss may change its target in place, and the data must not change with it."""
    return step.run(*map(Tensor, batch))


class Stepper:
    """Runs a step over chunks of batches: compiled if a program can do all that it does.

    The compiled step follows changes to the model, the loss and the optimizer by itself.
    """

    def __init__(self, step: Step, backend: str | None) -> None:
        self.step = step
        self.while_compiling: Callable[[], AbstractContextManager[Any]] = nullcontext
        run = functools.partial(_run_on_copies, step)
        is_eager = backend == "eager"
        self._compiled = None if is_eager else autograd.compile(run, backend, fallback=True)
        self._shapes: set[Any] = set()
        self._parts: tuple[list[Module], list[Tensor]] | None = None

    @property
    def backend(self) -> str:
        return "eager" if self._compiled is None or self.eager_reason else self._compiled.backend

    @property
    def eager_reason(self) -> str | None:
        return None if self._compiled is None else self._compiled.eager_reason

    def parts(self) -> tuple[list[Module], list[Tensor]]:
        """The layers and the tensors in training. A compiled step cannot add to them."""
        if self.backend == "eager" or self._parts is None:
            model = self.step.model
            self._parts = model.modules(), tensors_of(model, self.step.optimizer)
        return self._parts

    def follow_changes(self) -> None:
        """Look for the parts again, after users' code has had a chance to change them."""
        self._parts = None

    def scan(self, chunk: list[Array]) -> list[float]:
        """Train on each batch of the chunk. Return each of the step's results, summed over them."""
        shapes = tuple(stack.shape[1:] for stack in chunk)
        if len(self._shapes) < _MOST_SHAPES:
            self._shapes.add(shapes)
        if self._compiled is not None and shapes in self._shapes and not self.eager_reason:
            self._compiled.while_compiling = self.while_compiling
            return [float(x.data.sum(dtype=np.float64)) for x in self._compiled.scan(*chunk)]
        results = [
            [term.item() for term in self.step.run(*map(as_tensor, batch))]
            for batch in zip(*chunk, strict=True)
        ]
        return [sum(column) for column in zip(*results, strict=True)]
