"""Backpropagation: the chain rule, applied once per edge, from the output back to the leaves."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from numpy import float64

from autograd.graph import N
from autograd.primitives import Value
from autograd.primitives.elementwise import astype
from autograd.primitives.numpy_state import quietly
from autograd.primitives.reductions import unbroadcast
from autograd.scalars import pass_back

# Told of each edge: (node, which input, upstream gradient, contribution, the input's sum so far).
Watcher: TypeAlias = Callable[[Any, int, Value, Value, Value], None]


@quietly  # rules may pass through infinities that `chain` then discards
def backpropagate(
    order: Sequence[N], seed: Value, *, on_tensors: bool = False, watch: Watcher | None = None
) -> dict[N, Value]:
    """Return the gradient of `order[-1]` at each node of `order`, a topological order.

    With `on_tensors`, the rules are given the nodes instead of their values. The gradients are
    then tensors with graphs of their own, and can be differentiated in turn.
    """
    gradients: dict[N, Value] = dict.fromkeys(order)
    gradients[order[-1]] = seed
    for node in reversed(order):
        # Every user of this node came later in the order, so its gradient is complete.
        if (primitive := node.primitive) is None or (upstream := gradients[node]) is None:
            continue
        if (inputs := node._inputs) is not None:
            saved = node._saved
        elif watch is None and type(upstream) is float64:
            pass_back(node, upstream, gradients)  # what follows, unrolled for two single numbers
            continue
        else:
            inputs, saved = node.inputs, node.saved
        given = (upstream, node, *inputs) if on_tensors else (upstream, node._value, *saved)
        settings, position = node.settings, -1
        for parent in inputs:
            position += 1  # quicker than `enumerate`, for so few
            if parent not in gradients:
                continue
            rule: Any = primitive.derivatives[position]
            contribution = rule(*given, **settings) if settings else rule(*given)
            value = saved[position]
            if not primitive.fits or contribution.dtype is not value.dtype:
                contribution = shaped_like(value, contribution)
            # Where paths meet, their contributions add.
            so_far = gradients[parent]
            gradients[parent] = contribution if so_far is None else so_far + contribution
            if watch is not None:
                watch(node, position, upstream, contribution, gradients[parent])
    return gradients


def shaped_like(value: Value, gradient: Value) -> Value:
    """Undo the forward pass's broadcasting and change of dtype."""
    if gradient.shape != value.shape:
        gradient = unbroadcast(gradient, value.shape)
    if gradient.dtype != value.dtype:
        gradient = astype(gradient, dtype=value.dtype)
    return gradient
