"""Points in the plane, with a class or a number for each.

The playground's code panel prints these functions, so each needs nothing but NumPy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

from nn.data import Array, checked_array, checked_pair

Pair: TypeAlias = tuple[Array, Array]

MOST_ROWS, MOST_CLASSES = 100_000, 8


def circle(count: int, rng: Generator) -> Pair:
    inside = np.arange(count) % 2
    radius = np.where(inside, rng.uniform(0, 1.25, count), rng.uniform(1.75, 2.5, count))
    angle = rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), inside


def xor(count: int, rng: Generator) -> Pair:
    points = rng.uniform(0.15, 2.5, (count, 2)) * rng.choice([-1, 1], (count, 2))
    return points, (points.prod(axis=1) > 0).astype(int)


def blobs(count: int, rng: Generator) -> Pair:
    labels = np.arange(count) % 2
    return rng.normal(2 * labels[:, None] - 1, 0.45, (count, 2)), labels


def moons(count: int, rng: Generator) -> Pair:
    upper = np.arange(count) % 2
    angle = rng.uniform(0, np.pi, count)
    arc = np.column_stack([np.cos(angle) - 0.5, np.sin(angle) - 0.25])
    return rng.normal(1.65 * arc * (2 * upper[:, None] - 1), 0.08), upper


def spiral(count: int, rng: Generator) -> Pair:
    arm = np.arange(count) % 2
    radius = np.linspace(0.1, 2.5, count)
    angle = 4.4 * radius + np.pi * arm
    points = np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])
    return rng.normal(points, 0.02), arm


def plane(count: int, rng: Generator) -> Pair:
    points = rng.uniform(-2.8, 2.8, (count, 2))
    return points, points.sum(axis=1) / 5


def bumps(count: int, rng: Generator) -> Pair:
    points = rng.uniform(-2.8, 2.8, (count, 2))
    return points, np.cos(1.5 * points[:, 0]) * np.sin(points[:, 1])


def split(points: Array, targets: Array, share: float, rng: Generator) -> list[Array]:
    count = min(max(round(share * len(points)), 2), len(points) - 1)
    train, test = np.split(rng.permutation(len(points)), [count])
    return [points[train], targets[train], points[test], targets[test]]


DATA_SETS: dict[str, Callable[[int, Generator], Pair]] = {
    make.__name__: make for make in (circle, xor, blobs, moons, spiral, plane, bumps)
}


@dataclass(frozen=True)
class Table:
    """`targets` index `classes`. With no classes they are numbers, and the task is regression."""

    points: Array
    targets: Array
    classes: tuple[Any, ...]
    columns: tuple[str, ...] = ("x₁", "x₂")
    is_own: bool = False

    def box(self) -> Array:
        """The corners of the area to draw: a row of lows and a row of highs."""
        if not self.is_own:
            reach = max(3, 1.04 * float(abs(self.points).max()))
            return np.array([[-reach, -reach], [reach, reach]])
        low, high = self.points.min(0), self.points.max(0)
        margin = np.where(high > low, 0.08 * (high - low), 1 + abs(low) / 100)
        return np.array([low - margin, high + margin])


def made_table(name: str, count: int, noise: float, rng: Generator) -> Table:
    points, targets = DATA_SETS[name](count, rng)
    classes = () if targets.dtype.kind == "f" else (0, 1)
    return Table(rng.normal(points, 2 * noise), targets, classes)


def own_table(data: Any) -> Table:
    """A copy of the user's `(x, y)`. A few different whole numbers or words in `y` are classes."""
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise TypeError(
            f"data is the name of a data set, or the pair (x, y), not a {type(data).__name__}; "
            "write nn.playground((x, y))"
        )
    x, y = data
    points = checked_array(x)
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(
            f"the playground draws a plane, so x needs shape (rows, 2), not {points.shape}; "
            "choose two columns"
        )
    if not 4 <= len(points) <= MOST_ROWS:
        raise ValueError(f"the playground takes 4 to {MOST_ROWS:,} rows, not {len(points):,}")
    targets, classes = _targets(y)
    checked_pair(points, targets)
    columns = tuple(map(str, getattr(x, "columns", Table.columns)))
    return Table(np.array(points, float), targets, classes, columns, is_own=True)


def _targets(y: Any) -> tuple[Array, tuple[Any, ...]]:
    values = np.asarray(y)
    if values.ndim == 0 or values.size != len(values):
        raise ValueError(
            f"y needs one label or number for each row, not shape {values.shape}; for one-hot "
            "rows, pass y.argmax(1)"
        )
    values = values.ravel()
    is_word = [isinstance(value, str) for value in values]
    if not any(is_word):
        numbers = checked_array(values, "y").astype(float)
        if (numbers % 1).any() or len(np.unique(numbers)) > MOST_CLASSES:
            return numbers, ()
    elif not all(is_word):
        row = is_word.index(False)
        raise ValueError(f"y holds {values[row]!r} in row {row}, among words; drop such rows")
    classes, labels = np.unique(values, return_inverse=True)
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise ValueError(f"y must hold 2 to {MOST_CLASSES} classes, not {len(classes):,}")
    return labels, tuple(classes.tolist())
