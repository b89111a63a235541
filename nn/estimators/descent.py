"""The solvers "adam" and "sgd": steps on mini-batches, with their state kept between calls."""

import contextvars
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

import autograd
import optim
from autograd import Tensor
from nn.estimators.batches import Chunk, Cutter, Data
from nn.estimators.objective import Diverged, Objective
from nn.estimators.plan import Plan
from nn.estimators.settings import Settings
from nn.layers.containers import Sequential
from nn.training.stepping import backend_for


class Descent:
    """An optimizer, its random stream and its compiled step. `partial_fit` keeps one."""

    def __init__(self, settings: Settings, network: Sequential, seed: int) -> None:
        self.network, self.recipe = network, recipe_of(settings)
        kind, options = self.recipe
        self.optimizer: optim.Optimizer = kind(network.parameters(), **options)
        self.cutter = Cutter(pads=False, least_rows=2 if settings.batch_norm else 1)
        self.drops = bool(np.any(settings.dropout))
        self.backend: str | None = "eager"
        self.steps_planned = 0
        self.restart()
        self._objective: Objective | None = None
        self._compiled: dict[Any, autograd.Compiled] = {}
        self._context = _private_stream(seed)

    def restart(self) -> None:
        """Forget the optimizer's memory and the stopping rule's, as `fit` does."""
        if self.steps_planned:
            state = self.optimizer.state_dict()
            arrays = {k: np.zeros_like(x) for k, x in state.items() if isinstance(x, np.ndarray)}
            self.optimizer.load_state_dict(state | arrays)
        self.best, self.waited, self.slowdown = math.inf, 0, 1.0

    def prepare(self, objective: Objective, plan: Plan, data: Data, backend: str | None) -> None:
        """Get ready for a call of training. The step is compiled anew only if it has changed."""
        self.steps_planned += plan.epochs * math.ceil(len(data.rows) / plan.batch_size)
        pads = plan.is_partial or sparse.issparse(data.x)  # the shape would vary without end
        if len(data.rows) % plan.batch_size and len(data.rows) > plan.batch_size:
            pads = pads or not self.drops  # it saves a second program, but would draw other masks
        pads = pads and self.cutter.least_rows == 1  # it would enter a batch's statistics
        if pads != self.cutter.pads:
            self.cutter = Cutter(pads, self.cutter.least_rows)
        size = sum(w.size for w in self.optimizer.parameters)
        backend = backend or backend_for(self.steps_planned, size)
        if (objective, backend) != (self._objective, self.backend):
            self._objective, self.backend, self._compiled = objective, backend, {}

    @property
    def backend_name(self) -> str:
        return next((step.backend for step in self._compiled.values()), "eager")

    def set_rate(self, rate: float) -> None:
        before = self.optimizer.lr
        if rate == before:
            return
        if isinstance(self.optimizer, optim.SGD) and rate:
            # scikit-learn's velocity is made of past steps, which a new rate leaves as they were.
            for (velocity,) in self.optimizer.state:
                velocity.assign(velocity * (before / rate))
        self.optimizer.lr = rate

    def epoch(self, data: Data, size: int, shuffle: bool) -> list[float]:
        """One pass over the data. Return the mean loss, and the mean penalty if there is one."""
        return self._context.run(self._epoch, data, size, shuffle)

    def _epoch(self, data: Data, size: int, shuffle: bool) -> list[float]:
        order, totals = data.rows, np.zeros(())
        if shuffle and len(order) > size:
            order = order[autograd.random.permutation(len(order))]
        with np.errstate(all="ignore"):  # an overflow that matters is reported
            for chunk, counts in self.cutter.chunks(data, order, size):
                totals = totals + self._scan(chunk) @ counts
                if not np.isfinite(totals).all():
                    raise Diverged
        return [float(total) / len(order) for total in totals]

    def _scan(self, chunk: Chunk) -> Any:
        """Take a step on each batch. Return the terms of the objective, with a column per batch."""
        assert self._objective is not None
        key = (*chunk, self.cutter.rows, self.cutter.columns)
        if self.backend == "eager":
            step = _step_for(self._objective, self.optimizer, tuple(chunk))
            batches = zip(*chunk.values(), strict=True)
            return np.array([[x.item() for x in step(*map(Tensor, b))] for b in batches]).T
        if key not in self._compiled:  # a padded shape never comes back, so keep just the newest
            step = _step_for(self._objective, self.optimizer, tuple(chunk))
            self._compiled = {key: autograd.compile(step, backend=self.backend)}
        return np.array([x.data for x in self._compiled[key].scan(*chunk.values())], np.float64)

    def __getstate__(self) -> dict[str, Any]:
        position = self._context.run(autograd.random.get_state)
        return vars(self) | {"_objective": None, "_compiled": {}, "_context": position}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _context=_private_stream(0))
        self._context.run(autograd.random.set_state, state["_context"])

    def draw_from(self, position: int) -> None:
        """Have the random stream go on from a state that `autograd.random.get_state` gave."""
        self._context.run(autograd.random.set_state, position)


def recipe_of(settings: Settings) -> tuple[Any, dict[str, Any]]:
    """The class of optimizer, and its settings."""
    if settings.solver == "adam":
        return optim.Adam, {"betas": (settings.beta_1, settings.beta_2), "eps": settings.epsilon}
    nesterov = bool(settings.nesterovs_momentum and settings.momentum)
    return optim.SGD, {"momentum": settings.momentum, "nesterov": nesterov}


def _step_for(
    objective: Objective, optimizer: optim.Optimizer, names: tuple[str, ...]
) -> Callable[..., tuple[Tensor, ...]]:
    def step(*batch: Tensor) -> tuple[Tensor, ...]:
        terms = objective.terms(**dict(zip(names, batch, strict=True)))
        sum(terms[1:], terms[0]).backward()
        optimizer.step()
        optimizer.zero_grad()
        return terms

    objective.network.zero_grad()
    return step


def _private_stream(seed: int) -> contextvars.Context:
    """A context that stays inside `seeded`, since entering it again would compile the step again.

    It inherits nothing from the caller, whose `no_grad` therefore cannot stop training.
    """

    def inside() -> contextvars.Context:
        with autograd.random.seeded(seed):
            return contextvars.copy_context()

    return contextvars.Context().run(inside)
