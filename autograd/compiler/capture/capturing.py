"""Traces a function twice, and refuses it unless a program can do all that it does."""

import pickle
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.building import Builder
from autograd.compiler.capture.arguments import NUMBER, objects_in
from autograd.compiler.capture.dependencies import Dependencies
from autograd.compiler.capture.guards import Expected, Guard
from autograd.compiler.capture.runs import Run, assemble, trace_call
from autograd.compiler.program import Program
from autograd.errors import CompileError


@dataclass
class Capture:
    run: Run
    program: Program
    guard: Guard
    identities: set[int]  # of the tensors that the function can find by itself


def capture(function: Callable[..., Any], form: Any, leaves: list[Any], fixed: set[int]) -> Capture:
    """Trace a call. The leaves at the positions `fixed` are handed over as they are.

    The others become inputs of the program. Any that cannot are added to `fixed`.
    """
    roots = [function, *objects_in(form)]
    before = Dependencies(roots)
    fixed.update(at for at, leaf in enumerate(leaves) if id(leaf) in before.identities)
    numbers = {at for at, leaf in enumerate(leaves) if isinstance(leaf, NUMBER)}
    if before.read & {"isinstance", "type"}:  # a tensor standing in for a float would be found out
        fixed |= numbers
    while True:
        try:
            return _capture(partial(trace_call, function, form, leaves, fixed), roots, before.guard)
        except Exception:
            before.guard.restore()
            if numbers <= fixed:
                raise
            fixed |= numbers  # the function may need them as real Python numbers


def _capture(trace: Callable[[Builder], Run], roots: list[Any], before: Guard) -> Capture:
    name = getattr(roots[0], "__name__", type(roots[0]).__name__)
    builder = Builder()
    first = trace(builder)
    switches = {x.place for x in before.failing().values() if x and isinstance(x.value, bool)}
    found = Dependencies(roots)
    dice = _state_of_generators(found)
    last = trace(builder)
    if dice != _state_of_generators(found):
        raise CompileError(
            f"{name} draws from np.random or random, and a compiled function would repeat that "
            "draw forever. Draw from autograd.random, or pass the numbers in as an argument"
        )
    if first.effects() != last.effects() and _only_filled_a_cache(first, last):
        first, last, switches = last, trace(builder), set()
    changed = found.guard.failing()
    cause = _hidden_state(found, changed)
    if cause or first.effects() != last.effects():
        raise CompileError(
            f"{name} cannot be replayed: {cause or 'two runs of it differed'}. Keep state, such as "
            "a counter, in a tensor made beforehand and change it with .assign(), or pass it in as "
            "an argument. If the first call sets something up, make that call without compile"
        )
    if unsupported := [*objects_in(last.form)]:
        raise CompileError(
            f"{name} returns a {type(unsupported[0]).__name__}; a compiled function returns "
            "tensors and plain values, alone or in tuples, lists, dicts and dataclasses"
        )
    found.guard.finish(changed, switches - {x.place for x in changed.values() if x})
    program = assemble(last, builder)
    builder.forget()  # a tensor that outlives its trace keeps the builder alive
    last.numbers.clear()
    return Capture(last, program, found.guard, found.identities)


def _state_of_generators(found: Dependencies) -> bytes:
    return pickle.dumps([np.random.get_state(), random.getstate(), found.generators])


def _only_filled_a_cache(first: Run, second: Run) -> bool:
    """Whether the first run left only constants behind, and gave the same numbers."""
    return (
        not first.trace.left_state_behind
        and len(first.numbers) == len(second.numbers)
        and all(map(partial(np.array_equal, equal_nan=True), first.numbers, second.numbers))
    )


def _hidden_state(found: Dependencies, changed: dict[str, Expected | None]) -> str | None:
    """Describe a Python value that the function both changes and reads, if there is one."""
    if found.has_iterator and "next" in found.read:
        return "it advances an iterator"
    for expected in changed.values():
        if expected is None:
            return "it changes and reads a list, a dict or an array"
        if isinstance(expected.value, int | float | np.number) and expected.label in found.read:
            return f"it changes and reads `{expected.label}`"
    return None
