"""Matrix products and convolutions. Each is a contraction: out = Σ a · b, over views of one shape.

An axis along which `out` stays still is summed. One along which `b` stays still is a row, one
along which `a` does is a column, and any other runs over a stack of matrices.
"""

import math
from typing import NamedTuple

import numpy as np

from autograd.compiler.native.kernels.ir import DType
from autograd.compiler.native.kernels.product import Product
from autograd.compiler.native.planning.copying import copy, in_order
from autograd.compiler.native.planning.steps import Call, Draft, pieces_of, ranges, units_of
from autograd.compiler.native.planning.views import (
    Axis,
    View,
    constant_view,
    merged_axes,
    new_view,
    period,
)
from autograd.compiler.native.processor import Processor
from autograd.compiler.program import Var
from autograd.primitives import Shape, convolution, products

CONVOLUTIONS = frozenset(
    {convolution.convolve, convolution.convolve_to_input, convolution.convolve_to_weight}
)
CONTRACTIONS = CONVOLUTIONS | {products.matmul, products.chain_matmul}
_A, _B, _ADDEND, _OUT = range(4)
_MOST_TERMS = 1024  # in one call, so that a panel of b stays in the core's own cache
_FEWEST_TERMS = 128  # in each piece of a sum that is cut for threads to share


class Contraction(NamedTuple):
    a: View
    b: View
    addend: View | None
    out: View
    zero_wins: bool

    def each(self, method: str, *arguments: object) -> "Contraction":
        a, b, addend, out = (x and getattr(x, method)(*arguments) for x in self[:4])
        return Contraction(a, b, addend, out, self.zero_wins)


def best_order(var: Var) -> Shape | None:
    """Images have their channels last, and weights their outputs: those are the columns."""
    if var.primitive not in CONVOLUTIONS:
        return None
    places = range(2, len(var.shape))
    return (*places, 1, 0) if var.primitive is convolution.convolve_to_weight else (0, *places, 1)


def contract(draft: Draft, var: Var, out: View, addend: View | None) -> None:
    """Write `addend + var` into `out`, which may be the addend itself."""
    a, b = (draft.views[x] for x in var.inputs)
    a, b = (x if x.dtype == out.dtype else draft.compute("astype", x, x, dtype=out.dtype) for x in (a, b))  # fmt: skip
    overlaps = var.primitive is convolution.convolve_to_input
    if addend != out and (overlaps or (addend and not _runs_with(addend, out))):
        addend = copy(draft, addend or draft.number(0, out.dtype), out)
    spread = _spread_convolution if var.primitive in CONVOLUTIONS else _spread_product
    a, b, wide_out = spread(var, a, b, out)
    wide_addend = (
        wide_out if addend == out else addend and spread(var, *_inputs(draft, var), addend)[2]
    )
    zero_wins = var.primitive not in (products.matmul, convolution.convolve)
    _lower(draft, Contraction(a, b, wide_addend, wide_out, zero_wins), overlaps)


def _inputs(draft: Draft, var: Var) -> list[View]:
    return [draft.views[x] for x in var.inputs]


def _runs_with(addend: View, out: View) -> bool:
    """Whether the addend's elements lie side by side along the same axis as those of `out`."""
    size = out.dtype.itemsize
    return size in out.strides and addend.strides[out.strides.index(size)] == size


def _spread_product(var: Var, a: View, b: View, out: View) -> tuple[View, View, View]:
    """Views of shape (*stack, rows, columns, terms)."""
    if len(b.shape) == 1:
        b, out = b.select((..., None)), out.select((..., None))
    if len(a.shape) == 1:
        a, out = a.select((None,)), out.select((..., None, slice(None)))
    shape, rank = (*out.shape, a.shape[-1]), len(b.shape)
    a = a.select((..., None, slice(None)))
    b = b.transpose((*range(rank - 2), rank - 1, rank - 2))
    b = b.select((..., None, slice(None), slice(None)))
    return a.broadcast_to(shape), b.broadcast_to(shape), out.select((..., None)).broadcast_to(shape)


