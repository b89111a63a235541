"""Lays small tensors that get the same update end to end, so that one NumPy call serves them all.

An optimizer makes a dozen calls for each parameter, and for a small one the calls are the cost.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.compiler.memory import Array, Memory, aligned_bytes
from autograd.compiler.passes.fusion import Group
from autograd.compiler.program import INPUT, PICK, VIEWS, Var, is_users

_SMALL = 16384


class Joiner:
    """It moves tensors out of the memory's buffer, so it must run before anyone looks them up."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._place = memory.offsets  # a tensor's old and new values have the same place
        self._tenants: dict[int, list[Var]] = defaultdict(list)
        for var, place in self._place.items():
            self._tenants[place].append(var)
        self._tensors = {place for var, place in self._place.items() if var.primitive is INPUT}
        self._vectors: dict[tuple[int, ...], Array] = {}
        self._moved: set[int] = set()

    def groups(self) -> list[tuple[Group, dict[Var, Array]]]:
        """What to run, in order: each group, with the vectors that stand in for its variables."""
        groups = self._memory.groups
        if any(var.primitive is PICK for group in groups for var in group.members):
            return [(group, {}) for group in groups]  # a pick needs everything in the one buffer
        pieces = [piece for group in groups for piece in _pieces(group)]
        return [step for alike in self._gathered(pieces) for step in self._join(alike)]

    def _gathered(self, pieces: list[Group]) -> list[list[Group]]:
        """Put each piece off until the last one like it, unless something needs it sooner."""
        lists: list[list[Group]] = []  # the last to run comes first
        list_of: dict[Any, int] = {}
        read: dict[int, int] = {}  # for each place, the soonest list that reads it
        written: dict[int, int] = {}
        for piece in reversed(pieces):
            reads = [self._place[var.owner] for var in piece.operands]
            writes = [self._place[var] for var in piece.stored]
            waiting = [written.get(x, -1) for x in reads + writes]
            waiting += [read.get(x, -1) for x in writes]
            pattern = self._pattern(piece)
            at = list_of.get(pattern, -1)
            if pattern is None or at <= max(waiting, default=-1):
                at = list_of[pattern] = len(lists)
                lists.append([])
            lists[at].insert(0, piece)
            read.update({x: max(at, read.get(x, at)) for x in reads})
            written.update(dict.fromkeys(writes, at))
        return lists[::-1]

    def _pattern(self, piece: Group) -> Any:
        """Equal for pieces that do the same to different tensors. None if it cannot be joined."""
        arrays = _arrays(piece)
        if not _is_small_loop(piece) or any(
            var.primitive in VIEWS
            or var.shape != piece.shape
            or self._place[var] not in self._tensors
            for var in arrays
        ):
            return None
        places = [self._place[var] for var in arrays]
        numbers = {var: number for number, var in enumerate(arrays + piece.members)}
        pattern: list[Any] = [(places.index(self._place[x]), x.dtype, numbers[x]) for x in arrays]
        for var in piece.members:
            sources = [numbers.get(source, source) for source in var.inputs]
            pattern.append((var.primitive, var.dtype, repr(var.settings), *sources))
        return tuple(pattern)

    def _join(self, alike: list[Group]) -> list[tuple[Group, dict[Var, Array]]]:
        columns = list(zip(*map(_arrays, alike), strict=True))
        apart: list[tuple[Group, dict[Var, Array]]] = [(piece, {}) for piece in alike]
        if len(alike) == 1:
            return apart
        keys = [tuple(self._place[var] for var in column) for column in columns]
        to_move = [place for key in set(keys) - self._vectors.keys() for place in key]
        if len(set(to_move) - self._moved) < len(to_move):
            return apart  # a tensor can lie in only one vector
        self._moved.update(to_move)
        for key, column in zip(keys, columns, strict=True):
            if key not in self._vectors:
                self._vectors[key] = self._move_together(column)
        vectors = {column[0]: self._vectors[key] for key, column in zip(keys, columns, strict=True)}
        length = sum(var.size for var in columns[0])
        return [(Group(alike[0].members, (length,), alike[0].stored), vectors)]

    def _move_together(self, column: tuple[Var, ...]) -> Array:
        ends = np.cumsum([var.size for var in column])
        vector = aligned_bytes(ends[-1] * column[0].dtype.itemsize).view(column[0].dtype)
        for var, part in zip(column, np.split(vector, ends[:-1]), strict=True):
            for tenant in self._tenants[self._place[var]]:
                self._memory.relocate(tenant, part.reshape(tenant.shape))
        return vector


def _arrays(piece: Group) -> list[Var]:
    """What a piece reads and writes, apart from single numbers."""
    return [var for var in piece.operands + piece.stored if var.shape]


def _is_small_loop(group: Group) -> bool:
    ours = all(var.primitive.elementwise and not is_users(var.primitive) for var in group.members)
    return ours and bool(group.shape) and 0 < math.prod(group.shape or ()) <= _SMALL


def _pieces(group: Group) -> Iterator[Group]:
    """Cut a loop wherever all that is needed later is in memory.

    So a weight's update matches a bias's, though only the first begins by adding a penalty.
    """
    if not _is_small_loop(group):
        yield group
        return
    members: list[Var] = []
    for at, var in enumerate(group.members, 1):
        members.append(var)
        needed = {source for later in group.members[at:] for source in later.inputs}
        if all(member in group.stored for member in members if member in needed):
            yield Group(members, group.shape, [x for x in members if x in group.stored])
            members = []
