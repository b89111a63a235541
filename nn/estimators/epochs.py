"""Training epoch by epoch: the rate of each, the held-out score, and when to stop."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from nn.data import Array
from nn.estimators.batches import Data
from nn.estimators.descent import Descent
from nn.estimators.objective import Objective
from nn.estimators.plan import Plan
from nn.estimators.settings import Settings
from nn.training.history import History

_LOWEST_ADAPTIVE_RATE = 1e-6


@dataclass
class Record:
    """What one call of training measured."""

    history: History = field(default_factory=History)
    curve: list[float] = field(default_factory=list)
    scores: list[float] | None = None
    iterations: int = 0
    rows_seen: int = 0


def run_epochs(
    settings: Settings,
    plan: Plan,
    descent: Descent,
    objective: Objective,
    data: Data,
    validate: Callable[[Array], tuple[float, float]],
    rows_seen: int,
) -> Record:
    """`validate` gives the loss and the score on some rows. `rows_seen` counts earlier calls'."""
    record, network = Record(scores=None if plan.held_out is None else []), objective.network
    history, best_weights = record.history, None
    if plan.held_out is not None:
        data = replace(data, rows=np.setdiff1d(data.rows, plan.held_out))
    keeps_best = plan.held_out is not None or (plan.anneals and plan.patience < plan.epochs)
    descent.prepare(objective, plan, data, settings.backend)
    for epoch in range(plan.epochs):
        rate = _rate(settings, plan, epoch, rows_seen + record.rows_seen) / descent.slowdown
        descent.set_rate(rate)
        loss, *penalty = descent.epoch(data, plan.batch_size, settings.shuffle)
        watched = loss + sum(penalty)
        history.loss.append(loss)
        history.penalty.extend(penalty)
        record.curve.append(loss if plan.anneals else watched)
        record.iterations += 1
        record.rows_seen += len(data.rows)
        if settings.verbose:
            print(f"Iteration {epoch + 1}, loss = {record.curve[-1]:.8f}")
        if plan.held_out is not None and record.scores is not None:
            watched, score = validate(plan.held_out)
            history.val_loss.append(watched)
            record.scores.append(score)
            if settings.verbose:
                print(f"Validation score: {score:f}")

        descent.waited = 0 if watched < descent.best - settings.tol else descent.waited + 1
        if watched < descent.best:
            descent.best = watched
            if keeps_best:
                best_weights, history.best_epoch = network.state_dict(), epoch + 1
        if descent.waited >= plan.patience:
            is_adaptive = (settings.solver, settings.learning_rate) == ("sgd", "adaptive")
            if not (is_adaptive and rate > _LOWEST_ADAPTIVE_RATE):
                break
            descent.slowdown, descent.waited = 5 * descent.slowdown, 0
    else:
        ends_by_design = plan.anneals and settings.n_iter_no_change is None
        if not (ends_by_design or plan.is_partial):
            warn_unconverged(f"Maximum iterations ({plan.epochs}) reached")
    if best_weights is not None:
        network.load_state_dict(best_weights)
    history.backend = descent.backend_name
    return record


def _rate(settings: Settings, plan: Plan, epoch: int, rows_seen: int) -> float:
    if plan.anneals:
        return plan.rate * (1 + math.cos(math.pi * epoch / plan.epochs)) / 2
    if (settings.solver, settings.learning_rate) == ("sgd", "invscaling"):
        return float(plan.rate / (rows_seen + 1) ** settings.power_t)
    return plan.rate


def warn_unconverged(reason: str) -> None:
    message = f"{reason} while the loss was still falling; raise the limit for a closer fit"
    warnings.warn(message, ConvergenceWarning, stacklevel=7)
