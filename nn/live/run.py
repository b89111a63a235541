"""One training run: its data, model and optimizer, and all that was done to them."""

import dataclasses
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

import numpy as np

import autograd
import nn
import optim
from autograd import Tensor
from nn.data import Array
from nn.diagnostics import Report
from nn.live import network
from nn.live.datasets import Table, made_table, split
from nn.live.script import Script
from nn.live.settings import CHANGE_IN_FLIGHT, OWN_DATA, Settings, number

_CURVE_POINTS = 400  # the most that the loss curves keep


class Run:
    """Between steps the model is in evaluation mode, so that it answers as the pictures show."""

    def __init__(self, settings: Settings, own: Table | None = None) -> None:
        self.settings, self.own = settings, own
        rng = np.random.default_rng(settings.seed)
        if settings.data != OWN_DATA:
            self.table = made_table(settings.data, settings.points, settings.noise, rng)
        elif own is None:
            raise ValueError("to use your own data, write nn.playground((x, y))")
        else:
            self.table = own
        self.x_train, self.y_train, self.x_test, self.y_test = split(
            self.table.points, self.table.targets, settings.train_share, rng
        )
        # The run has a random stream of its own, so the notebook's other cells cannot disturb it.
        with autograd.random.seeded(settings.seed):
            self._build()
            self._random_state = autograd.random.get_state()
        self.script = Script(settings, self.table, self.sizes)
        self._new_optimizer()
        self._new_batches()
        self.epoch = Fraction(0)
        self.curve: list[tuple[float, float, float]] = []  # epoch, training loss, test loss
        self.found_at: dict[str, int] = {}  # the epoch in which each finding arose
        self._measure()

    def _build(self) -> None:
        settings, classes = self.settings, len(self.table.classes)
        self.sizes = [len(settings.features), *settings.hidden, classes if classes > 2 else 1]
        self.network = nn.MLP(
            self.sizes,
            settings.activation,
            dropout=settings.dropout,
            batch_norm=settings.batch_norm,
        )
        self.linears = [layer for layer in self.network if isinstance(layer, nn.Linear)]
        name, keywords = network.INITIALIZERS[settings.init]
        for layer in self.linears:
            getattr(nn.init, name)(layer.weight, **keywords)
        self.scaler = nn.Standardize(self.x_train) if self.table.is_own else None
        plain = settings.features == Settings.features
        self.features = None if plain else network.Features(settings.features)
        self.rescale = None
        self.centre, self.spread = 0.0, 1.0  # of the targets that an output of 0 ± 1 stands for
        if self.table.is_own and not classes:
            self.rescale = nn.Unstandardize(self.y_train[:, None])
            self.centre, self.spread = self.rescale.mean.item(), self.rescale.std.item()
        parts = [self.scaler, self.features, self.network, self.rescale]
        present = [part for part in parts if part is not None]
        self.model = (nn.Sequential(*present) if present[1:] else self.network).eval()

    def _new_optimizer(self) -> None:
        name, keywords = network.OPTIMIZERS[self.settings.optimizer]
        self.optimizer = getattr(optim, name)(self.model.parameters(), self.settings.lr, **keywords)
        self.script.new_optimizer(name, self.settings.lr, keywords)

    def _new_batches(self) -> None:
        size = min(self.settings.batch_size, len(self.x_train))
        self._batches = network.batches(self.x_train, self.y_train, size)
        self._epoch_per_step = Fraction(1, len(self.x_train) // size)
        self.script.new_batches(size)

    def loss(self, prediction: Tensor, y: Any, reduction: str = "mean") -> Tensor:
        """The loss without its penalties."""
        if len(self.table.classes) > 2:
            return nn.cross_entropy(prediction, y, reduction)
        if self.table.classes:
            return nn.binary_cross_entropy_with_logits(prediction, y, reduction)
        error = nn.mse_loss(prediction, y, reduction)
        return error if self.rescale is None else error / self.spread**2

    # Changing the run.

    def changed(self, **changes: Any) -> "Run":
        """This run under new settings if it can carry on, and otherwise a new one."""
        old, new = self.settings, dataclasses.replace(self.settings, **changes)
        different = {name for name in changes if getattr(old, name) != getattr(new, name)}
        if not different <= CHANGE_IN_FLIGHT:
            return Run(new, self.own)
        self.settings = new
        if "optimizer" in different:
            self._new_optimizer()
        elif "lr" in different:
            self.optimizer.lr = new.lr
            self.script.new_rate(new.lr)
        if "batch_size" in different:
            self._new_batches()
        return self

    def restarted(self) -> "Run":
        return Run(self.settings, self.own)

    def train(self, epochs: int) -> None:
        """Train to the end of so many epochs, or until the network diverges."""
        epochs = number("epochs", epochs, int, 0, math.inf)
        stride = math.ceil(epochs / _CURVE_POINTS) or 1
        for done in range(0, epochs, stride):
            self.advance(min(stride, epochs - done))

    def advance(self, epochs: int, seconds: float = math.inf) -> None:
        """As `train`, with one point on the curves. It stops early when the time is up."""
        self.catch_up()
        if self.diverged:
            return
        goal, deadline = math.floor(self.epoch) + epochs, time.perf_counter() + seconds
        penalties = {"l1": self.settings.l1, "l2": self.settings.l2}
        with self._training():
            while self.epoch < goal:
                network.train(self.model, self.optimizer, self.loss, self._batches, 1, **penalties)
                self.script.step(penalties)
                self.epoch += self._epoch_per_step
                if time.perf_counter() > deadline:
                    break

    @contextmanager
    def _training(self) -> Iterator[None]:
        with autograd.random.seeded(0), autograd.enable_grad(), np.errstate(all="ignore"):
            autograd.random.set_state(self._random_state)
            self.model.train()
            try:
                yield
            finally:
                self.model.eval()
                self._random_state = autograd.random.get_state()
                self._measure()

    def weight(self, layer: int, unit: int, source: int | None) -> tuple[Tensor, tuple[int, ...]]:
        """The parameter and index of a unit's weight on one input, or with no input, its bias."""
        linear = self.linears[number("layer", layer, int, 0, len(self.linears) - 1)]
        unit = number("unit", unit, int, 0, linear.out_features - 1)
        if source is None:
            assert linear.bias is not None
            return linear.bias, (unit,)
        return linear.weight, (unit, number("source", source, int, 0, linear.in_features - 1))

    def set_weight(self, layer: int, unit: int, source: int | None, value: float) -> None:
        parameter, index = self.weight(layer, unit, source)
        value = number("a weight", value, float, -(10**6), 10**6)
        self.catch_up()
        network.set_weight(parameter, index, value)
        place = list(self.network).index(self.linears[layer])
        self.script.set_weight(place, "bias" if source is None else "weight", index, value)
        self._measure()

    # Looking at it.

    def catch_up(self) -> None:
        """Notice if a cell has changed the model, which the script cannot repeat."""
        self.model.eval()
        if self._fingerprint() != self._last_fingerprint:
            self.script.changed_outside()
            self._measure()

    def _fingerprint(self) -> bytes:
        return b"".join(value.tobytes() for value in self.model.state_dict().values())

    def _measure(self) -> None:
        self._last_fingerprint = self._fingerprint()
        self.train_loss = float(self.losses(self.x_train, self.y_train).mean())
        self.test_loss = float(self.losses(self.x_test, self.y_test).mean())
        self.diverged = not math.isfinite(self.train_loss + self.test_loss)
        if len(self.curve) == _CURVE_POINTS:  # keep points that are evenly spread over the run
            epochs = np.array(self.curve)[:, 0]
            kept = epochs.searchsorted(np.linspace(0, epochs[-1], _CURVE_POINTS // 2))
            self.curve = [self.curve[index] for index in np.unique(kept)]
        self.curve.append((float(self.epoch), self.train_loss, self.test_loss))

    def losses(self, x: Array, y: Array) -> Array:
        """Each row's loss."""
        with autograd.no_grad(), np.errstate(all="ignore"):
            return self.loss(self.model(x), y, "none").numpy().astype(float).ravel()

    def diagnose(self) -> Report:
        report = nn.diagnose(self.model, self.x_train, self.y_train, loss=self.loss)
        self.found_at = {
            finding.kind: self.found_at.get(finding.kind, int(self.epoch))
            for finding in report.findings
        }
        return report
