"""The loop over epochs."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from autograd import Tensor, as_tensor, is_ours, trees
from nn.data import Array, shaped_like
from nn.module import evaluating
from nn.training.checkpoints import Snapshot
from nn.training.examples import Batches, Examples
from nn.training.history import History
from nn.training.prediction import outputs
from nn.training.stepping import Stepper
from nn.training.stopping import EarlyStopping

Metric: TypeAlias = Callable[[Array, Array], Any]
Callback: TypeAlias = Callable[[int, History], Any]

# A snapshot costs as much as dozens of small compiled steps, so one serves for this many.
STEPS_PER_SNAPSHOT = 1000
# Epochs share one only for this long, so that Ctrl-C loses little. Results do not depend on it.
_SECONDS_PER_SNAPSHOT = 0.1


class DivergenceError(FloatingPointError):
    """The loss or the weights stopped being finite during `fit`."""


@dataclass
class Loop:
    """Trains epoch by epoch. After an error or Ctrl-C, it goes back to its latest snapshot."""

    stepper: Stepper
    batches: Batches
    shuffle: bool
    validation: Examples | None
    metrics: dict[str, Metric]
    schedule: Any
    stopping: EarlyStopping | None
    callback: Callback | None
    save: Callable[[], None] | None = None
    history: History = field(default_factory=History)

    def run(self, epochs: int, show: Callable[[], None]) -> None:
        """Carry on until the history has this many epochs, calling `show` after each."""
        try:
            self._run(epochs, show)
        finally:  # after Ctrl-C too
            if self.stopping is not None and self.stopping.weights:
                self.stepper.step.model.load_state_dict(self.stopping.weights)

    def _run(self, epochs: int, show: Callable[[], None]) -> None:
        history, stopping, model = self.history, self.stopping, self.stepper.step.model
        group = self._epochs_per_snapshot()
        stop = False
        while len(history.loss) < epochs and not (stop or (stopping and stopping.exhausted)):
            count = 1 if self.stepper.backend == "eager" else min(group, epochs - len(history.loss))
            try:
                self._train(count, show)
            except DivergenceError:
                if count == 1 or self.stepper.backend == "eager":
                    raise
                group = 1  # a compiled run repeats exactly, so go again to find the epoch
                continue
            if stopping is not None:
                stopping.observe(model, history)
            if self.callback is not None:
                answer = self.callback(len(history.loss), history)
                stop = answer is True or answer is np.True_
                if not model.training:
                    model.train()
            if self.callback is not None or not self._schedule_is_ours():
                self.stepper.follow_changes()
            if self.save is not None:
                self.save()

    def _schedule_is_ours(self) -> bool:
        return self.schedule is None or is_ours(type(self.schedule))

    def _epochs_per_snapshot(self) -> int:
        """Short epochs that nothing looks in on can share a snapshot."""
        watchers = (self.validation, self.metrics, self.stopping, self.callback, self.save)
        if any(watchers) or not self._schedule_is_ours():
            return 1
        return max(1, STEPS_PER_SNAPSHOT // self.batches.count)

    def _train(self, count: int, show: Callable[[], None]) -> None:
        """Take a snapshot, and train for at least one epoch and at most `count`."""
        history, done = self.history, len(self.history.loss)
        known = set() if done else set(self.stepper.step.model.parameters())
        self._take_snapshot()
        deadline = time.monotonic() + _SECONDS_PER_SNAPSHOT
        is_last = False
        try:
            while not is_last:
                loss, *penalty = self._epoch()
                if not history.loss:
                    self._refuse_new_parameters(known)
                is_last = len(history.loss) + 1 == done + count or time.monotonic() > deadline
                is_last |= self.stepper.backend == "eager"  # it may have just fallen back
                if is_last:
                    self._require_finite("weights", self._snapshot.still_finite())
                self._measure()
                if self.schedule is not None:
                    self.schedule.step()
                history.loss.append(loss)
                history.penalty.extend(penalty)
                history.backend = self.stepper.backend
                history.eager_reason = self.stepper.eager_reason
                show()
        except BaseException:
            self._snapshot.restore()
            history.truncate(done)
            raise

    def _take_snapshot(self) -> None:
        modules, tensors = self.stepper.parts()
        self._snapshot = Snapshot(tensors, self.stepper.step.optimizer, self.schedule, modules)

    def _epoch(self) -> list[float]:
        """One pass over the data. Return the mean loss, and the mean penalty if there is one."""
        totals: list[float] = []
        steps = 0
        for chunk in self.batches.chunks(self.shuffle):
            if steps >= STEPS_PER_SNAPSHOT:
                self._require_finite("weights", self._snapshot.still_finite())
                self._take_snapshot()
                steps = 0
            with np.errstate(all="ignore"):  # an overflow that matters is reported just below
                sums = self.stepper.scan(chunk)
            self._require_finite("loss", math.isfinite(sum(sums)))
            batches, rows = chunk[0].shape[:2]
            totals = [a + rows * b for a, b in zip(totals or (0.0, 0.0), sums, strict=False)]
            steps += batches
        return [total / len(self.batches.examples) for total in totals]

    def _refuse_new_parameters(self, known: set[Tensor]) -> None:
        for name, parameter in self.stepper.step.model.named_parameters():
            if parameter not in known and parameter.requires_grad:
                raise RuntimeError(
                    f"forward made the parameter {name} after the optimizer was set up, so it "
                    "would never be trained. Make it in __init__, or run the model once beforehand"
                )

    def _require_finite(self, what: str, finite: bool) -> None:
        if not finite:
            raise DivergenceError(
                f"training diverged in epoch {len(self.history.loss) + 1}: the {what} became NaN "
                "or infinite. The model keeps finite weights from before. Lower the learning rate, "
                "scale the inputs and targets (nn.Standardize), or pass max_grad_norm"
            )

    def _measure(self) -> None:
        """Record the validation loss and the metrics, as the model stands after an epoch."""
        if self.metrics:
            self._measure_on(self.batches.examples, "")
        if self.validation is not None:
            self._measure_on(self.validation, "val_")

    def _measure_on(self, examples: Examples, prefix: str) -> None:
        step, y = self.stepper.step, examples.gather(examples.y)
        with np.errstate(all="ignore"):
            prediction = outputs(step.model, examples.x, examples.rows)
        if prefix:
            tensors = trees.map_leaves(lambda x: x if x is None else as_tensor(x), prediction)
            weights = examples.weights
            given = None if weights is None else as_tensor(examples.gather(weights))
            with evaluating(step.model), np.errstate(all="ignore"):
                self.history.val_loss.append(step.loss_of(tensors, as_tensor(y), given).item())
        if self.metrics and isinstance(prediction, np.ndarray):
            self._require_finite("outputs", not np.isnan(prediction).any())
        for name, metric in self.metrics.items():
            value = float(metric(prediction, shaped_like(y, prediction)))
            self.history.metrics.setdefault(prefix + name, []).append(value)
