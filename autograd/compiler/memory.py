"""Gives every variable a fixed place in one buffer, and reuses places that are finished with."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.compiler.fusion import Group
from autograd.compiler.program import CONSTANT, PICK, VIEWS, Program, Var, is_users
from autograd.primitives import elementwise as each
from autograd.primitives import gathering, logic, shapes

Array = NDArray[Any]
_CACHE_LINE = 64


def address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def aligned_bytes(count: int) -> Array:
    raw = np.zeros(count + _CACHE_LINE, np.uint8)
    return raw[-address(raw) % _CACHE_LINE :][:count]


def _may_fail(var: Var) -> bool:
    if var.primitive is each.power:
        return var.dtype.kind != "f"
    return var.primitive in (logic.require, gathering.gather) or is_users(var.primitive)


class Memory:
    """`memory[var]` is the array that holds a variable. `groups` is what to run, in order."""

    def __init__(self, program: Program, groups: list[Group]) -> None:
        self.groups = list(groups)
        self._offsets: dict[Var, int] = {}
        self._arrays: dict[Var, Array] = {}
        self._size = 0
        last_read = {x.owner: at for at, group in enumerate(groups) for x in group.operands}
        homes = self._place_updates(program, last_read)
        constants = [var for var in program.body if var.primitive is CONSTANT]
        for var in program.inputs + constants:
            self._offsets[var] = self._grow(_padded_bytes(var))
        self._offsets |= {var: self._offsets[home] for var, home in homes.items()}
        self._place_temporaries(groups, last_read, {*program.results, *program.updates.values()})
        self.buffer = aligned_bytes(-(-self._size // _CACHE_LINE) * _CACHE_LINE)
        for var in constants:
            self[var][...] = var.settings["value"]

    def _place_updates(self, program: Program, last_read: dict[Var, int]) -> dict[Var, Var]:
        """Compute a new value over the old where that is safe, or else copy it there last."""
        made_in = {var: at for at, group in enumerate(self.groups) for var in group.members}
        last_risk = max((at for var, at in made_in.items() if _may_fail(var)), default=-1)
        homes = {}
        for target, new in program.updates.items():
            at, read_until = made_in[new], last_read.get(target, -1)
            free = read_until < at or (
                read_until == at and _can_overwrite(self.groups[at], target, new)
            )
            if at <= last_risk or not free:
                new = new.copy()
                self.groups.append(Group([new], new.shape, [new]))
            homes[new] = target
        return homes

    def _place_temporaries(
        self, groups: list[Group], last_read: dict[Var, int], kept: set[Var]
    ) -> None:
        spare: dict[int, list[int]] = defaultdict(list)  # offsets, by size
        ending: dict[int, list[Var]] = defaultdict(list)
        for at, group in enumerate(groups):
            for var in group.stored:
                if var not in self._offsets:
                    size = _padded_bytes(var)
                    self._offsets[var] = spare[size].pop() if spare[size] else self._grow(size)
                    if var not in kept:
                        ending[last_read.get(var, at)].append(var)
            for var in ending.pop(at, ()):
                spare[_padded_bytes(var)].append(self._offsets[var])

    def _grow(self, size: int) -> int:
        start = self._size + -self._size % min(size, _CACHE_LINE)
        self._size = start + size
        return start

    def __getitem__(self, var: Var) -> Array:
        if var not in self._arrays:
            if var.primitive not in VIEWS:
                array = np.ndarray(var.shape, var.dtype, self.buffer, self._offsets[var])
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
        if var in self._offsets:
            return self._offsets[var]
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


def _can_overwrite(group: Group, old: Var, new: Var) -> bool:
    """Whether the loop that computes `new` is done with each element of `old` by then."""
    if not new.primitive.elementwise or new.primitive is each.chain:  # chain may read twice
        return False
    done = False
    for var in group.members:
        for source in var.inputs:
            if source.owner is old and (done or source is not old or var.primitive is PICK):
                return False
        done = done or var is new
    return True
