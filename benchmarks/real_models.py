"""A training step of each whole model, from our layers and by hand, against every peer."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from benchmarks.agreement import checked, first_losses
from benchmarks.entries import jax_entries, later, torch_entries
from benchmarks.models import MODELS, Model
from benchmarks.rows import Entry, Race, Row, Target, Timer
from benchmarks.timing import calling

TITLE = "Whole models"


@cache
def _expected(model: Model) -> list[float]:
    return first_losses(model.our_step(model.spellings[0], "eager"), model.batches())


def _timer(model: Model, make_step: Callable[[], Any]) -> Timer:
    return calling(checked(make_step(), model.batches(), _expected(model)), model.batches())


def _jax_timer(model: Model, variant: str) -> Timer:
    from benchmarks import with_jax

    step = checked(with_jax.model_step(model, variant), model.batches(), _expected(model))
    return with_jax.timer_of(step, model.batches())


def rows() -> Iterator[Row]:
    for name, model in MODELS.items():
        eager, compiled = (
            partial(_timer, model, later("with_torch", "model_step", model, compiled))
            for compiled in (False, True)
        )
        peers = [
            *jax_entries("jax.jit", partial(_jax_timer, model), model.jax_variants),
            *torch_entries(eager),
            Entry("torch.compile", later("with_torch", "on_threads", compiled, None)),
        ]
        for spelling in model.spellings:
            ours = Entry(spelling, partial(_timer, model, partial(model.our_step, spelling)))
            yield Race(f"step {name}", ours, peers, Target(2, 4))