def _spread_convolution(var: Var, a: View, b: View, out: View) -> tuple[View, View, View]:
    """Views of shape (batch, groups, outputs, inputs, *places, *kernel)."""
    roles = {
        convolution.convolve: "xwy",
        convolution.convolve_to_input: "ywx",
        convolution.convolve_to_weight: "yxw",
    }[var.primitive]
    given, groups = dict(zip(roles, (a, b, out), strict=True)), var.settings["groups"]
    x, w, y = given["x"].split(1, groups), given["w"].split(0, groups), given["y"].split(1, groups)
    shape, still = (*y.shape[:3], w.shape[2], *y.shape[3:], *w.shape[3:]), [0] * (len(y.shape) - 3)
    steps = [
        stride * step
        for name in ("stride", "dilation")
        for stride, step in zip(x.strides[3:], var.settings[name], strict=True)
    ]
    spread = {
        "x": x.but(shape, [*x.strides[:2], 0, x.strides[2], *steps]),
        "w": w.but(shape, [0, *w.strides[:3], *still, *w.strides[3:]]),
        "y": y.but(shape, [*y.strides[:3], 0, *y.strides[3:], *still]),
    }
    return spread[roles[0]], spread[roles[1]], spread[roles[2]]


class _Roles(NamedTuple):
    """The axes of a contraction, each list from the outermost in."""

    stack: list[int]
    rows: list[int]
    columns: list[int]
    terms: list[int]


def _roles(job: Contraction, overlaps: bool) -> _Roles:
    a, b, addend, out, _ = job
    axes = [axis for axis in out.order if out.shape[axis] > 1]
    terms = [axis for axis in a.order if axis in axes and not out.strides[axis]]
    columns: list[int] = []
    run = out.dtype.itemsize
    for axis in reversed(axes):
        if out.strides[axis] == run == (addend or out).strides[axis] and not a.strides[axis]:
            columns.insert(0, axis)
            run *= out.shape[axis]
    rest = [axis for axis in axes if axis not in terms + columns]
    rows = [axis for axis in rest if not b.strides[axis]]
    # The outermost axis leads the stack if its rows fill enough tiles, which keeps the table short.
    # Where rows overlap it must, or the order of additions would depend on the threads' shares.
    if rows and rows[0] == rest[0] and (overlaps or _count(out, rows[1:]) >= 96):
        rows = rows[1:]
    return _Roles([axis for axis in rest if axis not in rows], rows, columns, terms)


def _count(view: View, axes: list[int]) -> int:
    return math.prod(view.shape[axis] for axis in axes)


def _lower(draft: Draft, job: Contraction, overlaps: bool) -> None:
    roles = _roles(job, overlaps)
    if not roles.columns:
        job = job._replace(a=job.b, b=job.a)
        roles = _roles(job, overlaps)
    out = job.out
    stack, rows, columns, terms = (_count(out, axes) for axes in roles)
    is_turned = _is_turned(job.b, roles.columns)
    if out.dtype.kind != "f" or columns == 1 or (rows <= 2 and is_turned):
        _as_loops(draft, job, tuple(sorted(roles.terms)))
        return
    first = roles.terms[0] if roles.terms else 0
    most_pieces = min(terms / _FEWEST_TERMS, terms * (rows + columns) / (4 * rows * columns))
    is_stacked = stack >= 8 or overlaps
    if not is_stacked and rows < terms and (count := pieces_of(out.shape[first], most_pieces)) > 1:
        _in_pieces(draft, job, first, count)
    else:
        _in_tiles(draft, job, roles, overlaps)


def _is_turned(b: View, columns: list[int]) -> bool:
    found = merged_axes(b.shape, [b.strides], columns)
    return [axis.strides for axis in found] != [(b.dtype.itemsize,)]


def _own(view: View) -> View:
    """Without its broadcast."""
    lengths = [n if stride else 1 for n, stride in zip(view.shape, view.strides, strict=True)]
    return view.but(lengths, view.strides)


def _as_loops(draft: Draft, job: Contraction, terms: Shape) -> None:
    """For a contraction too thin for tiles, such as a matrix times a vector."""
    a, b, addend, out, zero_wins = job
    if addend and addend != out:
        copy(draft, _own_like(addend, out), _own(out))
    name = "chain" if zero_wins and out.dtype.kind == "f" else "multiply"
    product = draft.compute(name, max(a, b, key=lambda x: x.block.size), a, b)
    draft.write("sum" if terms else "copy", out, product, adds=bool(addend), reduced=terms)


def _own_like(view: View, model: View) -> View:
    return view.but(_own(model).shape, view.strides)


