"""What all optimizers share: the rate, the state, and applying a rule to every parameter."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np

import autograd
from autograd import Tensor, zero_grad
from optim.checks import distinct_leaves, plain, refuse_mismatch
from optim.mistakes import check_gradients

Parameters: TypeAlias = Iterable[Tensor] | Tensor
Array: TypeAlias = Any  # an array in eager mode; a tensor while a function is being compiled


class Optimizer:
    """The base of every optimizer. A subclass names its state and writes `update`.

    >>> class SignDescent(Optimizer):
    ...     def update(self, lr, t, w, g):
    ...         return (w - lr * np.sign(g),)
    """

    state_names: ClassVar[tuple[str, ...]] = ()  # arrays kept for each parameter, starting at zero
    setting_names: ClassVar[tuple[str, ...]] = ()  # attributes that `state_dict` saves
    _chosen_lr: Tensor | None = None
    _schedule_kinds: frozenset[str] = frozenset()  # of the schedules that were made for it

    def __init__(self, params: Parameters, lr: float) -> None:
        self.parameters = distinct_leaves(params)
        if not self.parameters:
            raise ValueError("there are no parameters to optimize; was a generator used up?")
        # Whatever changes from step to step is a tensor, so that a compiled step follows it.
        self.state = [
            tuple(Tensor(np.zeros(w.shape, w.dtype)) for _ in self.state_names)
            for w in self.parameters
        ]
        self._steps = Tensor(np.zeros(len(self.parameters)))
        self._in_step = True  # while the counts are equal, one of them serves for all
        self._lr, self._chosen_lr = Tensor(0.0), Tensor(0.0)  # now, and as the user last set it
        self.lr = lr

    def update(self, *args: Any, **kwargs: Any) -> Sequence[Array]:
        """`update(lr, t, w, *state, g)` returns the new `(w, *state)` of one parameter.

        `t` counts this parameter's steps from 1, and `g` is its gradient.
        """
        raise NotImplementedError(f"{type(self).__name__} needs an update method")

    @property
    def lr(self) -> Any:
        """The learning rate: a float, or a tensor inside a compiled function. It can be set."""
        rate = self._lr.data
        return rate if isinstance(rate, Tensor) else float(rate)

    @lr.setter
    def lr(self, rate: Any) -> None:
        self._set_rate(rate)
        if self._chosen_lr is not None:
            self._chosen_lr.assign(rate)

    def _set_rate(self, rate: Any) -> None:
        rate = autograd.as_tensor(rate)
        autograd.require((rate >= 0) & rate.isfinite(), "lr must be at least 0 and finite")
        self._lr.assign(rate)

    def _go_back_to_chosen_rate(self) -> None:
        """Undo what schedules have done. Those made from now on start a new run."""
        if self._chosen_lr is not None:
            self._set_rate(self._chosen_lr)
        self._schedule_kinds = frozenset()

    def zero_grad(self) -> None:
        """Forget the gradients, which `backward()` would otherwise add to."""
        zero_grad(self.parameters)

    def step(self) -> None:
        """Update every parameter that has a gradient."""
        gradients = [w.grad for w in self.parameters]
        check_gradients(self, gradients)
        self._step(gradients)

    def _step(self, gradients: Sequence[Tensor | None]) -> None:
        rows: list[tuple[Tensor, ...] | None] = []
        for w, state, g in zip(self.parameters, self.state, gradients, strict=True):
            _follow_dtype(w, state)
            rows.append(None if g is None else (w, *state, g))
        self._in_step = self._in_step and all(rows)
        steps = self._steps + np.array([row is not None for row in rows])
        autograd.update_each(self.update, rows, self._lr, steps[0] if self._in_step else steps)
        self._steps.assign(steps)

    def _named_tensors(self) -> dict[str, Tensor]:
        named = {"steps": self._steps}
        for index, state in enumerate(self.state):
            named |= {f"{index}.{name}": x for name, x in zip(self.state_names, state, strict=True)}
        return named

    def state_dict(self) -> dict[str, Any]:
        """A snapshot of the settings, as plain values, and of the state, as arrays."""
        settings = {name: getattr(self, name) for name in ("lr", *self.setting_names)}
        arrays = {name: tensor.numpy() for name, tensor in self._named_tensors().items()}
        return {"kind": type(self).__name__, **settings, **arrays}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go back to a snapshot. If it does not fit, raise and change nothing."""
        refuse_mismatch(self.state_dict(), state)
        self.lr = state["lr"]
        for name in self.setting_names:
            setattr(self, name, plain(state[name]))
        for w, tensors in zip(self.parameters, self.state, strict=True):
            _follow_dtype(w, tensors)
        for name, tensor in self._named_tensors().items():
            tensor.assign(state[name])
        self._in_step = len(set(self._steps.tolist())) == 1

    def __repr__(self) -> str:
        settings = [f"{name}={getattr(self, name)}" for name in ("lr", *self.setting_names)]
        return f"{type(self).__name__}({', '.join(settings)})"


def _follow_dtype(w: Tensor, state: Sequence[Tensor]) -> None:
    """`model.astype` may have converted a parameter since its state was made."""
    if state and state[0].dtype != w.dtype:
        for tensor in state:
            tensor.convert(w.dtype)
