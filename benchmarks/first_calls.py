"""The first call of a whole model's step, in a new process with an empty kernel cache."""

from collections.abc import Iterator
from functools import partial

import autograd
from benchmarks.growth import LINEAR
from benchmarks.models import KINDS, LSTM, MODELS, Model, PredatorPrey
from benchmarks.rows import Figure, Gauge, Race, Row, Target, fresh
from benchmarks.timing import calling, with_cold_cache

TITLE = "First calls"

_LOOPS = {"LSTM": partial(LSTM, 8, inputs=4, hidden=32), "Runge-Kutta": partial(PredatorPrey, 1)}


def _first_call(model: Model, spelling: str) -> float:
    """Ours includes importing the compiler. JAX's is after its import and its set-up."""
    if spelling == "jax":
        from benchmarks import with_jax

        return with_jax.timer_of(
            with_jax.model_step(model, model.jax_variants[0]), model.batches()
        )(1)
    step = model.our_step(spelling, "eager")
    return calling(lambda *batch: autograd.compile(step, backend="numba")(*batch), model.batches())(
        1
    )


def first_call(name: str, spelling: str) -> float:
    return _first_call(MODELS[name], spelling)


def first_call_of_loop(kind: str, length: int) -> float:
    return _first_call(_LOOPS[kind](length), "by hand")


def _growth(kind: str, length: int) -> list[Figure]:
    short, long = (with_cold_cache(first_call_of_loop, kind, n) for n in (length, 10 * length))
    growth = Figure("growth", long / short, "x", LINEAR)
    return [Figure("time", short, "s"), Figure("then", long, "s"), growth]


def rows() -> Iterator[Row]:
    for model, *_ in KINDS:
        timed = partial(with_cold_cache, first_call, model.name)
        jax = [fresh("jax.jit", partial(timed, "jax"))]
        target = Target(0.25, 1) if model.has_long_loop else Target(1, 3)
        for spelling in model.spellings:
            ours = fresh(spelling, partial(timed, spelling))
            yield Race(f"first call {model.name}", ours, jax, target, fresh_rounds=1)
    for kind, length in ("LSTM", 30), ("Runge-Kutta", 60):
        name = f"first call of a loop: {kind}, {length} then {10 * length} steps"
        yield Gauge(name, partial(_growth, kind, length))
