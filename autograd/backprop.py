"""Backpropagation: the chain rule, applied once per edge, from the output back to the leaves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from autograd.primitives.elementwise import astype, identity
from autograd.primitives.reductions import unbroadcast
from autograd.primitives.slices import added, written_out
from autograd.values import Value

if TYPE_CHECKING:
    from autograd.tensor import Tensor

# Told of each edge: (node, which input, upstream gradient, the input's share, its sum so far).
Watcher: TypeAlias = Callable[[Any, int, Value, Value, Value], None]


def topological_order(output: Tensor, *, constants: bool = False, since: int = 0) -> list[Tensor]:
    """The tensors that `output` depends on, each after all of its inputs, and `output` last.

    Those that need no gradient are left out unless `constants` is set. The search does not go
    behind tensors whose serial is below `since`.
    """
    found, waiting = {output}, [output]
    while waiting:  # a stack of our own, so depth needs no recursion
        node = waiting.pop()
        for parent in node.inputs if node.serial >= since else ():
            is_new = hasattr(parent, "serial") and parent not in found  # numbers have no serial
            if is_new and (constants or parent._requires_grad):
                found.add(parent)
                waiting.append(parent)
    # A tensor is always made after its inputs, so the order of making is a topological order.
    return sorted(found, key=attrgetter("serial"))


def depending_on(sources: Sequence[Tensor], order: Sequence[Tensor]) -> list[Tensor]:
    """The part of a topological order that the sources have a say in."""
    reached = set(sources)
    for node in order:
        if not reached.isdisjoint(node.inputs):
            reached.add(node)
    return [node for node in order if node in reached]


@np.errstate(all="ignore")  # rules may pass through infinities that `chain` then discards
def backpropagate(
    order: Sequence[Tensor], seed: Value, watch: Watcher | None = None
) -> dict[Tensor, Value]:
    """The gradient of `order[-1]` at each tensor of `order`, given its own gradient, `seed`.

    If the seed is a tensor, the rules are given tensors too. The gradients can then have graphs of
    their own, and be differentiated in turn.
    """
    on_tensors = hasattr(seed, "serial")
    gradients: dict[Tensor, Value] = dict.fromkeys(order)
    gradients[order[-1]] = seed
    for node in reversed(order):
        # Every user of this node came later in the order, so its gradient is complete.
        upstream = gradients[node] = written_out(gradients[node])
        if node.primitive is None or upstream is None:
            continue
        out = node if on_tensors else node._value
        inputs = [*map(_as_it_was, node.inputs, node.saved)] if on_tensors else node.saved
        for position, parent in enumerate(node.inputs):
            if parent in gradients:
                rule: Any = node.primitive.derivatives[position]
                share = rule(upstream, out, *inputs, **node.settings)
                share = shaped_like(node.saved[position], share)
                total = gradients[parent] = added(gradients[parent], share)  # where paths meet
                if watch is not None:
                    watch(node, position, upstream, written_out(share), written_out(total))
    return gradients


def shaped_like(value: Value, gradient: Value) -> Value:
    """Undo the forward pass's broadcasting and change of dtype."""
    if gradient.shape != value.shape:
        gradient = unbroadcast(gradient, value.shape)
    return gradient if gradient.dtype == value.dtype else astype(gradient, dtype=value.dtype)


def _as_it_was(operand: Any, saved: Value) -> Any:
    """The operand, or a copy with its old value if it has been given a new one since."""
    if operand is saved or operand._value is saved:
        return operand
    copy = identity(operand)
    copy._value, copy.saved = saved, (saved,) * len(copy.inputs)
    return copy
