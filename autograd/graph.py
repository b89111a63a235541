"""The computation graph: what a node remembers, and the order in which to visit nodes."""

from __future__ import annotations

import itertools
from operator import attrgetter
from typing import Any, TypeVar

from autograd.mode import Scope
from autograd.operand import Operand
from autograd.primitives import Primitive, Settings, Value

next_serial = itertools.count().__next__
_serial_of = attrgetter("serial")


class Node(Operand):
    """One value, and how it was made. Nodes point only at their inputs, so there are no cycles."""

    __slots__ = (
        *("primitive", "settings", "scope", "serial", "_requires_grad", "_inputs", "_saved"),
        *("_left", "_right", "_left_value", "_right_value"),
    )

    primitive: Primitive | None  # None for a leaf
    settings: Settings  # such as the axis of a sum
    scope: Scope | None  # the layer that was at work
    serial: int  # counts up as nodes are made
    _requires_grad: bool
    _inputs: tuple[Any, ...] | None
    _saved: tuple[Value, ...]
    # For two single numbers, `scalars.py` fills these instead, and leaves `_inputs` None.
    _left: Any
    _right: Any
    _left_value: Value
    _right_value: Value

    @property
    def inputs(self) -> tuple[Any, ...]:
        """The nodes, and plain Python numbers, that this one was made from."""
        return (self._left, self._right) if self._inputs is None else self._inputs

    @property
    def saved(self) -> tuple[Value, ...]:
        """The values that the inputs had at the time."""
        return (self._left_value, self._right_value) if self._inputs is None else self._saved


N = TypeVar("N", bound=Node)


def topological_order(output: N, *, constants: bool = False, since: int = 0) -> list[N]:
    """The nodes that `output` depends on, each after all of its inputs, and `output` last.

    Nodes that need no gradient are left out unless `constants` is set. The search does not go
    behind nodes whose serial is below `since`.
    """
    found: dict[Any, None] = {output: None}  # a set that keeps its order, which is quick to sort
    waiting: list[Any] = [output]
    while waiting:  # a stack of our own, so depth needs no recursion
        if (node := waiting.pop()).serial < since:
            continue
        for parent in node._inputs or node.inputs:
            is_wanted = isinstance(parent, Node) and (parent._requires_grad or constants)
            if is_wanted and parent not in found:
                found[parent] = None
                if parent.primitive is not None:
                    waiting.append(parent)
    # A node is always made after its inputs, so the order of making is a topological order.
    return sorted(found, key=_serial_of)
