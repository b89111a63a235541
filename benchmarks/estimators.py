"""`MLPClassifier` against scikit-learn's, with the same settings and the same number of epochs."""

import time
import warnings
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.growth import peak_resident_memory
from benchmarks.rows import Entry, Figure, Gauge, Race, Row, Target, Timer, fresh
from benchmarks.timing import calling, with_cold_cache

TITLE = "Estimators"

LIBRARIES = {"glassgrad": "nn.estimators", "scikit-learn": "sklearn.neural_network"}
# The data, and the test accuracy that both libraries must reach for a time to count.
_DATA = {
    "digits": (datasets.digits, 0.9),
    "Fashion-MNIST": (datasets.fashion, 0.85),
    "sparse 5,000 × 262,144": (datasets.hashed_text, 0.9),
}
# Data, hidden layers, batch size, epochs.
_DIGITS = [
    ("digits", (100,), 200, 200),
    ("digits", (64, 32), 32, 50),
    ("digits", (256, 128), 64, 50),
    ("digits", (128, 128, 128), 200, 100),
]
_FASHION = [("Fashion-MNIST", (256, 128, 100), 128, epochs) for epochs in (5, 20)]
_SPARSE = ("sparse 5,000 × 262,144", (100,), 200, 1)


def _classifier(library: str, epochs: int, **settings: Any) -> Any:
    make = import_module(LIBRARIES[library]).MLPClassifier
    fixed = {"max_iter": epochs, "n_iter_no_change": epochs, "early_stopping": False}
    return make(random_state=0, **fixed, **settings)


def _fit(estimator: Any, x: Any, y: Any) -> None:
    with warnings.catch_warnings(action="ignore"):  # that it has not converged
        estimator.fit(x, y)
    if estimator.n_iter_ != estimator.max_iter:
        raise RuntimeError(f"it ran {estimator.n_iter_} iterations of {estimator.max_iter}")


def _require_accuracy(estimator: Any, x: Any, y: Any, least: float) -> None:
    if (accuracy := estimator.score(x, y)) < least:
        raise RuntimeError(f"its accuracy is only {accuracy:.3f}")


def cold_fit(
    library: str, data: str, hidden: tuple[int, ...], batch: int, epochs: int
) -> tuple[float, float]:
    """Seconds, and the process's peak bytes."""
    load, least = _DATA[data]
    x, y = load()
    estimator = _classifier(library, epochs, hidden_layer_sizes=hidden, batch_size=batch)
    start = time.perf_counter()
    _fit(estimator, x, y)
    seconds = time.perf_counter() - start
    peak = peak_resident_memory()
    _require_accuracy(estimator, *load(test=True), least)
    return seconds, peak


_measure = partial(with_cold_cache, cold_fit)
_measure_once = cache(_measure)  # a long fit serves both its row of time and its row of memory


def _cold_name(data: str, hidden: tuple[int, ...], batch: int, epochs: int) -> str:
    return f"cold fit {data}, hidden {hidden}, batch {batch}, {epochs} epoch" + "s" * (epochs > 1)


def _cold_race(case: tuple[Any, ...], target: Target, rounds: int) -> Race:
    def seconds(library: str) -> Any:
        return (_measure if rounds > 1 else _measure_once)(library, *case)[0]

    ours, peer = (fresh(library, partial(seconds, library)) for library in LIBRARIES)
    return Race(_cold_name(*case), ours, [peer], target, fresh_rounds=rounds)


def _fashion_memory() -> list[Figure]:
    beyond = _measure_once("glassgrad", *_FASHION[-1])[1] - 60_000 * (784 * 4 + 8)
    return [Figure("beyond the data", beyond, "B", 400e6)]


def _sparse_memory() -> list[Figure]:
    ours, theirs = (_measure_once(library, *_SPARSE)[1] for library in LIBRARIES)
    return [Figure("scikit-learn", theirs, "B"), Figure("ours", ours, "B", theirs)]


def _scaled_digits() -> tuple[Any, Any]:
    """Standardized and in float32, which is how scikit-learn learns best and quickest."""
    x, y = datasets.digits()
    return ((x - x.mean(0)) / np.maximum(x.std(0), 1e-9)).astype(np.float32), y


def _warm_fits(solver: str, epochs: int, library: str) -> Timer:
    x, y = _scaled_digits()

    def fitted() -> Any:
        _fit(estimator := _classifier(library, epochs, solver=solver, tol=0), x, y)
        return estimator

    _require_accuracy(fitted(), x, y, 0.8)
    return calling(fitted)


def _partial_fits(rows: int, library: str) -> Timer:
    (x, y), estimator = _scaled_digits(), _classifier(library, 200)
    chunks = [(x[at : at + rows], y[at : at + rows]) for at in range(0, len(x) - rows + 1, rows)]
    timer = calling(partial(estimator.partial_fit, classes=np.arange(10)), chunks)
    timer(10 * len(chunks))
    _require_accuracy(estimator, x, y, 0.8)
    return timer


def rows() -> Iterator[Row]:
    for case in _DIGITS:
        yield _cold_race(case, Target(2, 5), 2)
    for case in _FASHION:
        yield _cold_race(case, Target(2, 5), 1)
    yield Gauge(f"peak memory of the {_cold_name(*_FASHION[-1])}", _fashion_memory)
    yield _cold_race(_SPARSE, Target(1, 2), 1)
    yield Gauge(f"peak memory of the {_cold_name(*_SPARSE)}", _sparse_memory)
    jobs = {
        f"fit digits, solver {solver}, {epochs} iterations": partial(_warm_fits, solver, epochs)
        for solver, epochs in [("adam", 50), ("sgd", 50), ("lbfgs", 15)]
    } | {f"partial_fit digits, {n} rows a call": partial(_partial_fits, n) for n in (32, 200)}
    for job, build in jobs.items():
        ours, peer = (Entry(library, partial(build, library)) for library in LIBRARIES)
        yield Race(job, ours, [peer], Target(1, 2))
