"""Each library's entries for a training step. A peer is imported only when a row needs it."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any

from benchmarks import with_glassgrad
from benchmarks.agreement import checked, first_losses
from benchmarks.rows import Entry, Timer
from benchmarks.tasks import Task
from benchmarks.timing import calling


def later(module: str, function: str, *arguments: Any) -> Callable[..., Any]:
    """Like `partial`, for a function whose module is not to be imported yet."""
    return lambda *more: getattr(import_module(f"benchmarks.{module}"), function)(*arguments, *more)


@cache
def _expected(task: Task) -> list[float]:
    return first_losses(with_glassgrad.training_step(task, "eager"), [task.examples(task.batch)])


def _checked(task: Task, step: Any) -> Any:
    if task.uses("Dropout"):  # each library draws its own masks
        return step
    return checked(step, [task.examples(task.batch)], _expected(task))


def _stepping(task: Task, make_step: Callable[[], Any]) -> Timer:
    return calling(_checked(task, make_step()), task.batches())


def _jax_stepping(task: Task, variant: str) -> Timer:
    from benchmarks import with_jax

    return with_jax.timer_of(_checked(task, with_jax.training_step(task, variant)), task.batches())


def our_step(task: Task, mode: str) -> Entry:
    return Entry(mode, partial(_stepping, task, partial(with_glassgrad.training_step, task, mode)))


def torch_entries(build: Callable[[], Timer], library: str = "PyTorch") -> list[Entry]:
    """PyTorch is often quicker on one thread, so it gets to try both."""
    return [
        Entry(library, later("with_torch", "on_threads", build, count), name)
        for name, count in {"1 thread": 1, "all threads": None}.items()
    ]


def torch_steps(task: Task) -> list[Entry]:
    return torch_entries(partial(_stepping, task, later("with_torch", "training_step", task)))


def jax_variants(task: Task) -> list[str]:
    rules = ["optax", "plain"] if task.optimizer == "Adam" else ["optax"]
    # One vector of all parameters helps small networks, and makes large ones many times slower.
    sizes = [math.prod(layer[1:]) for layer in task.layers if layer[0] in ("Linear", "Embedding")]
    layouts = ["", ", vector"] if len(sizes) > 1 and sum(sizes) < 100_000 else [""]
    variants = [rule + layout for rule in rules for layout in layouts]
    if task.uses("Dropout"):
        variants.insert(0, f"{variants[-1]}, rbg")
    return variants


def jax_entries(
    library: str, build: Callable[[str], Timer], variants: Sequence[str]
) -> list[Entry]:
    """Every variant on the calling thread, and the last with JAX's usual asynchronous dispatch.

    That can be a little quicker or twice as slow, from one second to the next, so both are raced.
    """
    return [
        *(
            Entry(library, later("with_jax", "synchronously", partial(build, variant)), variant)
            for variant in variants
        ),
        Entry(f"{library}, async", partial(build, variants[-1]), variants[-1]),
    ]


def jax_steps(task: Task) -> list[Entry]:
    return jax_entries("jax.jit", partial(_jax_stepping, task), jax_variants(task))
