"""One training step of a ReLU classifier, called from Python with NumPy arrays."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.entries import jax_steps, our_step, torch_steps
from benchmarks.rows import Entry, Race, Row, Target, Timer
from benchmarks.tasks import LARGE, MEDIUM, OPTIMIZERS, SMALL, TINY, Array, Task, mlp
from benchmarks.timing import calling

TITLE = "Multi-layer perceptrons"

SMALL_TASKS = [
    TINY,
    SMALL,
    mlp("13-40-3", 24),
    mlp("30-50-25-2", 64),
    mlp("8-24-24-24-24-5", 16),
    *(mlp("20-48-24-4", 32, optimizer=name) for name in OPTIMIZERS if name != "Adam"),
    mlp("64-64-32-10", 32, dropout=0.2),
    mlp("64-64-32-10", 32, batch_norm=True),
]


def _products_alone(task: Task) -> Timer:
    """The matrix products that a step cannot do without, in NumPy, into arrays made beforehand."""
    random = np.random.default_rng(0)
    products: list[tuple[Array, Array, Array]] = []
    for _, inputs, outputs in (layer for layer in task.layers if layer[0] == "Linear"):
        shapes = (task.batch, inputs), (outputs, inputs), (task.batch, outputs)
        x, w, g = (random.standard_normal(shape, np.float32) for shape in shapes)
        pairs = [(x, w.T), (g.T, x), (g, w)] if products else [(x, w.T), (g.T, x)]
        products += [(a, b, a @ b) for a, b in pairs]
    return calling(lambda: [np.matmul(*product) for product in products])


def _races(task: Task, compiled: Target, eager: Target, floor: list[Entry]) -> Iterator[Race]:
    job, jax, torch = f"step {task.name}", jax_steps(task), torch_steps(task)
    yield Race(job, our_step(task, "numba"), jax, compiled, floor)
    if task in (TINY, SMALL, MEDIUM, LARGE):
        yield Race(job, our_step(task, "numpy"), torch, Target(None, None))
    yield Race(job, our_step(task, "eager"), torch, eager)


def rows() -> Iterator[Row]:
    for task in SMALL_TASKS:
        yield from _races(task, Target(2.5, 5), Target(1.2, None), [])
    floor = "products alone"
    for task, target in (MEDIUM, Target(1.3, 2)), (LARGE, Target(0.94, floor)):
        products = Entry(floor, partial(_products_alone, task))
        yield from _races(task, target, Target(0.8, None), [products])
