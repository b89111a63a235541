"""What only a new process shows: import time, the first call, and memory over a long run."""

import statistics
from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.growth import resident_memory
from benchmarks.rows import Figure, Gauge, Row
from benchmarks.tasks import SMALL, TINY
from benchmarks.timing import calling, in_new_process, run_python
from benchmarks.with_glassgrad import training_step

TITLE = "Start-up and memory"

_TASKS = {task.name: task for task in (TINY, SMALL)}
_IMPORT = "from time import perf_counter as now; start = now(); import {}; print(now() - start)"


def _imports() -> list[Figure]:
    with TemporaryDirectory() as folder:
        # An installed package has its bytecode, whatever this shell's settings.
        cached = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        rounds = [
            [
                run_python(_IMPORT.format(names), cached)
                for names in ("autograd, nn, optim", "numpy")
            ]
            for _ in range(8)
        ]
    ours, numpy = map(statistics.median, zip(*rounds[1:], strict=True))
    ratio = Figure("ratio", ours / numpy, "x", 1.5)
    return [Figure("ours", ours, "s"), Figure("numpy", numpy, "s"), ratio]


def first_call(name: str) -> float:
    """Includes importing the compiler."""
    task = _TASKS[name]
    return calling(lambda *batch: training_step(task, "numba")(*batch), task.batches())(1)


def _first_calls(name: str) -> list[Figure]:
    with TemporaryDirectory() as cache:
        cold, warm = (in_new_process(first_call, name, GLASSGRAD_CACHE=cache) for _ in range(2))
    return [Figure("cold cache", cold, "s", 4), Figure("warm cache", warm, "s", 1)]


def memory_gained(backend: str, steps: int) -> int:
    run = calling(training_step(TINY, backend), TINY.batches())
    run(2_000)
    before = resident_memory()
    run(steps)
    return resident_memory() - before


def _flat_memory(backend: str, steps: int) -> list[Figure]:
    gained = in_new_process(memory_gained, backend, steps)
    return [Figure("resident memory gained", gained, "B", 5 * steps)]  # under a pointer a step


def rows() -> Iterator[Row]:
    yield Gauge("import autograd, nn, optim", _imports)
    for name in _TASKS:
        yield Gauge(f"first call {name} [numba]", partial(_first_calls, name))
    for mode, steps in ("numba", 100_000), ("numpy", 50_000):
        yield Gauge(f"memory over {steps:,} steps [{mode}]", partial(_flat_memory, mode, steps))
