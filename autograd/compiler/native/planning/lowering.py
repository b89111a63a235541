"""Gives each variable a view, and lists the work that fills it.

A result's axes lie in the same order as its operands', so an image that a convolution made with
its channels last stays that way.
"""

import itertools
from collections import Counter
from collections.abc import Callable

import numpy as np

from autograd.compiler.native.kernels.ir import WORD
from autograd.compiler.native.planning import indexing, reducing
from autograd.compiler.native.planning.batching import Batch, has_kernel, in_batches
from autograd.compiler.native.planning.copying import copy, in_order, readable
from autograd.compiler.native.planning.piling import Piles, is_plain
from autograd.compiler.native.planning.steps import Call, Draft, Step
from autograd.compiler.native.planning.views import Block, View, constant_view, new_view
from autograd.compiler.native.processor import Processor
from autograd.compiler.native.users import compile_users
from autograd.compiler.program import CONSTANT, COPY, VIEWS, Program, Var, is_users
from autograd.primitives import Primitive, Shape, gathering, logic, reductions, shapes


def lower(program: Program, processor: Processor) -> Draft:
    draft = Draft(processor)
    views, new_values = draft.views, set(program.updates.values())
    for var in program.inputs:
        views[var] = new_view(var.shape, var.dtype)
        views[var].block.is_input = views[var].block.is_kept = True
    uses = Counter(itertools.chain.from_iterable([var.inputs for var in program.body]))
    uses.update([*program.results, *program.updates.values()] * 2)
    piles = Piles(program, uses)
    for item in in_batches(program, uses):
        if isinstance(item, Batch):
            _batch(draft, item)
        elif item not in piles.inner:
            draft.var, rank = item, len(item.shape)
            # A new value in its tensor's own order can be computed straight over the old one.
            order = tuple(range(rank)) if item in new_values else None
            if item in piles.piles:  # a convolution needs the order that it chooses
                views[item] = piles.lower(draft, item, order if rank <= 2 else None)
            else:
                views[item] = _lower(draft, item, order)
    if draft.patches:  # products may have read the windows themselves, and left a copy unused
        used = {view.block for x in draft.work for view in x.views[: -x.written]}
        used |= {views[var].block for var in (*program.results, *new_values)}
        unused = draft.patches.keys() - used
        draft.work = [x for x in draft.work if x.views[-1].block not in unused]
    return draft


def _batch(draft: Draft, batch: Batch) -> None:
    count, dtype = len(batch.results), batch.results[0].dtype
    block = Block(count * dtype.itemsize)
    results = [View(block, at, (), (), dtype) for at in range(0, block.size, dtype.itemsize)]
    draft.views.update(zip(batch.results, results, strict=True))
    call = Call(batch.formula, length=count, cycles=count * len(batch.formula.lines) / 2)
    views = [*map(draft.views.__getitem__, batch.operands), *results]
    draft.work.append(Step(call, views, count, batch.results))


def _lower(draft: Draft, var: Var, order: Shape | None) -> View:
    if var.primitive is CONSTANT:
        return constant_view(np.asarray(var.settings["value"], var.dtype))
    if var.primitive in VIEWS and (view := _view(draft, var)):
        return view
    if is_plain(var):
        if var.primitive in _RULES:
            return _RULES[var.primitive](draft, var)
        if has_kernel(var):
            return _elementwise(draft, var, order)
        if is_users(var.primitive) and (view := _users(draft, var)):
            return view
    out = new_view(var.shape, var.dtype)
    draft.work.append(
        Step(Call(None), [*[draft.views[x] for x in var.inputs], out], 1, [var], True)
    )
    return out


def _view(draft: Draft, var: Var) -> View | None:
    source, settings = draft.views[var.inputs[0]], var.settings
    if 0 in var.shape:
        return new_view(var.shape, var.dtype)
    if var.primitive is shapes.select:
        return source.select(settings["key"])
    if var.primitive is shapes.transpose:
        return source.transpose(settings["axes"])
    if var.primitive is shapes.broadcast_to:
        return source.broadcast_to(var.shape)
    if var.primitive is gathering.windows:
        return source.windows(settings["size"], settings["stride"])
    if (view := source.reshape(var.shape)) or not is_plain(var):
        return view
    dense = in_order(draft, source, None, range(len(source.shape)))
    if dense.block.size > source.block.size and source.strides.count(0) == source.shape.count(1):
        draft.patches[dense.block] = source
    return dense.reshape(var.shape)


def _leading_order(operands: list[View], shape: Shape) -> Shape | None:
    """A tensor's order comes first, since the result may be its update; then any unusual one."""
    usual, found = tuple(range(len(shape))), None
    for view in operands:
        if view.shape == shape and view.strides.count(0) == shape.count(1):
            if view.block.is_input:
                return view.order
            if found is None and view.order != usual:
                found = view.order
    return found


def _elementwise(draft: Draft, var: Var, order: Shape | None) -> View:
    operands = [draft.views[x] for x in var.inputs]
    if len(var.shape) < 2:
        return draft.write(var.primitive.name, new_view(var.shape, var.dtype), *operands)
    out = new_view(var.shape, var.dtype, order or _leading_order(operands, var.shape))
    if var.primitive is COPY:
        return copy(draft, operands[0], out)
    return draft.write(var.primitive.name, out, *[readable(draft, x, out) for x in operands])


def _users(draft: Draft, var: Var) -> View | None:
    if not var.primitive.elementwise or var.settings:
        return None
    key = var.primitive, tuple(x.dtype for x in var.inputs), var.dtype
    if key not in draft.held:
        draft.held[key] = compile_users(*key)
    if draft.held[key] is None:
        return None
    function, operands = draft.number(draft.held[key].address, WORD), var.inputs
    return draft.write(
        "call", new_view(var.shape, var.dtype), function, *map(draft.views.__getitem__, operands)
    )


def _require(draft: Draft, var: Var) -> View:
    condition = draft.views[var.inputs[0]]
    if condition.dtype != var.dtype:
        condition = draft.compute("astype", condition, condition, dtype=var.dtype)
    draft.compute("require", condition, condition)
    return draft.number(1, var.dtype)


_RULES: dict[Primitive, Callable[[Draft, Var], View]] = {
    reductions.sum: reducing.reduction,
    reductions.max: reducing.reduction,
    reductions.min: reducing.reduction,
    reductions.argmax: reducing.place_of_extreme,
    reductions.argmin: reducing.place_of_extreme,
    gathering.gather: indexing.gather,
    logic.require: _require,
}
