"""One shuffled epoch of `fit`, once it is compiled."""

import time
from collections.abc import Iterator
from functools import partial

import nn
from benchmarks.entries import jax_entries, jax_variants, later
from benchmarks.rows import Entry, Race, Row, Target, Timer
from benchmarks.tasks import SMALL, TINY, Task
from benchmarks.with_glassgrad import model_for

TITLE = "Multi-layer perceptrons"


def _epochs(task: Task, rows: int, backend: str) -> Timer:
    model, (x, y) = model_for(task), task.examples(rows)

    def timer(count: int) -> float:
        ends: list[float] = []
        history = nn.fit(
            model,
            x,
            y,
            loss=nn.cross_entropy,
            epochs=count + 1,  # the first one compiles
            batch_size=task.batch,
            progress=False,
            backend=backend,
            callback=lambda epoch, history: ends.append(time.perf_counter()),
        )
        if history.backend != backend:
            raise RuntimeError(f"fit left the {backend} backend: {history.eager_reason}")
        return ends[-1] - ends[0]

    return timer


def rows() -> Iterator[Row]:
    for task in TINY, SMALL:
        for size in 1_440, 16_000:
            epoch = later("with_jax", "epoch_timer", task, size)
            scan = jax_entries("lax.scan", epoch, jax_variants(task))
            ours = Entry("numba", partial(_epochs, task, size, "numba"))
            yield Race(f"fit epoch {task.name}, {size:,} rows", ours, scan, Target(1, 2))
