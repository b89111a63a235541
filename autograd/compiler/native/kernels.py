"""Writes the Python source of kernels, for numba to compile.

A kernel is `kernel(n, p0, p1, ...)`: `n` points at its lengths and strides, and each `p` at an
array. It returns 0, or 1 to have its group done again by NumPy, which knows what to raise.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograd.compiler.memory import Array, Memory, address, selected
from autograd.compiler.native.spelling import (
    accumulation,
    converted,
    expression,
    stored_as,
    type_name,
    without_denormals,
)
from autograd.compiler.passes.fusion import ACCUMULATING, Group
from autograd.compiler.program import PICK, Var
from autograd.primitives import Shape, gathering, logic, reductions, shapes

MOST_POINTERS = 12
TILE = 8


@dataclass
class Kernel:
    """A kernel's text, and the arguments of one use of it."""

    lines: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    pointers: list[Array] = field(default_factory=list)
    held: list[Array] = field(default_factory=list)  # arrays whose addresses are among the numbers

    def number(self, value: int) -> str:
        self.numbers.append(value)
        name = f"n{len(self.numbers) - 1}"
        self.lines.insert(len(self.numbers) - 1, f"{name} = n[{len(self.numbers) - 1}]")
        return name

    def pointer(self, array: Array, *, in_loop: bool = True) -> str:
        """Pointers passed as arguments are promised not to overlap, which lets loops use SIMD."""
        if in_loop and len(self.pointers) < MOST_POINTERS:
            self.pointers.append(array)
            return f"p{len(self.pointers) - 1}"
        self.held.append(array)
        return f"pointer({self.number(address(array))}, {stored_as(array.dtype)})"

    @property
    def source(self) -> str:
        arguments = [f"p{at}: {stored_as(x.dtype)}" for at, x in enumerate(self.pointers)]
        body = "".join(f"\n    {line}" for line in ["no_overlap()", *self.lines, "return 0"])
        return f"def kernel({', '.join(['n: int64', *arguments])}):{body}\n"


def _strides(array: Array, shape: Shape) -> Shape:
    """In elements, along each axis of the loop. Along an axis that is broadcast, 0."""
    own = [
        0 if n == 1 else step // array.itemsize
        for n, step in zip(array.shape, array.strides, strict=True)
    ]
    return (0,) * (len(shape) - array.ndim) + tuple(own)


def _merged_axes(shape: Shape, all_strides: list[Shape]) -> list[tuple[int, int]]:
    """(axis, length) for each loop. Axes that every array runs straight through share a loop."""
    loops: list[tuple[int, int]] = []
    for axis, length in enumerate(shape):
        if length == 1:
            continue
        if loops and all(steps[loops[-1][0]] == steps[axis] * length for steps in all_strides):
            loops[-1] = (axis, loops[-1][1] * length)
        else:
            loops.append((axis, length))
    return loops


class _Nest:
    """A nest of loops over a shape, and the elements of arrays within it."""

    def __init__(self, kernel: Kernel, shape: Shape, arrays: list[Array]) -> None:
        self.kernel, self.shape = kernel, shape
        self.loops = _merged_axes(shape, [_strides(array, shape) for array in arrays])
        self._elements: dict[Any, str] = {}
        self._indices: dict[Shape, str] = {}

    def depth(self, array: Array) -> int:
        """How many loops deep the array's element last changes."""
        steps = _strides(array, self.shape)
        return max((at + 1 for at, (axis, _) in enumerate(self.loops) if steps[axis]), default=0)

    def index(self, array: Array) -> str:
        steps = _strides(array, self.shape)
        if steps not in self._indices:
            terms = [
                f"i{at}" if steps[axis] == 1 else f"i{at} * {self.kernel.number(steps[axis])}"
                for at, (axis, _) in enumerate(self.loops)
                if steps[axis]
            ]
            self._indices[steps] = " + ".join(terms) or "0"
        return self._indices[steps]

    def element(self, array: Array) -> str:
        # An array that is updated in place must be read and written through the one pointer.
        key = (address(array), _strides(array, self.shape), array.dtype)
        if key not in self._elements:
            pointer = self.kernel.pointer(array, in_loop=self.depth(array) > 0)
            self._elements[key] = f"{pointer}[{self.index(array)}]"
        return self._elements[key]

    def write(self, entering: list[list[str]], leaving: list[str]) -> None:
        """`entering[d]` starts the body of loop d. `leaving` follows the innermost loop."""
        lines = list(entering[0])
        for at, (_, length) in enumerate(self.loops):
            lines.append(f"{'    ' * at}for i{at} in range({self.kernel.number(length)}):")
            lines += ["    " * (at + 1) + line for line in entering[at + 1]]
        lines += ["    " * max(len(self.loops) - 1, 0) + line for line in leaving]
        self.kernel.lines += lines


