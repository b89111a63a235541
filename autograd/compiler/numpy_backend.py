"""Turns each group into NumPy calls that write into arrays chosen in advance."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.fusion import ACCUMULATING, Group
from autograd.compiler.memory import Array, Memory, aligned_bytes
from autograd.compiler.numpy_calls import BLOCK, Call, call_for, spell
from autograd.compiler.numpy_joining import Joiner
from autograd.compiler.program import PICK, Var


class NumpyBackend:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._scratch: dict[int, list[Array]] = defaultdict(list)  # spare bytes, by size
        self._prepare()

    def _prepare(self) -> None:
        steps = Joiner(self.memory).groups()
        self._calls = [call for group, joined in steps for call in self.calls_for(group, joined)]

    @np.errstate(all="ignore")
    def run(self) -> None:
        for call in self._calls:
            call()

    def calls_for(self, group: Group, joined: dict[Var, Array] | None = None) -> list[Call]:
        arrays = {var: self.memory[var] for var in self._in_memory(group)} | (joined or {})
        if not self._can_block(group, arrays):
            return [*self._calls_on(group, arrays, group.shape)]
        size = math.prod(group.shape or ())
        calls: list[Call] = []
        for start in range(0, size, BLOCK):
            block = slice(start, start + BLOCK)
            pieces = {
                var: x.reshape(-1)[block] if x.size > 1 else x.reshape(())
                for var, x in arrays.items()
            }
            calls += self._calls_on(group, pieces, (min(BLOCK, size - start),))
        return calls

    def _in_memory(self, group: Group) -> list[Var]:
        inside = set(group.members)
        read = [x for var in group.members if var.primitive is not PICK for x in var.inputs]
        return [var for var in read if var not in inside] + group.stored

    def _can_block(self, group: Group, arrays: dict[Var, Array]) -> bool:
        return (
            len(group.members) > 1
            and math.prod(group.shape or ()) > BLOCK
            and not any(
                var.primitive is PICK or var.primitive in ACCUMULATING for var in group.members
            )
            and all(
                x.size == 1 or (x.shape == group.shape and x.flags.c_contiguous)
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
            yield call_for(var, [arrays[source] for source in var.inputs], arrays[var])
            for source in var.inputs:
                if last_reader[source] is var and source in borrowed:
                    self._scratch[borrowed[source].size].append(borrowed.pop(source))

    def source(self, names: dict[Var, str]) -> str:
        return "\n".join(spell(var, names) for group in self.memory.groups for var in group.members)
