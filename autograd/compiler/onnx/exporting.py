"""Choosing the batch sizes to record at, checking the result, and naming its parts."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import helper

from autograd.compiler.onnx.graph import Graph, Wire, onnx_type
from autograd.compiler.onnx.merging import FIX_THE_SIZE, Formula, at_size, merged
from autograd.compiler.onnx.recording import Step, Tape, record, refusal, results_of
from autograd.compiler.onnx.translating import Translator, is_kept_whole
from autograd.errors import CompileError
from autograd.interop import trees
from autograd.mode import no_grad
from autograd.primitives import Value
from autograd.tensor import as_tensor

OPSET, _IR_VERSION = 18, 8
_MOST_BYTES = 2**31 - 2**24  # what one ONNX file can hold, with room for its nodes
# One check is at a large batch, to catch code that changes course there.
_LARGE_BATCH, _LARGE_ELEMENTS = 1031, 2**25


def export(function: Callable[..., Any], example: Any, batch_axis: Any) -> Any:
    call = _Call.of(function, example, batch_axis)
    with no_grad(), np.errstate(all="ignore"):
        tape = record(call.run, call.arrays, is_kept_whole)
        if call.size is None:
            tape = merged([tape, record(call.run, call.arrays, is_kept_whole)], [1, 2])
            _check(tape, call, 0)
        else:
            tape = _for_any_size(tape, call, call.size)
    return _model(tape, call)


@dataclass
class _Call:
    function: Callable[..., Any]
    example: Any
    arrays: list[Value]
    axes: list[int | None]
    size: int | None  # the example's batch size

    @classmethod
    def of(cls, function: Callable[..., Any], example: Any, batch_axis: Any) -> "_Call":
        if not trees.leaves(example, _is_array):
            raise ValueError("the example is empty; pass an array with a batch of inputs")
        arrays, axes = [], []
        for path, leaf in trees.with_paths(example, _is_array):
            array, axis = as_tensor(leaf).numpy(), batch_axis
            for key in path:
                axis = (
                    axis
                    if trees.branches(axis) is None
                    else dict(trees.branches(axis) or ()).get(key, 0)
                )
            if axis is not None and array.ndim and not -array.ndim <= axis < array.ndim:
                raise ValueError(f"an input of shape {array.shape} has no batch_axis {axis}")
            arrays.append(array)
            axes.append(None if axis is None or not array.ndim else axis % array.ndim)
        sizes = {x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None}
        if len(sizes) > 1 or 0 in sizes:
            raise ValueError(
                f"the example's inputs need one batch size, at least 1, and they have "
                f"{sorted(sizes)}. Give batch_axis an axis for each, or None for one with no batch"
            )
        return cls(function, example, arrays, axes, sizes.pop() if sizes else None)

    def run(self, *tensors: Any) -> Any:
        given = trees.with_leaves(self.example, tensors, _is_array)
        if isinstance(given, dict):
            return self.function(**given)
        return self.function(*given) if isinstance(given, tuple) else self.function(given)

    def arrays_at(self, size: int) -> list[Value]:
        """The example, with its rows repeated or cut to make this many."""
        return [
            x if axis is None else x.take(np.arange(size), axis, mode="wrap")
            for x, axis in zip(self.arrays, self.axes, strict=True)
        ]


def _is_array(x: Any) -> bool:
    return not isinstance(x, tuple | dict)


def _for_any_size(first: Tape, call: _Call, size: int) -> Tape:
    # A batch as long as some other axis might take a shortcut that others do not.
    taken = {length for step in first.inputs + first.steps for length in step.shape}
    sizes = [n for n in range(5, 5 + 3 * (3 + len(taken)), 3) if n not in taken][:3]
    tapes = []
    for other in sizes:
        try:
            tapes.append(record(call.run, call.arrays_at(other), is_kept_whole))
        except CompileError:
            raise
        except Exception as error:
            reason = f"the model takes a batch of {size}, but fails on one of {other} ({error})"
            raise refusal(f"{reason}. {FIX_THE_SIZE}") from error
    tape = merged(tapes, sizes)
    large = _LARGE_BATCH
    while large > 1 and _elements(tape, large) > _LARGE_ELEMENTS:
        large //= 2
    for other in dict.fromkeys([large, 1, 2, size]):
        _check(tape, call, other)
    return tape


def _elements(tape: Tape, size: int) -> int:
    """How many numbers the steps compute. A length that has no formula is taken as the batch's."""
    shapes = [at_size(step.shape, size) for step in tape.steps if step.primitive]
    return sum(math.prod(size if n is None else n for n in shape) for shape in shapes)