def _target(var: Var, out: Array) -> Array:
    """The view of an accumulating operation's output that lines up with its input."""
    if var.primitive is shapes.place:
        return selected(out, var.settings["key"])
    if var.primitive is gathering.overlap_add:
        size, stride = var.settings["size"], var.settings["stride"]
        return gathering.windows.forward(out, size=size, stride=stride)  # type: ignore[no-any-return]
    if var.primitive is logic.require:
        return out
    return out.reshape(reductions.kept_shape(var.inputs[0].shape, var.settings["axis"]))


def _loaded(element: str, var: Var) -> str:
    return converted(element, stored_as(var.dtype), type_name(var.dtype))


def loop_kernel(group: Group, arrays: Any, memory: Memory) -> Kernel:
    """One loop for a whole group. `arrays[var]` is where each variable lies."""
    last = group.members[-1]
    piles = last.primitive in ACCUMULATING
    members = group.members[:-1] if piles else group.members
    picks = {var: memory.picked(var) for var in members if var.primitive is PICK}
    read = {
        x: None for var in group.members if var not in picks for x in var.inputs if x not in members
    }
    stored = [var for var in group.stored if var in members]
    looped = [arrays[var] for var in [*read, *stored]] + [indices for _, indices in picks.values()]
    target = _target(last, arrays[last]) if piles else None

    kernel = Kernel()
    nest = _Nest(
        kernel,
        last.inputs[0].shape if piles else last.shape,
        looped + ([] if target is None else [target]),
    )
    entering: list[list[str]] = [[] for _ in range(len(nest.loops) + 1)]
    names = {var: f"x{at}" for at, var in enumerate([*read, *members])}
    for var in read:  # each is loaded in the outermost loop in which it is known
        entering[nest.depth(arrays[var])].append(
            f"{names[var]} = {_loaded(nest.element(arrays[var]), var)}"
        )
    body = entering[-1]
    for var in members:
        if var in picks:
            everything, indices = picks[var]
            value = _loaded(f"{kernel.pointer(everything)}[{nest.element(indices)}]", var)
        else:
            value = expression(var, [names[source] for source in var.inputs])
        body.append(f"{names[var]} = {value}")
    overwritten = {address(arrays[var]) for var in read}
    for var in stored:
        value = converted(names[var], type_name(var.dtype), stored_as(var.dtype))
        if var.dtype.kind == "f" and address(arrays[var]) in overwritten:
            value = without_denormals(value, var.dtype)
        body.append(f"{nest.element(arrays[var])} = {value}")

    leaving: list[str] = []
    if last.primitive is logic.require:
        kernel.lines.append("fine = True")
        body.append(f"fine &= {names[last.inputs[0]]}")
    elif target is not None:
        leaving = _accumulate(nest, last, names[last.inputs[0]], arrays[last], target, entering)
    nest.write(entering, leaving)
    if last.primitive is logic.require:
        kernel.lines.append("if not fine: return 1")
    return kernel


