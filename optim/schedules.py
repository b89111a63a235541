"""Learning rates that change as training goes on.

Each schedule scales the rate that it finds, so several can drive one optimizer, and a rate set by
hand is respected. All is tensor arithmetic, so `step()` also works in a compiled function.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import autograd
from autograd import Tensor
from optim.checks import in_range, plain, refuse_mismatch, whole_and_positive
from optim.optimizer import Optimizer


class Schedule:
    """The base of every schedule. Call `step()` after each epoch, or after each batch."""

    setting_names: ClassVar[tuple[str, ...]] = ()  # attributes that `state_dict` saves

    def __init__(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"a schedule takes an optimizer first, not {type(optimizer).__name__}")
        self.optimizer = optimizer
        self._steps = Tensor(0.0)
        if optimizer.lr == 0:  # where an earlier schedule ended, and no scaling would leave it
            optimizer._go_back_to_chosen_rate()

    def _start_afresh(self) -> None:
        """A second one of this kind, as when a cell is run again, goes back to the user's rate."""
        optimizer, kind = self.optimizer, type(self).__name__
        if kind in optimizer._schedule_kinds:
            optimizer._go_back_to_chosen_rate()
        optimizer._schedule_kinds |= {kind}
        if optimizer.lr == 0:
            raise ValueError(f"{kind} scales the rate that it finds, which is 0. Set optimizer.lr")

    def next_rate(self, lr: Any, t: Tensor) -> Any:
        """The rate after the t-th call of `step()`, given the rate before it."""
        raise NotImplementedError(f"{type(self).__name__} needs a next_rate method")

    def step(self) -> None:
        """Move the optimizer's rate on by one step."""
        t = self._steps + 1
        self.optimizer._set_rate(self.next_rate(self.optimizer.lr, t))
        self._steps.assign(t)

    def state_dict(self) -> dict[str, Any]:
        """A snapshot of the settings, the position and the current rate, as plain values."""
        settings = {name: getattr(self, name) for name in self.setting_names}
        position = {"steps": int(self._steps), "lr": self.optimizer.lr}
        return {"kind": type(self).__name__, **settings, **position}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go back to a snapshot. If it does not fit, raise and change nothing."""
        refuse_mismatch(self.state_dict(), state)
        self.optimizer._set_rate(state["lr"])
        self._steps.assign(state["steps"])
        vars(self).update({name: plain(state[name]) for name in self.setting_names})


class StepLR(Schedule):
    """Multiply the rate by `gamma` once every `step_size` steps."""

    setting_names = ("step_size", "gamma")

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1) -> None:
        super().__init__(optimizer)
        self.step_size = whole_and_positive("step_size", step_size)
        self.gamma = in_range("gamma", gamma)

    def next_rate(self, lr: Any, t: Tensor) -> Any:
        return autograd.where(t % self.step_size == 0, lr * self.gamma, lr)


class ExponentialLR(Schedule):
    """Multiply the rate by `gamma` at every step."""

    setting_names = ("gamma",)

    def __init__(self, optimizer: Optimizer, gamma: float) -> None:
        super().__init__(optimizer)
        self.gamma = in_range("gamma", gamma)

    def next_rate(self, lr: Any, t: Tensor) -> Any:
        return lr * self.gamma


class CosineAnnealingLR(Schedule):
    """Lower the rate to `eta_min` along half a cosine wave of `T_max` steps, and stay there."""

    setting_names = ("T_max", "eta_min")

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0) -> None:
        super().__init__(optimizer)
        self.T_max = whole_and_positive("T_max", T_max)
        self.eta_min = in_range("eta_min", eta_min)
        self._start_afresh()

    def next_rate(self, lr: Any, t: Tensor) -> Any:
        t = autograd.minimum(t, self.T_max)
        now, before = (1 + (math.pi * at / self.T_max).cos() for at in (t, t - 1))
        return self.eta_min + (lr - self.eta_min) * now / before


class WarmupLR(Schedule):
    """Start at 1/`warmup_steps` of the optimizer's rate, and climb to all of it in equal steps.

    After that, `then` takes over: another schedule on the same optimizer.
    """

    setting_names = ("warmup_steps",)

    def __init__(
        self, optimizer: Optimizer, warmup_steps: int, then: Schedule | None = None
    ) -> None:
        super().__init__(optimizer)
        if then is not None and (then.optimizer is not optimizer or isinstance(then, WarmupLR)):
            raise ValueError("`then` must be another kind of schedule, on the same optimizer")
        self.warmup_steps = whole_and_positive("warmup_steps", warmup_steps)
        self.then = then
        self._start_afresh()
        optimizer._set_rate(optimizer.lr / self.warmup_steps)

    def next_rate(self, lr: Any, t: Tensor) -> Any:
        since = autograd.maximum(t - self.warmup_steps + 1, 1)
        later = lr if self.then is None else self.then.next_rate(lr, since)
        return autograd.where(t < self.warmup_steps, lr * (t + 1) / t, later)

    def state_dict(self) -> dict[str, Any]:
        later = {} if self.then is None else self.then.state_dict()
        return super().state_dict() | {f"then.{key}": value for key, value in later.items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        if self.then is not None:
            self.then.load_state_dict({key: state[f"then.{key}"] for key in self.then.state_dict()})
