"""Turning the settings, with their "auto"s, into the numbers for one call of training."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.model_selection import train_test_split

from nn.data import Array
from nn.estimators.batches import Data
from nn.estimators.objective import Penalty
from nn.estimators.settings import Settings, unless_auto

_SMALL_TABLE_ROWS, _LARGE_TABLE_ROWS = 1000, 10_000
# scikit-learn's defaults serve where the data gives no better guide.
_USUAL_RATE, _USUAL_ALPHA, _USUAL_PATIENCE = 1e-3, 1e-4, 10


@dataclass(frozen=True)
class Plan:
    epochs: int
    batch_size: int
    rate: float
    anneals: bool  # whether the rate falls along a cosine
    patience: float  # infinite where only `epochs` ends training
    held_out: Array | None
    penalty: Penalty
    is_partial: bool


def plan_for(
    settings: Settings,
    data: Data,
    seed: int,
    *,
    auto_strength: Callable[[Data], float],
    sgd_rate: float,
    is_partial: bool,
    is_first: bool,
) -> Plan:
    """`auto_strength` gives the L2 strength against the loss summed over the whole table."""
    rows, outputs, solver = len(data.rows), data.y[0].size, settings.solver
    is_sparse = sparse.issparse(data.x)
    size = unless_auto(settings.batch_size, 64 if rows <= _SMALL_TABLE_ROWS else 200)
    size = rows if solver == "lbfgs" else min(rows, int(size))
    anneals = solver == "adam" and settings.learning_rate == "auto" and not is_partial

    if solver == "sgd":
        # Our losses are means over the outputs, where scikit-learn's gradients are sums.
        rate = outputs * unless_auto(settings.learning_rate_init, sgd_rate)
    else:
        # A high rate is safe if it falls, and if there are no good weights yet to throw away.
        is_bold = anneals and is_first and not is_sparse
        high = 0.02 / math.sqrt(math.ceil(rows / size)) if is_bold else 0
        rate = unless_auto(settings.learning_rate_init, max(high, _USUAL_RATE))

    if is_partial and unless_auto(settings.early_stopping, False):
        raise ValueError("partial_fit does not support early_stopping=True; use fit, or drop it")
    holds_out = unless_auto(settings.early_stopping, rows > _LARGE_TABLE_ROWS and not is_partial)
    held_out = None
    if holds_out and solver != "lbfgs":
        held_out = _held_out(data.y, settings.validation_fraction, seed)

    patience = settings.n_iter_no_change
    if patience is None:
        runs_to_end = anneals and held_out is None and not is_sparse
        patience = math.inf if runs_to_end else _USUAL_PATIENCE

    # A stream has no size to go by, SGD seldom gets far enough to need a strong penalty, and under
    # one a rare word's weight would fade between its appearances.
    is_weak = is_partial or solver == "sgd" or is_sparse
    alpha, steady = unless_auto(settings.alpha, _USUAL_ALPHA if is_weak else None), 0.0
    if alpha is None and rows <= _LARGE_TABLE_ROWS:  # above that, it would be too weak to matter
        # Weights that are shares of 1 do not make the table any smaller.
        counted = rows if data.weights is None else np.count_nonzero(data.weights)
        steady = auto_strength(data) / (2 * max(data.total_weight, counted) * outputs)
    l1, l2 = float(settings.l1_alpha) / outputs, float(alpha or 0) / (2 * outputs)
    if anneals or solver == "lbfgs":  # every batch counts as one of the usual weight
        usual = data.total_weight * size / rows
        penalty = Penalty(l1 / usual, steady + l2 / usual)
    else:
        penalty = Penalty(0.0, steady, l1, l2)
    epochs = 1 if is_partial else int(settings.max_iter)
    return Plan(epochs, size, float(rate), anneals, patience, held_out, penalty, is_partial)


def _held_out(y: Array, share: float, seed: int) -> Array:
    """The rows for early stopping, with the classes in proportion where that is possible."""
    if share == 0:
        raise ValueError("early stopping needs a validation_fraction above 0")
    rows, classes = np.arange(len(y)), None
    if y.dtype.kind == "i" and y[0].size == 1:  # class indices
        labels = y.ravel()
        # A class too rare to appear on both sides is only trained on.
        common = rows[np.bincount(labels)[labels] * min(share, 1 - share) >= 1]
        if len(common) > 2 / share:
            rows, classes = common, labels[common]
    return np.sort(train_test_split(rows, test_size=share, stratify=classes, random_state=seed)[1])
