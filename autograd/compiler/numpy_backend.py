"""Turns each group into NumPy calls that write into arrays chosen in advance."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from autograd.compiler.memory import Array, Memory, aligned_bytes
from autograd.compiler.numpy_calls import BLOCK, Call, call_for, spell
from autograd.compiler.numpy_joining import Joiner
from autograd.compiler.numpy_sums import is_sum_of_products, sum_of_products
from autograd.compiler.passes.fusion import ACCUMULATING, Group
from autograd.compiler.program import PICK, Var
from autograd.primitives import Shape
from autograd.primitives.numpy_state import quietly


class NumpyBackend:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._scratch: dict[int, list[Array]] = defaultdict(list)  # spare bytes, by size
        self._prepare()

    def _prepare(self) -> None:
        steps = Joiner(self.memory).groups()
        self._calls = [call for group, joined in steps for call in self.calls_for(group, joined)]

    @quietly
    def run(self) -> None:
        for call in self._calls:
            call()

    def calls_for(self, group: Group, joined: dict[Var, Array] | None = None) -> list[Call]:
        arrays = {var: self.memory[var] for var in self._in_memory(group)} | (joined or {})
        shape, members = group.shape or (), group.members
        if math.prod(shape) <= BLOCK or any(x.primitive is PICK for x in members):
            return [*self._calls_on(members, arrays, shape)]
        if (total := members[-1]).primitive not in ACCUMULATING:
            return self._in_blocks(members, arrays, shape)
        # The closing call takes whole arrays. If it sums a product, it does the multiplying too.
        is_dotted = is_sum_of_products(total) and total.inputs[0] not in arrays
        closing = [*total.inputs, total] if is_dotted else [total]
        result, piled = arrays.pop(total), closing[0].inputs
        borrowed = [self._borrow(x, shape, arrays) for x in piled if x not in arrays]
        calls = self._in_blocks([x for x in members if x not in closing], arrays, shape)
        close = sum_of_products if is_dotted else call_for
        calls.append(close(total, [arrays[x] for x in piled], result))
        for spare in borrowed:
            self._give_back(spare)
        return calls

    def _in_blocks(self, loop: list[Var], arrays: dict[Var, Array], shape: Shape) -> list[Call]:
        """Do all of a long loop on some rows at a time, so that those stay in the cache."""
        if len(loop) < 2:
            return [*self._calls_on(loop, arrays, shape)]
        if all(x.size == 1 or (x.shape == shape and x.flags.c_contiguous) for x in arrays.values()):
            arrays = {var: x.reshape(-1 if x.size > 1 else ()) for var, x in arrays.items()}
            shape = (math.prod(shape),)
        rows = max(BLOCK // math.prod(shape[1:]), 1)
        calls: list[Call] = []
        for start in range(0, shape[0], rows):
            pieces = {
                var: x[start : start + rows] if x.ndim == len(shape) and len(x) > 1 else x
                for var, x in arrays.items()
            }
            calls += self._calls_on(loop, pieces, (min(rows, shape[0] - start), *shape[1:]))
        return calls

    def _in_memory(self, group: Group) -> list[Var]:
        inside = set(group.members)
        read = [x for var in group.members if var.primitive is not PICK for x in var.inputs]
        return [var for var in read if var not in inside] + group.stored

    def _calls_on(self, loop: list[Var], arrays: dict[Var, Array], shape: Shape) -> Iterator[Call]:
        last_reader = {source: var for var in loop for source in var.inputs}
        borrowed: dict[Var, Array] = {}
        for var in loop:
            if var not in arrays:
                borrowed[var] = self._borrow(var, shape, arrays)
            if var.primitive is PICK:
                everything, indices = self.memory.picked(var)
                yield partial(everything.take, indices, None, arrays[var], "wrap")
                continue
            yield call_for(var, [arrays[source] for source in var.inputs], arrays[var])
            for source in var.inputs:
                if last_reader[source] is var:
                    self._give_back(borrowed.pop(source, None))

    def _borrow(self, var: Var, shape: Shape, arrays: dict[Var, Array]) -> Array:
        """Give a variable spare bytes to lie in, and return them."""
        size = math.prod(shape) * var.dtype.itemsize
        spare = self._scratch[size].pop() if self._scratch[size] else aligned_bytes(size)
        arrays[var] = spare.view(var.dtype).reshape(shape)
        return spare

    def _give_back(self, spare: Array | None) -> None:
        if spare is not None:
            self._scratch[spare.size].append(spare)

    def source(self, names: dict[Var, str]) -> str:
        return "\n".join(spell(var, names) for group in self.memory.groups for var in group.members)
