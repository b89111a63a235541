"""Finds runs of steps that threads can share without waiting for each other.

A thread that computes some rows of one layer can go straight on to the same rows of the next. So a
step joins the phase of the steps that it depends on, if they all cut their common blocks alike.
Rows then pass through a softmax, or a whole network, while they are in one core's cache.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from autograd.compiler.native.kernels.driver import MOST_PARTS
from autograd.compiler.native.planning.steps import Step
from autograd.compiler.native.planning.views import Block

_CYCLES_PER_THREAD = 30_000  # in a program; with fewer, another thread costs more than it saves
_CYCLES_TO_SHARE = 4_000  # likewise, in a phase
_CYCLES_PER_CALL = 50
_BYTES_PER_PART = 2**18  # of the largest array that is written
WHOLE = "whole"  # the cut of a step that is not shared, and so is always in the same part


class Phase(NamedTuple):
    steps: list[Step]
    parts: int


def cuts(step: Step, parts: int) -> Iterator[tuple[Block, Any]]:
    """Each view's block, and a value that is equal for equal cuts. None if parts may mix."""
    units = step.call.units
    if units == 1 or parts == 1:
        return ((view.block, WHOLE) for view in step.views)
    rounding = units if units % parts else 0
    pairs = zip(step.views, step.call.periods, strict=True)
    return ((view.block, (period, rounding) if period else None) for view, period in pairs)


def total_cycles(steps: list[Step]) -> float:
    return sum(step.call.cycles + _CYCLES_PER_CALL for step in steps)


def useful_threads(steps: list[Step], allowed: int) -> int:
    calls = [step.call for step in steps]
    shared = sum(x.cycles for x in calls if x.units > 1 and x.cycles > _CYCLES_PER_CALL * 10)
    is_worth_it = shared > total_cycles(steps) / 3
    return max(1, min(allowed, int(shared / _CYCLES_PER_THREAD))) if is_worth_it else 1


def _parts(steps: list[Step], threads: int) -> int:
    """Smaller parts stay in the cache, but each reads all that is not cut, such as weights."""
    cut, whole, parts = [0], 0, threads
    for step in steps:
        if step.call.units > 1:
            for view, period in zip(step.views, step.call.periods, strict=True):
                size = min(view.block.size, math.prod(view.shape) * view.dtype.itemsize)
                cut.append(size if period else 0)
                whole += 0 if period else size
    largest, most = max(cut), min(MOST_PARTS, sum(cut) / (2 * whole + 1))
    while largest > parts * _BYTES_PER_PART and 2 * parts <= most:
        parts *= 2
    return parts


def in_phases(steps: list[Step], threads: int) -> list[Phase]:
    """A step that Python must do is a phase by itself, with no parts."""
    parts = _parts(steps, threads) if threads > 1 else 1
    phases: list[Phase] = []
    run: list[Step] = []
    for step in [*steps, None]:
        if step is not None and step.call.kernel is not None:
            run.append(step)
            continue
        if run:
            phases += _shared(run, parts) if parts > 1 else [Phase(run, 1)]
        phases += [] if step is None else [Phase([step], 0)]
        run = []
    is_shared = any(phase.parts > 1 for phase in phases)
    return phases if is_shared or threads == 1 else in_phases(steps, 1)


def _shared(steps: list[Step], parts: int) -> list[Phase]:
    """Put each step in the earliest phase that it can be in."""
    numbered: dict[int, list[Step]] = defaultdict(list)
    # For each block, the last phase that writes it and the last that uses it, with their cuts.
    wrote: dict[Block, tuple[int, Any]] = {}
    used: dict[Block, tuple[int, Any]] = {}
    last_risk = -1
    for step in steps:
        touched = list(cuts(step, parts))
        first_written, number = len(touched) - step.written, 0
        for at, (block, cut) in enumerate(touched):
            if before := (wrote if at < first_written else used).get(block):
                number = max(number, before[0] + (cut is None or cut != before[1]))
            if at >= first_written and block.is_input:
                number = max(number, last_risk + 1)
        for at, (block, cut) in enumerate(touched):
            for history in (used,) if at < first_written else (used, wrote):
                latest, its_cut = history.get(block, (-1, None))
                if number >= latest:
                    history[block] = number, cut if number > latest or cut == its_cut else None
        if step.may_fail:
            last_risk = max(last_risk, number)
        numbered[number].append(step)
    phases = []
    for _, members in sorted(numbered.items()):
        shared = sum(step.call.cycles for step in members if step.call.units > 1)
        phases.append(Phase(members, parts if shared >= _CYCLES_TO_SHARE else 1))
    return phases
