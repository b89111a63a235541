"""A check on the benchmarks themselves: every library's steps must give the same losses."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks import features, steps, with_glassgrad
from benchmarks.entries import jax_variants, later
from benchmarks.rows import Figure, Gauge, Row
from benchmarks.tasks import Task


def _difference(task: Task) -> float:
    """The largest relative difference from our losses, over the first steps on one batch."""
    makers: list[Callable[[], Any]] = [
        partial(with_glassgrad.training_step, task, "eager"),
        later("with_torch", "training_step", task),
        later("with_jax", "training_step", task, jax_variants(task)[-1]),
    ]
    x, y = task.examples(task.batch)
    ours, *peers = ([step(x, y).item() for _ in range(5)] for step in (make() for make in makers))
    return float(np.abs(np.divide(peers, ours) - 1).max())


def _same_losses() -> list[Figure]:
    tasks = [*steps.SMALL_TASKS, *features.jobs().values()]
    # One task of each kind is enough. Each library draws its own dropout masks.
    kinds = {
        (frozenset(layer[0] for layer in task.layers), task.loss, task.optimizer, task.dtype): task
        for task in reversed(tasks)
        if not task.uses("Dropout")
    }
    worst, name = max((_difference(task), task.name) for task in kinds.values())
    return [Figure(f"largest relative difference ({name})", worst, "", 1e-4)]


def rows() -> Iterator[Row]:
    yield Gauge("same losses as PyTorch and JAX", _same_losses, False)
