"""Writes new values over the inputs that they replace.

Nothing is overwritten until nothing can fail and Python has no more to do. So an error or a Ctrl-C
leaves a whole step or none.
"""

from collections import defaultdict
from typing import Any

from autograd.compiler.native.kernels.elements import Line, is_native
from autograd.compiler.native.kernels.ir import BYTE
from autograd.compiler.native.kernels.scalars import Formula
from autograd.compiler.native.planning.copying import copy
from autograd.compiler.native.planning.steps import Call, Draft, Operation, Step
from autograd.compiler.native.planning.views import Block, View, new_view
from autograd.compiler.program import Program


def add_updates(draft: Draft, program: Program) -> list[View]:
    """Returns the views of the program's results."""
    draft.var = None
    results = [_apart_from_inputs(draft, draft.views[var]) for var in program.results]
    updates = {
        draft.views[old]: _apart_from_inputs(draft, draft.views[new])
        for old, new in program.updates.items()
        if old.size
    }
    for view in results:
        view.block.is_kept = True
    read = _move_into_place(draft, updates)
    numbers: dict[Any, dict[View, View]] = defaultdict(dict)
    for old, new in updates.items():
        if old.shape or not is_native(old.dtype):
            copy(draft, _movable(new), _movable(old))
        else:
            numbers[old.dtype, old.dtype.kind == "f" and old.block in read][old] = new
    for (dtype, may_decay), pairs in numbers.items():
        formula = Formula(
            (Line("load", dtype), Line("flush" if may_decay else "copy", dtype, (0,)))
        )
        call = Call(formula, length=len(pairs), cycles=2 * len(pairs))
        draft.work.append(Step(call, [*pairs.values(), *pairs], len(pairs), [None]))
    return results


def _movable(view: View) -> View:
    """Kernels copy a dtype that they do not know as bytes."""
    if is_native(view.dtype):
        return view
    return view.but((*view.shape, view.dtype.itemsize), (*view.strides, 1))._replace(dtype=BYTE)


def _apart_from_inputs(draft: Draft, view: View) -> View:
    if not view.block.is_input or 0 in view.shape:
        return view
    copy(draft, _movable(view), _movable(own := new_view(view.shape, view.dtype)))
    return own


def _move_into_place(draft: Draft, updates: dict[View, View]) -> set[Block]:
    """Where it is safe, compute an array in its input's block, and drop it from `updates`.

    Returns the blocks that the program reads.
    """
    work = draft.work
    last_risk = max((at for at, item in enumerate(work) if item.may_fail), default=-1)
    last_use = {view.block: at for at, item in enumerate(work) for view in item.views}
    first_write = {work[at].views[-1].block: at for at in range(len(work) - 1, -1, -1)}
    homes: dict[Block, Block] = {}
    for old, new in list(updates.items()):
        at = first_write.get(new.block, -1)
        if not old.shape or not new.is_whole or new.block.is_kept or at <= last_risk:
            continue
        writer, last = work[at], last_use.get(old.block, -1)
        if new.block not in homes and (last < at or (last == at and _is_in_step(writer, old))):
            homes[new.block] = old.block
            del updates[old]

    def moved(view: View) -> View:
        return view._replace(block=homes[view.block]) if view.block in homes else view

    if homes:
        for item in work[min(map(first_write.__getitem__, homes)) :]:
            item.views = list(map(moved, item.views))
        updates.update({old: moved(new) for old, new in updates.items()})
    return set(last_use)


def _is_in_step(writer: Operation | Step, old: View) -> bool:
    """Whether it reads each element of the old value only to make that element of the new."""
    if not isinstance(writer, Operation) or writer.reduced or writer.name == "take":
        return False
    is_all = writer.views[-1][1:] == old[1:]
    return is_all and all(view == old for view in writer.views if view.block is old.block)