def _accumulate(
    nest: _Nest, var: Var, value: str, out: Array, target: Array, entering: list[list[str]]
) -> list[str]:
    kernel = nest.kernel
    start, combine, wide = accumulation(var)
    pointer = kernel.pointer(out)
    kernel.lines += [f"for i in range({kernel.number(out.size)}):", f"    {pointer}[i] = {start}"]
    index = nest.index(target)
    if var.primitive is shapes.place:
        index += f" + {kernel.number((address(target) - address(out)) // out.itemsize)}"
    cell = f"{pointer}[{index}]"
    if nest.depth(target) == len(nest.loops):
        entering[-1].append(f"{cell} = {combine}({cell}, {stored_as(var.dtype)}({value}))")
        return []
    # The innermost loop piles into one cell, so keep the total in a register meanwhile.
    entering[-2].append(f"total = {wide}({cell})")
    entering[-1].append(f"total = {combine}(total, {wide}({value}))")
    return [f"{cell} = {stored_as(var.dtype)}(total)"]


def indexing_kernel(var: Var, memory: Memory) -> Kernel:
    """`gather` copies rows out of a table, and `scatter` adds rows into one."""
    source, *indices = (memory[x] for x in var.inputs)
    gathers = var.primitive is gathering.gather
    table, rows = (source, memory[var]) if gathers else (memory[var], source)
    kernel = Kernel()
    kind = stored_as(var.dtype)
    in_table, in_rows = kernel.pointer(table), kernel.pointer(rows)
    lines = (
        []
        if gathers
        else [f"for i in range({kernel.number(table.size)}):", f"    {in_table}[i] = {kind}(0)"]
    )
    lines += [f"for i in range({kernel.number(indices[0].size)}):", "    row = 0"]
    for array, extent in zip(indices, table.shape, strict=False):
        length = kernel.number(extent)
        lines += [
            f"    index = int64({kernel.pointer(array)}[i])",
            f"    if (index < -{length}) | (index >= {length}): return 1",
            f"    row = row * {length} + select(index < 0, index + {length}, index)",
        ]
    row_length = math.prod(table.shape[len(indices) :])
    there, here, indent = f"{in_table}[row]", f"{in_rows}[i]", "    "
    if row_length > 1:
        width = kernel.number(row_length)
        lines.append(f"    for j in range({width}):")
        there, here, indent = (
            f"{in_table}[row * {width} + j]",
            f"{in_rows}[i * {width} + j]",
            indent * 2,
        )
    lines.append(
        indent + (f"{here} = {there}" if gathers else f"{there} = {kind}({there} + {here})")
    )
    kernel.lines += lines
    return kernel


def transposing_kernel(source: Array, target: Array) -> Kernel:
    """Both lengths are at least TILE. The last tile of a row may overlap the one before it."""
    kernel = Kernel()
    old, new = kernel.pointer(source), kernel.pointer(target)
    rows, columns = map(kernel.number, source.shape)
    kernel.lines += [
        f"for row in range(0, {rows}, {TILE}):",
        f"    i = smaller(row, {rows} - {TILE})",
        f"    for column in range(0, {columns}, {TILE}):",
        f"        j = smaller(column, {columns} - {TILE})",
        f"        tile = shifted({old}, i * {columns} + j)",
        f"        transpose_tile(tile, {columns}, shifted({new}, j * {rows} + i), {rows})",
    ]
    return kernel


def nan_check_kernel(array: Array) -> Kernel:
    kernel = Kernel()
    pointer, count = kernel.pointer(array), kernel.number(np.size(array))
    kernel.lines += [
        "fine = True",
        f"for i in range({count}):",
        f"    fine &= {pointer}[i] == {pointer}[i]",
        "if not fine: return 1",
    ]
    return kernel


# Calls each row of a table: (kernel, whether to heed its result, its arguments). It stops at the
# first row that Python must do, and returns how many rows were left.
ROW_LENGTH = MOST_POINTERS + 3
DRIVER = f"""def kernel(row: int64, left):
    while left > 0:
        if row[0] == 0 or call_row(row) & row[1]:
            break
        row = shifted(row, {ROW_LENGTH})
        left -= 1
    return left
"""