def _in_pieces(draft: Draft, job: Contraction, axis: int, count: int) -> None:
    """Cut a long sum into a stack of short ones, so that each thread sums the rows that it made."""
    a, b, addend, out, zero_wins = job.each("split", axis, count)
    shape = (*_own(out).shape[:axis], count, *_own(out).shape[axis + 1 :])
    pieces = new_view(shape, out.dtype, (axis, *[at for at in out.order if at != axis]))
    piecewise = Contraction(a, b, None, pieces.broadcast_to(out.shape), zero_wins)
    _in_tiles(draft, piecewise, _roles(piecewise, False), False)
    if addend and addend != out:
        copy(draft, _own_like(addend, out), _own(out))
    draft.write("sum", out.but(shape, out.strides), pieces, adds=bool(addend), reduced=(axis,))


def _tile(processor: Processor, dtype: DType, rows: int, columns: int) -> Product:
    """The tile whose sums fill the registers, with the least work wasted past the edges."""
    lanes = processor.vector_bytes // dtype.itemsize
    shapes = [(8, 3), (8, 2), (8, 1)] if processor.registers == 32 else [(4, 3), (6, 2), (8, 1)]
    shapes += [(1, 4)]

    def cycles(shape: tuple[int, int]) -> float:
        height, width = shape
        tiles = math.ceil(rows / height) * math.ceil(columns / lanes / width)
        return tiles * (max(height * width, height + width + 2, 8) + 0.1)

    return Product(dtype, *min(shapes, key=cycles), lanes)


def _in_tiles(draft: Draft, job: Contraction, roles: _Roles, overlaps: bool) -> None:
    rows, columns, terms = (_count(job.out, axes) for axes in roles[1:])
    tile = _tile(draft.processor, job.out.dtype, rows, columns)
    if _is_turned(job.b, roles.columns):
        inner = roles.terms + roles.columns
        order = (*[axis for axis in job.out.order if axis not in inner], *inner)
        job = job._replace(b=in_order(draft, job.b, order))
    if terms <= _MOST_TERMS * 1.5:
        _call(draft, job, roles, tile, overlaps)
        return
    length = job.out.shape[roles.terms[0]]
    step = math.ceil(length / math.ceil(terms / _MOST_TERMS))
    for start in range(0, length, step):
        part = job.each("along", roles.terms[0], start, min(start + step, length))
        _call(draft, part._replace(addend=part.out) if start else part, roles, tile, overlaps)


def _call(draft: Draft, job: Contraction, roles: _Roles, tile: Product, overlaps: bool) -> None:
    a, b, addend, out, zero_wins = job
    columns = _count(out, roles.columns)
    if addend is None:
        if (key := ("zeros", columns, out.dtype)) not in draft.known:
            draft.known[key] = constant_view(np.zeros(columns, out.dtype))
        along_columns = [x if axis in roles.columns else 0 for axis, x in enumerate(out.strides)]
        addend = draft.known[key].but(out.shape, along_columns)
    views = [a, b, addend, out]
    stack, rows, across, terms = (
        merged_axes(out.shape, [view.strides for view in views], axes) for axes in roles
    )
    tables = [
        draft.table(stack, (_A, _B, _ADDEND, _OUT)),
        draft.table(rows, (_A, _ADDEND, _OUT)),
        draft.table(terms, (_A, _B)),
    ]
    lengths = [tables[0].shape[0], tables[1].shape[0], math.ceil(columns / tile.columns)]
    # Threads share the outermost loop. With too few rows for that, they share the columns.
    loop = 0 if stack and (not rows or stack[0].strides[_OUT] >= rows[0].strides[_OUT]) else 1
    shared: Axis | None = (stack, rows)[loop][0] if stack or lengths[1] > tile.rows else None
    periods = [
        period(stack + rows + across + terms, shared, at, x.start) for at, x in enumerate(views)
    ]
    if shared is None:
        loop, count, units = 2, lengths[2], lengths[2]
    else:
        count, units = shared.length, units_of(shared)
    if overlaps and (loop != 0 or not periods[_OUT]):
        units = 1
    term_count = tables[2].shape[0]
    words = ranges(lengths, loop, lengths[loop] // count)
    words += [columns, tile.columns * out.dtype.itemsize, term_count, zero_wins]
    cycles = math.prod(lengths) * tile.vectors * (term_count / 2 + 2)
    draft.call(Call(tile, words, count, units, [0, 0, 0, *periods], cycles), tables + views)
