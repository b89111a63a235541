"""A first guess at a network's size, from the data alone."""

import math
from itertools import combinations
from typing import Any, Literal

import numpy as np

from nn.data import Array, checked_pair, take_rows

# Larger tables are judged by evenly spaced rows that come to about this many numbers.
_MOST_ELEMENTS = 4_000_000
_MOST_WHOLE_NUMBER_CLASSES = 20


def suggest_layers(
    x: Any, y: Any, *, task: Literal["classification", "regression"] | None = None
) -> list[int]:
    """Layer sizes to start from, for `MLP`.

    Data that a linear model fits gets no hidden layer. Other data gets one, as wide as the mean
    of the input and output widths. There is one output for two classes, one per class for more,
    and one per column of a table `y`.

    Unless `task` says otherwise, `y` holds classes if it is text, or whole numbers that either
    take at most 20 values or count up from 0 or 1 with no gap.

    >>> suggest_layers([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    [2, 2, 1]
    """
    if task not in (None, "classification", "regression"):
        raise ValueError(f'task is "classification", "regression" or None, not {task!r}')
    is_text = task != "regression" and all(isinstance(label, str) for label in np.ravel(y))
    if is_text and np.size(y):
        y, task = np.unique(y, return_inverse=True)[1], "classification"
    x, y = checked_pair(x, y)
    y = y.reshape(len(y), -1)
    sample = slice(None, None, math.ceil(x.size / _MOST_ELEMENTS))
    features = _design_matrix(take_rows(x, sample))
    outputs = y.shape[1]
    if task == "regression" or (task is None and not _holds_classes(y)):
        is_linear = _fits_a_plane(features, y[sample].astype(np.float64))
    else:
        if outputs == 1 and (classes := len(np.unique(y))) > 2:
            outputs = classes
        is_one_hot = y.shape[1] > 1 and (y.sum(1) == 1).all()
        columns = [y[sample].argmax(1)] if is_one_hot else y[sample].T
        is_linear = all(_separable(features, labels) for labels in columns)
    inputs = x[0].size
    hidden = [] if is_linear else [max(2, math.ceil((inputs + outputs) / 2))]
    return [inputs, *hidden, outputs]


def _holds_classes(y: Array) -> bool:
    values = np.unique(y).astype(np.float64)
    if (values % 1).any() or (y.shape[1] > 1 and len(values) > 2):
        return False
    counts_up = values[0] in (0, 1) and values[-1] - values[0] + 1 == len(values)
    return len(values) <= _MOST_WHOLE_NUMBER_CLASSES or (counts_up and 2 * len(values) <= len(y))


def _design_matrix(x: Array) -> Array:
    """Standardized features, and a column of ones for the bias."""
    table = x.reshape(len(x), -1).astype(np.float64)
    table -= table[0]
    table -= table.mean(0)
    spread = table.std(0)
    return np.column_stack([table / np.where(spread > 0, spread, 1), np.ones(len(table))])


def _least_squares(a: Array, b: Array) -> Array:
    """By the smaller of the two normal equations, with a touch of ridge to keep it solvable."""
    ridge = 1e-9 * np.eye(min(a.shape))
    if len(a) < a.shape[1]:
        return a.T @ np.linalg.solve(a @ a.T + ridge, b)
    return np.linalg.solve(a.T @ a + ridge, a.T @ b)


def _fits_a_plane(features: Array, y: Array) -> bool:
    centred = y - y.mean(0)
    errors = features @ _least_squares(features, centred) - centred
    return bool((errors.var(0) <= 0.01 * centred.var(0)).all())


def _separable(features: Array, labels: Array) -> bool:
    """Whether a plane separates each pair of classes."""
    return all(
        _has_separating_plane(np.concatenate([features[labels == a], -features[labels == b]]))
        for a, b in combinations(np.unique(labels), 2)
    )


def _has_separating_plane(points: Array) -> bool:
    """Look for w with every w·point > 0, by fitting w·point = 1 to those that still fall short."""
    w, shortfall = np.zeros(points.shape[1]), np.ones(len(points))
    for _ in range(100):
        short = shortfall > 0
        direction = _least_squares(points[short], shortfall[short])
        gains = points @ direction
        costs = {t: np.sum((shortfall - t * gains).clip(0) ** 2) for t in 0.5 ** np.arange(12)}
        length = min(costs, key=costs.__getitem__)
        settled = costs[length] > (1 - 1e-6) * np.sum(shortfall[short] ** 2)
        w += length * direction
        shortfall = 1 - points @ w
        if shortfall.max() < 1 - 1e-6 or settled:
            break
    return bool(shortfall.max() < 1 - 1e-6)
