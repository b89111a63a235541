"""Lays a program out as a table of native calls, and runs it with one call from Python.

What has no kernel, such as a large matrix product, is a gap in the table. There the native driver
returns, NumPy does that group, and the driver carries on.
"""

import ctypes
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograd.compiler.memory import Array, Memory, address, aligned_bytes
from autograd.compiler.native import blas, kernels
from autograd.compiler.native.cache import kernel_address
from autograd.compiler.native.kernels import DRIVER, ROW_LENGTH, TILE, Kernel
from autograd.compiler.native.spelling import has_spelling, is_native
from autograd.compiler.numpy_backend import evaluate
from autograd.compiler.passes.batching import batch_scalars
from autograd.compiler.passes.fusion import ACCUMULATING, Group, fuse
from autograd.compiler.passes.layout import lay_out
from autograd.compiler.program import PICK, Program, Var, call_text, is_users
from autograd.compiler.runner import Runner
from autograd.primitives import gathering, products, shapes

_Driver = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)


@dataclass
class _Row:
    group: Group
    function: int = 0  # the address of native code, or 0 for a gap
    arguments: list[Array] = field(default_factory=list)
    source: str | None = None  # None unless it is a kernel
    held: Any = None  # what must stay alive for the addresses to be good


class NumbaBackend(Runner):
    def __init__(self, program: Program) -> None:
        self.program = program = batch_scalars(lay_out(program))
        self.memory = Memory(program, fuse(program))
        self.inputs = {var: self.memory[var] for var in program.inputs}
        self.results = [self.memory[var] for var in program.results]
        self.nbytes = self.memory.buffer.size
        self._rows = [row for group in self.memory.groups for row in self._rows_for(group)]
        self._table = np.zeros((len(self._rows), ROW_LENGTH), np.int64)
        for line, row in zip(self._table, self._rows, strict=True):
            words = [row.function, row.source is not None, *map(address, row.arguments)]
            line[: len(words)] = words
        self._drive = _Driver(kernel_address(DRIVER))
        self._start, self._count = address(self._table), len(self._rows)

    def run(self) -> None:
        left = self._drive(self._start, self._count)
        if left:
            self._run_with_numpy(left)

    @np.errstate(all="ignore")
    def _run_with_numpy(self, left: int) -> None:
        while left:
            self._interpret(self._rows[-left].group)
            left -= 1
            left = self._drive(self._start + (self._count - left) * ROW_LENGTH * 8, left)

    def _interpret(self, group: Group) -> None:
        values = {var: self.memory[var][()] for var in group.operands}
        for var in group.members:
            if var.primitive is PICK:
                values[var] = np.take(*self.memory.picked(var))
            else:
                values[var] = evaluate(var, [values[source] for source in var.inputs])
        for var in group.stored:
            self.memory[var][...] = values[var]

    def _rows_for(self, group: Group) -> list[_Row]:
        memory, last = self.memory, group.members[-1]
        if not all(is_native(var.dtype) and var.size for var in group.members + group.operands):
            return [_Row(group)]
        if last.primitive in (products.matmul, products.chain_matmul):
            return self._product_rows(group, last)
        if last.primitive in (gathering.gather, gathering.scatter):
            return [_kernel_row(group, kernels.indexing_kernel(last, memory))]
        if last.primitive is shapes.concatenate:
            return self._copy_rows(group, last)
        if all(has_spelling(var) or var.primitive in ACCUMULATING for var in group.members):
            return [_kernel_row(group, kernels.loop_kernel(group, memory, memory))]
        return [_Row(group)]

    def _product_rows(self, group: Group, var: Var) -> list[_Row]:
        a, b, out = (self.memory[x] for x in (*var.inputs, var))
        if not blas.suits(a, b, out):
            return [_Row(group)]
        rows = []
        if not b.flags.c_contiguous and min(b.shape) >= TILE and len(a) >= 2 * TILE:
            # For `x @ w.T`: BLAS's small products are twice as quick along the rows of b.
            upright = aligned_bytes(b.nbytes).view(b.dtype).reshape(b.shape)
            rows.append(_kernel_row(group, kernels.transposing_kernel(b.T, upright)))
            b = upright
        rows.append(_Row(group, blas.gemm_address(var.dtype), blas.gemm_arguments(a, b, out)))
        if var.primitive is products.chain_matmul:
            rows.append(_kernel_row(group, kernels.nan_check_kernel(out)))
        return rows

    def _copy_rows(self, group: Group, var: Var) -> list[_Row]:
        axis = var.settings["axis"]
        ends = np.cumsum([part.shape[axis] for part in var.inputs])
        rows = []
        for part, place in zip(
            var.inputs, np.split(self.memory[var], ends[:-1], axis), strict=True
        ):
            copy = part.copy()
            copy.dtype = var.dtype
            arrays = {part: self.memory[part], copy: place}
            kernel = kernels.loop_kernel(Group([copy], copy.shape, [copy]), arrays, self.memory)
            rows.append(_kernel_row(group, kernel))
        return rows

    @property
    def source(self) -> str:
        names = self.program.names()
        numbered: dict[str, str] = {}
        steps = []
        for row in self._rows:
            what = ", ".join(var.primitive.name for var in row.group.members)
            made = ", ".join(names.get(var, "state") for var in row.group.stored)
            if row.source is not None:
                kernel = numbered.setdefault(row.source, f"kernel{len(numbered)}")
                steps.append(f"# {kernel}: {made} from {what}")
            elif row.function:
                steps.append(f"# BLAS: {made} from {what}")
            else:
                steps += [f"# Python: {call_text(var, names)}" for var in row.group.members]
        texts = [text.replace("kernel", name, 1) for text, name in numbered.items()]
        return "\n".join([*steps, "", *texts])


def _kernel_row(group: Group, kernel: Kernel) -> _Row:
    source, primitive = kernel.source, group.members[-1].primitive
    arguments = [np.array(kernel.numbers, np.int64), *kernel.pointers]
    if not is_users(primitive):
        return _Row(group, kernel_address(source), arguments, source, kernel.held)
    from autograd.compiler.native.jit import with_users_function

    compiled = with_users_function(source, getattr(primitive.forward, "__wrapped__", None))
    if compiled is None:
        return _Row(group)
    return _Row(group, compiled.address, arguments, source, (kernel.held, compiled))
