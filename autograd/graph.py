"""The computation graph: what a node remembers, and the order in which to visit nodes."""

from __future__ import annotations

import itertools
from operator import attrgetter
from typing import Any, TypeVar

from autograd.mode import Scope
from autograd.operand import Operand
from autograd.primitives import Primitive, Settings, Value

next_serial = itertools.count().__next__


class Node(Operand):
    """One value, and how it was made. Nodes point only at their inputs, so there are no cycles."""

    __slots__ = ("_requires_grad", "inputs", "primitive", "saved", "scope", "serial", "settings")

    primitive: Primitive | None  # None for a leaf
    inputs: tuple[Any, ...]  # nodes, and plain Python numbers
    saved: tuple[Value, ...]  # the values that the inputs had at the time
    settings: Settings  # such as the axis of a sum
    scope: Scope | None  # the layer that was at work
    serial: int  # counts up as nodes are made
    _requires_grad: bool


N = TypeVar("N", bound=Node)


def topological_order(output: N, *, constants: bool = False, since: int = 0) -> list[N]:
    """The nodes that `output` depends on, each after all of its inputs, and `output` last.

    Nodes that need no gradient are left out unless `constants` is set. The search does not go
    behind nodes whose serial is below `since`.
    """
    found: list[N] = []
    waiting: list[Any] = [output]
    seen = set(waiting)
    while waiting:  # a stack of our own, so depth needs no recursion
        node = waiting.pop()
        found.append(node)
        if node.serial < since:
            continue
        for parent in node.inputs:
            if parent in seen or not isinstance(parent, Node):
                continue
            if parent._requires_grad or constants:
                seen.add(parent)
                waiting.append(parent)
    # A node is always made after its inputs, so the order of making is a topological order.
    found.sort(key=attrgetter("serial"))
    return found
