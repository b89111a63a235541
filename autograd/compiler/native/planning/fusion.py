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


def _are_siblings(operation: Operation, group: Group) -> bool:
    """Pieces of one array, or reductions of one, are likely to share what they are made from."""
    if operation.may_fail:
        return not group.reduced
    if operation.reduced:
        return (
            any(view.block in group.reads for view in operation.views[:-1])
            or len(group.operations) < 4
        )
    return operation.views[-1].block in group.writes


def fuse(work: list[Operation | Step]) -> list[Group | Step]:
    found: list[Group | Step] = []  # the last to run comes first
    # For each block, by their places in that list: what soonest reads it and writes it, and what
    # last reads it.
    next_read: dict[Block, int] = {}
    next_write: dict[Block, int] = {}
    last_read: dict[Block, int] = {}
    for item in reversed(work):
        reads = [view.block for view in item.views[: -item.written]]
        writes = {view.block for view in item.views[-item.written :]}
        at = len(found)
        if isinstance(item, Step):
            found.append(item)
        else:
            (out,) = writes
            needed_at = max(next_read.get(out, -1), *[next_write.get(x, -1) for x in (out, *reads)])
            group = found[needed_at] if needed_at >= 0 else None
            is_shared = last_read.get(out) != needed_at or out.is_kept
            if isinstance(group, Group) and group.accepts(item) and _gains(group, item, is_shared):
                at = needed_at
            elif at and isinstance(group := found[-1], Group) and _are_siblings(item, group):
                at -= group.accepts(item)
            if at == len(found):
                found.append(Group(item.views[-1].shape, item.reduced, item.name not in _ALONE))
            assert isinstance(group := found[at], Group)
            group.add(item)
            is_inside = last_read.get(out) == at == next_read[out] and out not in next_write
            if not item.may_fail and (out.is_kept or not is_inside):
                group.stored.add(item)
        for block in reads:
            next_read[block] = max(at, next_read.get(block, at))
            last_read[block] = min(at, last_read.get(block, at))
        next_write.update(dict.fromkeys(writes, at))
    return found[::-1]


def _gains(group: Group, operation: Operation, is_shared: bool) -> bool:
    """A loop down the columns is a poor place to fill an array."""
    if operation.may_fail:
        return False  # it must not be put off until after an update
    if not (group.reduced and is_shared):
        return True
    out = operation.views[-1]
    moving = [axis for axis in out.order if out.shape[axis] > 1]
    return moving[-1] in group.reduced or moving[0] not in group.reduced