def _check(tape: Tape, call: _Call, size: int) -> None:
    """The merged steps must give what the function does, at a size that they were not made at."""
    arrays = call.arrays_at(size)
    try:
        expected = results_of(call.run(*map(as_tensor, arrays)))
    except Exception:
        if size == (call.size or 0):
            raise
        return  # the function itself has no answer for this size
    try:
        found = _replayed(tape, arrays, size)
    except (ValueError, IndexError):
        found = {}
    if found.keys() != expected.keys() or not all(
        _agree(found[k], expected[k].data) for k in found
    ):
        raise refusal(
            f"on a batch of {size or 'the example'}, the model does something else than what was "
            f"recorded, so it depends on the batch size or on state in Python. {FIX_THE_SIZE}"
        )


def _replayed(tape: Tape, arrays: Sequence[Value], size: int) -> dict[trees.Path, Value]:
    values = dict(zip(tape.inputs, arrays, strict=True))
    for step in tape.steps:
        if step.primitive is None:
            values[step] = at_size(step.value, size)
        else:
            operands = [values[x] for x in step.inputs]
            values[step] = step.primitive.forward(*operands, **at_size(step.settings, size))
    return {path: np.asarray(values[step]) for path, step in tape.outputs.items()}


def _agree(found: Value, expected: Value) -> bool:
    """Axes of length 1 do not count, since `squeeze()` takes the axis of a batch of one."""
    found, expected = np.squeeze(found), np.squeeze(expected)
    if found.shape != expected.shape or found.dtype.kind != "f":
        return np.array_equal(found, expected)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(found, expected, rtol=1e-4, atol=1e-5 * scale, equal_nan=True)


def _model(tape: Tape, call: _Call) -> Any:
    graph, used = Graph(), set[str]()
    paths = [path for path, _ in trees.with_paths(call.example, _is_array)]
    names = _names(paths, "input", used)
    inputs = {step: Wire(name, step.dtype) for step, name in zip(tape.inputs, names, strict=True)}
    batched = [pair for pair in zip(inputs.values(), call.axes, strict=True) if pair[1] is not None]
    graph.batch_of = batched[0] if batched else None  # type: ignore[assignment]
    translator = Translator(graph, inputs)
    for step in tape.steps:
        translator.add(step)
    outputs = dict(zip(_names(tape.outputs, "output", used), tape.outputs.values(), strict=True))
    for name, step in outputs.items():
        source = translator.wire(step, step.dtype).name
        graph.nodes.append(helper.make_node("Identity", [source], [name]))
    if (size := sum(len(x.raw_data) for x in graph.initializers)) > _MOST_BYTES:
        raise refusal(f"the weights take {size / 2**30:.1f} GiB, and one file holds under 2 GiB")
    body = helper.make_graph(
        graph.nodes,
        getattr(call.function, "__name__", type(call.function).__name__),
        [_declared(wire.name, step) for step, wire in inputs.items()],
        [_declared(name, step) for name, step in outputs.items()],
        graph.initializers,
    )
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(
        body, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="glassgrad"
    )


def _names(paths: Iterable[trees.Path], role: str, used: set[str]) -> list[str]:
    """A dict's key, or else "input", or "input_0" and so on. Colons are for inner values."""
    names = []
    for path in paths:
        parts = path if path and isinstance(path[0], str) and path[0] else (role, *path)
        name = "_".join(map(str, parts)).replace(":", "_")
        while name in used:
            name += f"_{role}"
        used.add(name)
        names.append(name)
    return names


def _declared(name: str, step: Step) -> Any:
    def length(n: Any) -> Any:
        if not isinstance(n, Formula):
            return n if n is None else int(n)
        return "batch" if (n.scale, n.power, n.offset) == (1, 1, 0) else None

    return helper.make_tensor_value_info(name, onnx_type(step.dtype), [*map(length, step.shape)])
