"""Groups elementwise operations of one shape, so that one loop does them all.

Working backward, each joins the group that first needs it. A value that is used only within its
group never reaches memory.
"""

import zlib
from dataclasses import dataclass, field

from autograd.compiler.native.planning.steps import Operation, Step
from autograd.compiler.native.planning.views import Block, View
from autograd.primitives import Shape

_ALONE = frozenset({"call", "put"})  # these go one element at a time
_LONG, _LONGEST = 48, 128


@dataclass(eq=False, slots=True)
class Group:
    shape: Shape
    reduced: Shape
    is_open: bool
    operations: list[Operation] = field(default_factory=list)  # the last to run comes first
    stored: set[Operation] = field(default_factory=set)  # those whose results are needed outside
    # How it reads each block: through one view, element by element, or else None.
    reads: dict[Block, View | None] = field(default_factory=dict)
    writes: dict[Block, Operation] = field(default_factory=dict)

    def accepts(self, operation: Operation) -> bool:
        """Whether it gives the same result at the start of this loop as before the loop."""
        out = operation.views[-1]
        if not self.is_open or out.shape != self.shape or operation.name in _ALONE:
            return False
        if operation.may_fail and any(block.is_input for block in self.writes):
            return False
        if operation.reduced and operation.reduced != self.reduced:
            return False
        if out.block in self.reads and (
            operation.adds or operation.reduced or self.reads[out.block] != out
        ):
            return False
        # Two plain writes of one shape into one block are pieces of it, side by side.
        if (later := self.writes.get(out.block)) and (operation.adds or later.adds):
            return False
        for at, view in enumerate(operation.views[:-1]):
            later = self.writes.get(view.block)
            if later and (later.views[-1] != view or (operation.name == "take" and at == 0)):
                return False
        return True

    def add(self, operation: Operation) -> None:
        self.operations.append(operation)
        for view in operation.views[:-1]:
            self.reads[view.block] = view if self.reads.get(view.block, view) == view else None
        if operation.name == "take":
            self.reads[operation.views[0].block] = None
        self.writes[operation.views[-1].block] = operation
        if len(self.operations) >= _LONG:
            # Cut a long chain where its latest operations say, not at a fixed length. Then each
            # round of an unrolled loop is cut in the same places, and they share their kernels.
            latest = " ".join([x.name for x in self.operations[-8:]]).encode()
            self.is_open = len(self.operations) < _LONGEST and zlib.crc32(latest) % 16 != 0


def _gains(operation: Operation, group: Group, is_shared: bool) -> bool:
    """Whether to join the group that needs it. A loop down the columns fills an array slowly."""
    if operation.may_fail:
        return False  # it must not be put off until after an update
    if not (group.reduced and is_shared):
        return True
    out = operation.views[-1]
    moving = [axis for axis in out.order if out.shape[axis] > 1]
    return moving[-1] in group.reduced or moving[0] not in group.reduced


def _is_sibling(operation: Operation, group: Group) -> bool:
    """Whether to join the group just after it, with which it may share operands."""
    if operation.may_fail:
        return not group.reduced
    if operation.reduced:
        return operation.views[0].block in group.reads or len(group.operations) < 4
    return operation.views[-1].block in group.writes


class _Fuser:
    def __init__(self) -> None:
        self.found: list[Group | Step] = []  # the last to run comes first
        # For each block, by place in that list: what reads it next and last, and writes it next.
        self._next_read: dict[Block, int] = {}
        self._last_read: dict[Block, int] = {}
        self._next_write: dict[Block, int] = {}

    def add(self, item: Operation | Step) -> None:
        reads = [view.block for view in item.views[: -item.written]]
        if isinstance(item, Step):
            at = len(self.found)
            self.found.append(item)
        else:
            at, group = self._group_for(item, reads)
            group.add(item)
            out = item.views[-1].block
            stays_inside = self._last_read.get(out) == at and out not in self._next_write
            if not item.may_fail and (out.is_kept or not stays_inside):
                group.stored.add(item)
        for block in reads:
            self._next_read[block] = max(at, self._next_read.get(block, at))
            self._last_read[block] = min(at, self._last_read.get(block, at))
        for view in item.views[-item.written :]:
            self._next_write[view.block] = at

    def _group_for(self, operation: Operation, reads: list[Block]) -> tuple[int, Group]:
        found, out = self.found, operation.views[-1]
        overwritten = [self._next_write.get(block, -1) for block in (out.block, *reads)]
        at = max(self._next_read.get(out.block, -1), *overwritten)  # it can run no later
        if at >= 0 and isinstance(group := found[at], Group) and group.accepts(operation):
            is_shared = self._last_read.get(out.block) != at or out.block.is_kept
            if _gains(operation, group, is_shared):
                return at, group
        latest = found[-1] if found else None
        if (
            isinstance(latest, Group)
            and _is_sibling(operation, latest)
            and latest.accepts(operation)
        ):
            return len(found) - 1, latest
        found.append(group := Group(out.shape, operation.reduced, operation.name not in _ALONE))
        return len(found) - 1, group


def fuse(work: list[Operation | Step]) -> list[Group | Step]:
    fuser = _Fuser()
    for item in reversed(work):
        fuser.add(item)
    return fuser.found[::-1]
