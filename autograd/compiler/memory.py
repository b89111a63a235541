"""Gives every variable a fixed place in one buffer, and reuses places that are finished with."""

from collections import defaultdict
from typing import Any

import numpy as np

from autograd.compiler.passes.fusion import Group
from autograd.compiler.passes.scheduling import last_reads, schedule
from autograd.compiler.program import CONSTANT, VIEWS, Array, Program, Var
from autograd.primitives import shapes

__all__ = ["Array", "Memory"]
_CACHE_LINE = 64


def address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def aligned_bytes(count: int) -> Array:
    raw = np.zeros(count + _CACHE_LINE, np.uint8)
    return raw[-address(raw) % _CACHE_LINE :][:count]


class Memory:
    """`memory[var]` is the array that holds a variable. `groups` is what to run, in order."""

    def __init__(self, program: Program, groups: list[Group]) -> None:
        self.groups, homes = schedule(program, groups)
        self.offsets: dict[Var, int] = {}
        self._arrays: dict[Var, Array] = {}
        self._size = 0
        constants = [var for var in program.body if var.primitive is CONSTANT]
        for var in program.inputs + constants:
            self.offsets[var] = self._grow(_padded_bytes(var))
        self.offsets |= {var: self.offsets[home] for var, home in homes.items()}
        self._place_temporaries({*program.results, *program.updates.values()})
        self.buffer = aligned_bytes(-(-self._size // _CACHE_LINE) * _CACHE_LINE)
        for var in constants:
            self[var][...] = var.settings["value"]

    def _place_temporaries(self, kept: set[Var]) -> None:
        spare: dict[int, list[int]] = defaultdict(list)  # offsets, by size
        ending: dict[int, list[Var]] = defaultdict(list)
        last_read = last_reads(self.groups)
        for at, group in enumerate(self.groups):
            for var in group.stored:
                if var not in self.offsets:
                    size = _padded_bytes(var)
                    self.offsets[var] = spare[size].pop() if spare[size] else self._grow(size)
                    if var not in kept:
                        ending[last_read.get(var, at)].append(var)
            for var in ending.pop(at, ()):
                spare[_padded_bytes(var)].append(self.offsets[var])

    def _grow(self, size: int) -> int:
        start = self._size + -self._size % min(size, _CACHE_LINE)
        self._size = start + size
        return start

    def __getitem__(self, var: Var) -> Array:
        if var not in self._arrays:
            if var.primitive not in VIEWS:
                array = np.ndarray(var.shape, var.dtype, self.buffer, self.offsets[var])
            else:
                array = view(var, self[var.inputs[0]])
            self._arrays[var] = array
        return self._arrays[var]

    def picked(self, pick: Var) -> tuple[Array, Array]:
        """The whole buffer as a vector, and the indices in it of what `pick` picks."""
        starts = np.array([self._offset(source) for source in pick.inputs]) // pick.dtype.itemsize
        indices = starts[pick.settings["sources"]] + pick.settings["elements"]
        return self.buffer.view(pick.dtype), indices

    def _offset(self, var: Var) -> int:
        if var in self.offsets:
            return self.offsets[var]
        return address(self[var]) - address(self.buffer)


def view(var: Var, source: Array) -> Array:
    """Apply a view primitive. Not all by their `forward`, which may copy a value of rank 0."""
    result: Array
    if var.primitive is shapes.select:
        result = selected(source, var.settings["key"])
    elif var.primitive is shapes.broadcast_to:
        result = np.broadcast_to(source, var.shape)
    else:
        result = var.primitive.forward(source, **var.settings) if var.shape else source.reshape(())
    assert not result.size or np.may_share_memory(result, source)
    return result


def selected(array: Array, key: tuple[Any, ...]) -> Array:
    return array[key if Ellipsis in key else (*key, ...)]


def _padded_bytes(var: Var) -> int:
    size = var.size * var.dtype.itemsize
    if size <= 8:
        return 8
    # Arrays a multiple of 4096 bytes apart compete for the same lines of the processor's cache.
    return size + -size % _CACHE_LINE + (5 * _CACHE_LINE if size >= 4096 else 0)
