"""Several recordings at different batch sizes, merged into one that holds for any size.

A number that equals the batch size by chance stays put when the size changes, and so is told from
one that follows it.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autograd.compiler.onnx.recording import Step, Tape, refusal
from autograd.interop import trees
from autograd.primitives import Value

FIX_THE_SIZE = (
    "Write it with whole-batch operations; if the batch is not on the first axis, pass batch_axis, "
    "or pass batch_axis=None for a file that takes only the example's size"
)


@dataclass(frozen=True)
class Formula:
    """scale · batchᵖᵒʷᵉʳ + offset."""

    scale: float
    power: float
    offset: float
    kind: type  # of the number that it stands for

    @property
    def is_whole(self) -> bool:
        return issubclass(self.kind, int | np.integer)

    def at(self, batch: int) -> Any:
        return self.kind(self.scale * batch**self.power + self.offset)


@dataclass(frozen=True)
class Ramp:
    """`first + slope · row`, stretched to a shape: what `zeros` or `arange` make for a batch."""

    first: Value
    slope: Value
    axis: int
    shape: tuple[Any, ...]

    def at(self, batch: int) -> Value:
        shape, values = at_size(self.shape, batch), self.first
        if self.slope is not None:
            rows = np.arange(shape[self.axis]).reshape(-1, *[1] * (len(shape) - self.axis - 1))
            values = values + self.slope * rows.astype(values.dtype)
        return np.broadcast_to(values, shape)


def at_size(thing: Any, batch: int) -> Any:
    """A setting, a shape or a constant, with each formula worked out."""
    if isinstance(thing, slice):
        return slice(*at_size((thing.start, thing.stop, thing.step), batch))
    if trees.branches(thing) is not None:
        return trees.map_leaves(lambda leaf: at_size(leaf, batch), thing)
    return thing.at(batch) if isinstance(thing, Formula | Ramp) else thing


def merged(tapes: Sequence[Tape], sizes: Sequence[int]) -> Tape:
    """The steps of all the tapes as one. Those that no batch can change become constants."""
    first = tapes[0]
    twins: dict[Step, Step] = {}
    for steps in itertools.zip_longest(*[tape.inputs + tape.steps for tape in tapes]):
        if None in steps or len({_outline(step, twins) for step in steps}) > 1:
            line = next(step.line for step in steps if step is not None)
            reason = "the model runs other operations when the batch size changes, as a Python "
            raise refusal(f"{reason}loop over the rows does. {FIX_THE_SIZE}", line)
        twins.update(dict.fromkeys(steps, _merged_step(steps, sizes, twins)))
    outputs = [{path: twins[step] for path, step in tape.outputs.items()} for tape in tapes]
    if any(found != outputs[0] for found in outputs):
        raise refusal(f"what the model returns depends on the batch size. {FIX_THE_SIZE}")
    return Tape([twins[x] for x in first.inputs], [twins[x] for x in first.steps], outputs[0])


def _outline(step: Step, twins: dict[Step, Step]) -> tuple[Any, ...]:
    inputs = [twins[x] for x in step.inputs]
    return step.primitive, step.dtype, len(step.shape), step.value is None, *inputs


def _merged_step(steps: Sequence[Step], sizes: Sequence[int], twins: dict[Step, Step]) -> Step:
    first = steps[0]
    # A length that follows no formula is None: unknown until the file is run.
    shape = tuple(_formula(each, sizes) for each in zip(*[x.shape for x in steps], strict=True))
    step = replace(first, shape=shape, inputs=tuple(twins[x] for x in first.inputs))
    try:
        step.settings = _general([x.settings for x in steps], sizes)
        step.value = _general([x.value for x in steps], sizes)
    except _NoPattern:
        raise refusal(
            "the model makes a number or an array outside tensor operations, and it changes "
            f"from call to call, or with the batch size by no formula. {FIX_THE_SIZE}",
            first.line,
        ) from None
    is_fixed = all(_is_fixed(x.value) for x in step.inputs)
    if step.primitive and is_fixed and all(_are_equal(x.settings, first.settings) for x in steps):
        value = step.primitive.forward(*[x.value for x in step.inputs], **step.settings)
        return Step(shape, step.dtype, value=value)
    return step


def _is_fixed(value: Any) -> bool:
    return not isinstance(value, Formula | Ramp | None)


class _NoPattern(Exception):
    pass


def _are_equal(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray | np.generic | float):
        return a is b or np.array_equal(a, b, equal_nan=True)
    ours, theirs = trees.leaves(a), trees.leaves(b)
    if trees.branches(a) is None:
        return bool(a == b)
    return len(ours) == len(theirs) and all(map(_are_equal, ours, theirs))


def _general(versions: Sequence[Any], sizes: Sequence[int]) -> Any:
    """One thing that `at_size` turns into each of the versions."""
    first = versions[0]
    if all(_are_equal(first, other) for other in versions[1:]):
        return first
    if any(type(other) is not type(first) for other in versions):
        raise _NoPattern
    if isinstance(first, slice):
        return slice(*_general([(x.start, x.stop, x.step) for x in versions], sizes))
    if trees.branches(first) is not None and len({len(x) for x in versions}) == 1:
        columns = zip(
            *[[item for _, item in trees.branches(x) or ()] for x in versions], strict=True
        )
        return trees.with_branches(first, [_general(column, sizes) for column in columns])
    if isinstance(first, np.ndarray) and first.ndim:
        return _ramp(versions, sizes)
    numbers = [x[()] if isinstance(x, np.ndarray) else x for x in versions]
    if isinstance(numbers[0], int | float | np.number) and (found := _formula(numbers, sizes)):
        return found
    raise _NoPattern


def _formula(numbers: Sequence[Any], sizes: Sequence[int]) -> Any:
    """Two of the numbers settle a formula, and the others test it."""
    if len(set(numbers)) == 1:
        return numbers[0]
    is_whole = isinstance(numbers[0], int | np.integer)
    for power in (1, 2) if is_whole else (1, 2, -1, 0.5, -0.5):
        first, second = sizes[0] ** power, sizes[1] ** power
        scale = (float(numbers[1]) - float(numbers[0])) / (second - first)
        offset = float(numbers[0]) - scale * first
        if is_whole:
            found = Formula(round(scale), power, round(offset), type(numbers[0]))
            if [found.at(size) for size in sizes] == list(numbers):
                return found
        elif np.allclose([scale * size**power + offset for size in sizes], numbers, 1e-6, 0):
            return Formula(scale, power, offset, type(numbers[0]))
    return None


def _ramp(arrays: Sequence[Value], sizes: Sequence[int]) -> Ramp:
    shape = _general([x.shape for x in arrays], sizes)
    axes = [axis for axis, length in enumerate(shape) if isinstance(length, Formula)]
    if not axes:
        raise _NoPattern
    corner = [slice(0, 1) if axis in axes else slice(None) for axis in range(len(shape))]
    first = arrays[0][tuple(corner)]
    ramps = [Ramp(first, None, axes[0], shape)]
    for axis in axes if first.dtype.kind in "if" else ():
        second = arrays[0][(*corner[:axis], slice(1, 2), *corner[axis + 1 :])]
        ramps.append(Ramp(first, second - first, axis, shape))
    for ramp in ramps:
        if all(_are_equal(x, ramp.at(size)) for x, size in zip(arrays, sizes, strict=True)):
            return ramp
    raise _NoPattern
