"""The primitives that move, reduce and multiply arrays, in ONNX's operators.

Each is called as `translation(graph, step, *operands, **settings)`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd.compiler.onnx.graph import Graph, Wire
from autograd.compiler.onnx.merging import FIX_THE_SIZE, Formula
from autograd.compiler.onnx.recording import Step, refusal
from autograd.primitives import Shape
from autograd.primitives.convolution import extent

_FAR = 2**63 - 1


def _reduction(kind: str) -> Callable[..., Wire]:
    def translation(g: Graph, step: Step, x: Wire, *, axis: Shape, keepdims: bool) -> Wire:
        return g.op(kind, x, g.vector(axis), keepdims=int(keepdims)) if axis else x

    return translation


def _argument(kind: str) -> Callable[..., Wire]:
    def translation(g: Graph, step: Step, x: Wire, *, axis: int) -> Wire:
        x = x if x.dtype.kind == "f" else g.cast(x, np.float64)
        return g.op(kind, x, dtype=np.int64, axis=axis, keepdims=0)

    return translation


def _argsort(g: Graph, step: Step, x: Wire, *, axis: int) -> Wire:
    length = g.op("Gather", g.shape_of(x), g.vector([axis]))
    return g.op("TopK", x, length, dtype=np.int64, axis=axis, largest=0)


def _affine(g: Graph, step: Step, x: Wire, weight: Wire, bias: Wire) -> Wire:
    if [len(operand.shape) for operand in step.inputs] == [2, 2, 1]:
        return g.op("Gemm", x, weight, bias, transB=1)
    rank = len(step.inputs[1].shape)
    flipped = g.op("Transpose", weight, perm=[*range(rank - 2), rank - 1, rank - 2])
    return g.op("Add", g.op("MatMul", x, flipped), bias)


def _convolve(g: Graph, step: Step, x: Wire, w: Wire, **how: Any) -> Wire:
    return g.op("Conv", x, w, **_convolution_attributes(**how))


def _convolve_to_input(g: Graph, step: Step, y: Wire, w: Wire, *, shape: Shape, **how: Any) -> Wire:
    places, kernel = (_fixed(operand.shape[2:], step) for operand in step.inputs)
    axes = zip(
        _fixed(shape[2:], step), places, how["stride"], extent(kernel, how["dilation"]), strict=True
    )
    unreached = [length - (count - 1) * stride - reach for length, count, stride, reach in axes]
    return g.op("ConvTranspose", y, w, output_padding=unreached, **_convolution_attributes(**how))


def _convolution_attributes(stride: Shape, dilation: Shape, groups: int) -> dict[str, Any]:
    return {"strides": list(stride), "dilations": list(dilation), "group": groups}


def _fixed(lengths: Sequence[Any], step: Step) -> Shape:
    if any(isinstance(length, Formula | None) for length in lengths):
        raise refusal(f"the model slides a window along the batch. {FIX_THE_SIZE}", step.line)
    return tuple(lengths)


# Reading parts of an array. Each takes the array's shape, so that it can serve for writing too.


def _select(g: Graph, x: Wire, shape: Sequence[Any], key: tuple[Any, ...]) -> Wire:
    skipped = len(shape) - sum(part is not None and part is not ... for part in key)
    parts = [each for part in key for each in ([slice(None)] * skipped if part is ... else [part])]
    cuts, picks = [], []
    for axis, part in enumerate(part for part in parts if part is not None):
        if not isinstance(part, slice):
            picks.append((axis, part))
        elif part != slice(None):
            stride = 1 if part.step is None else part.step
            start, stop = (_FAR, -_FAR) if isinstance(stride, int) and stride < 0 else (0, _FAR)
            given = (
                start if part.start is None else part.start,
                stop if part.stop is None else part.stop,
            )
            cuts.append((*given, axis, stride))
    if cuts:
        x = g.op("Slice", x, *map(g.vector, zip(*cuts, strict=True)))
    for axis, index in reversed(picks):
        x = g.op("Gather", x, g.constant(index), axis=axis)
    remaining = [part for part in parts if isinstance(part, slice | None)]
    new_axes = [axis for axis, part in enumerate(remaining) if part is None]
    return g.op("Unsqueeze", x, g.vector(new_axes)) if new_axes else x


def _gather(g: Graph, x: Wire, indices: Sequence[Wire]) -> Wire:
    if len(indices) == 1:
        return g.op("Gather", x, indices[0], axis=0)
    total = indices[0]
    for index in indices[1:]:
        total = g.op("Add", total, index)  # only to find the shape that they broadcast to
    stretched = [g.op("Expand", index, g.shape_of(total)) for index in indices]
    columns = [g.op("Unsqueeze", index, g.vector([-1])) for index in stretched]
    return g.op("GatherND", x, g.op("Concat", *columns, axis=-1))


def _windows(
    g: Graph, step: Step, x: Wire, shape: Sequence[Any], size: Shape, stride: Shape
) -> Wire:
    lead = len(shape) - len(size)
    axes = zip(_fixed(shape[lead:], step), size, stride, strict=True)
    for axis, (length, width, gap) in reversed(list(enumerate(axes, lead))):
        places = np.arange(width)[:, None] + np.arange(0, length - width + 1, gap)
        x = g.op("Gather", x, g.constant(places), axis=axis)
    end = lead + 2 * len(size)
    return g.op("Transpose", x, perm=[*range(lead, end, 2), *range(lead), *range(lead + 1, end, 2)])


def _written(
    g: Graph, shape: Sequence[Any], pieces: Sequence[Wire], read: Callable[[Wire], Sequence[Wire]]
) -> Wire:
    """Zeros with pieces added in. Reading an array of positions tells where each element goes."""
    lengths = g.vector(shape)
    count = g.op("ReduceProd", lengths, keepdims=0) if shape else g.constant(1)
    positions = g.count_up_to(count)
    total = g.op("Expand", g.constant(0, pieces[0].dtype), g.shape_of(positions))
    for piece, places in zip(pieces, read(g.reshaped(positions, lengths)), strict=True):
        values = g.reshaped(g.op("Expand", piece, g.shape_of(places)), [-1])
        total = g.op("ScatterElements", total, g.reshaped(places, [-1]), values, reduction="add")
    return g.reshaped(total, lengths)


def _assemble(g: Graph, step: Step, *pieces: Wire, keys: Sequence[Any], shape: Shape) -> Wire:
    return _written(g, shape, pieces, lambda at: [_select(g, at, shape, key) for key in keys])


def _scatter(g: Graph, step: Step, x: Wire, *indices: Wire, shape: Shape) -> Wire:
    return _written(g, shape, [x], lambda at: [_gather(g, at, indices)])


def _overlap_add(g: Graph, step: Step, x: Wire, *, shape: Shape, **how: Shape) -> Wire:
    return _written(g, shape, [x], lambda at: [_windows(g, step, at, shape, **how)])


# These only move elements, so they take any dtype as it is.
MOVES: dict[str, Callable[..., Wire]] = {
    "astype": lambda g, step, x, dtype: x,
    "broadcast_to": lambda g, step, x, shape: g.op("Expand", x, g.vector(shape)),
    "concatenate": lambda g, step, *parts, axis: g.op("Concat", *parts, axis=axis),
    "gather": lambda g, step, x, *indices: _gather(g, x, indices),
    "reshape": lambda g, step, x, shape: g.reshaped(x, shape),
    "select": lambda g, step, x, key: _select(g, x, step.inputs[0].shape, key),
    "transpose": lambda g, step, x, axes: g.op("Transpose", x, perm=list(axes)) if axes else x,
    "windows": lambda g, step, x, **how: _windows(g, step, x, step.inputs[0].shape, **how),
}

ARRAYS: dict[str, Callable[..., Wire]] = {
    **MOVES,
    "affine": _affine,
    "argmax": _argument("ArgMax"),
    "argmin": _argument("ArgMin"),
    "argsort": _argsort,
    "assemble": _assemble,
    "chain_matmul": lambda g, step, a, b: g.op("MatMul", a, b),
    "convolve": _convolve,
    "convolve_to_input": _convolve_to_input,
    "cumsum": lambda g, step, x, axis: g.op("CumSum", x, g.constant(axis)),
    "log_softmax": lambda g, step, x, axis: g.op("LogSoftmax", x, axis=axis[0]),
    "matmul": lambda g, step, a, b: g.op("MatMul", a, b),
    "max": _reduction("ReduceMax"),
    "mean": _reduction("ReduceMean"),
    "min": _reduction("ReduceMin"),
    "overlap_add": _overlap_add,
    "place": lambda g, step, x, key, shape: _assemble(g, step, x, keys=[key], shape=shape),
    "scatter": _scatter,
    "softmax": lambda g, step, x, axis: g.op("Softmax", x, axis=axis[0]),
    "sum": _reduction("ReduceSum"),
}
