"""Turns each group into NumPy calls that write into arrays chosen in advance."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.fusion import ACCUMULATING, Group
from autograd.compiler.memory import Array, Memory, aligned_bytes
from autograd.compiler.program import COPY, PICK, Var, describe, is_users
from autograd.errors import CompileError
from autograd.primitives import elementwise as each
from autograd.primitives import logic, products, reductions, shapes

Call = Callable[[], Any]

# A long loop is done a block at a time, so that its temporaries stay in the processor's cache.
_BLOCK = 32768
_REDUCERS = {reductions.sum: np.add, reductions.max: np.maximum, reductions.min: np.minimum}


def _ufunc(var: Var) -> Any:
    """Most primitives have the name of the NumPy ufunc that does their work."""
    found = getattr(np, var.primitive.name, None)
    return found if isinstance(found, np.ufunc) and not is_users(var.primitive) else None


def _chain(a: Array, b: Array, out: Array, flat: Array) -> None:
    np.multiply(a, b, out)
    if math.isnan(flat.dot(flat)):
        out[...] = each.chain.forward(a, b)


def _forward(var: Var, operands: list[Array], out: Array) -> None:
    result = var.primitive.forward(*[x if x.ndim else x[()] for x in operands], **var.settings)
    if result.shape != out.shape:
        raise CompileError(
            f"{var.primitive.name} gave shape {result.shape} after giving {out.shape}. Under "
            "compile, the shape of a result must follow from the shapes of the inputs"
        )
    out[...] = result


def _call(var: Var, operands: list[Array], out: Array) -> Call:
    primitive, settings = var.primitive, var.settings
    if primitive in (each.maximum, each.minimum):
        return partial(_ufunc(var), *operands, out=out)
    if _ufunc(var):
        return partial(_ufunc(var), *operands, out)
    if primitive in (COPY, each.astype):
        return partial(out.__setitem__, ..., operands[0])
    if primitive is each.chain:
        return partial(_chain, operands[0], operands[1], out, out.reshape(-1))
    if primitive is products.chain_matmul:
        return partial(primitive.forward, *operands, out)
    if primitive in _REDUCERS:
        reduce: Any = _REDUCERS[primitive].reduce
        return partial(reduce, operands[0], settings["axis"], None, out, settings["keepdims"])
    if primitive is shapes.concatenate:
        return partial(np.concatenate, operands, settings["axis"], out)
    if primitive is logic.require:
        return partial(primitive.forward, operands[0], **settings)
    return partial(_forward, var, operands, out)


class NumpyBackend:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._scratch: dict[int, list[Array]] = defaultdict(list)  # spare bytes, by size
        self._prepare()

    def _prepare(self) -> None:
        self._calls = [call for group in self.memory.groups for call in self.calls_for(group)]

    @np.errstate(all="ignore")
    def run(self) -> None:
        for call in self._calls:
            call()

    def calls_for(self, group: Group) -> list[Call]:
        arrays = {var: self.memory[var] for var in self._in_memory(group)}
        if not self._can_block(group, arrays):
            return [*self._calls_on(group, arrays, group.shape)]
        size = group.members[-1].size
        calls: list[Call] = []
        for start in range(0, size, _BLOCK):
            block = slice(start, start + _BLOCK)
            pieces = {
                var: x.reshape(-1)[block] if x.size > 1 else x.reshape(())
                for var, x in arrays.items()
            }
            calls += self._calls_on(group, pieces, (min(_BLOCK, size - start),))
        return calls

    def _in_memory(self, group: Group) -> list[Var]:
        inside = set(group.members)
        read = [x for var in group.members if var.primitive is not PICK for x in var.inputs]
        return [var for var in read if var not in inside] + group.stored

    def _can_block(self, group: Group, arrays: dict[Var, Array]) -> bool:
        last = group.members[-1]
        return (
            len(group.members) > 1
            and last.size > _BLOCK
            and not any(
                var.primitive is PICK or var.primitive in ACCUMULATING for var in group.members
            )
            and all(
                x.size == 1 or (x.shape == last.shape and x.flags.c_contiguous)
                for x in arrays.values()
            )
        )

    def _calls_on(self, group: Group, arrays: dict[Var, Array], shape: Any) -> Iterator[Call]:
        last_reader = {source: var for var in group.members for source in var.inputs}
        borrowed: dict[Var, Array] = {}
        for var in group.members:
            if var not in arrays:
                size = math.prod(shape) * var.dtype.itemsize
                spare = self._scratch[size]
                borrowed[var] = spare.pop() if spare else aligned_bytes(size)
                arrays[var] = borrowed[var].view(var.dtype).reshape(shape)
            if var.primitive is PICK:
                everything, indices = self.memory.picked(var)
                yield partial(everything.take, indices, None, arrays[var], "wrap")
                continue
            yield _call(var, [arrays[source] for source in var.inputs], arrays[var])
            for source in var.inputs:
                if last_reader[source] is var and source in borrowed:
                    self._scratch[borrowed[source].size].append(borrowed.pop(source))

    def source(self, names: dict[Var, str]) -> str:
        return "\n".join(spell(var, names) for group in self.memory.groups for var in group.members)


def spell(var: Var, names: dict[Var, str]) -> str:
    """The call that computes a variable, as text."""
    arguments = [names.get(source, "...") for source in var.inputs[:8]]
    if var.primitive is not PICK:
        arguments += [f"{name}={describe(value)}" for name, value in var.settings.items()]
    function = f"np.{var.primitive.name}" if _ufunc(var) else var.primitive.name
    if var.primitive in _REDUCERS:
        function = f"np.{_REDUCERS[var.primitive].__name__}.reduce"
    return f"{function}({', '.join(arguments)}, out={names.get(var, 'state')})"
