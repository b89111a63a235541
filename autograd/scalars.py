"""A shortcut for `+ - * /` on single numbers. Nothing here is needed to understand the engine.

A graph written one number at a time has so many nodes that its cost is Python's loops, and the
garbage collector's visits to each node's two tuples. These are the steps of `Tensor._apply` and
`backpropagate` for two float64 numbers, with no loop and no tuple. The rules are the same ones.
"""

from collections.abc import Callable
from typing import Any

from numpy import float64

from autograd.graph import next_serial
from autograd.mode import current_mode, current_scope
from autograd.operand import NO_SETTINGS
from autograd.primitives import Primitive, Value
from autograd.primitives import elementwise as each

_new = object.__new__
_NUMBERS = {float64, float, int}
_UNWANTED = object()


def add_shortcuts(tensor_class: Any) -> None:
    tensor_class.__add__ = _operator(each.add, tensor_class)
    tensor_class.__sub__ = _operator(each.subtract, tensor_class)
    tensor_class.__mul__ = _operator(each.multiply, tensor_class)
    tensor_class.__truediv__ = _operator(each.divide, tensor_class)


def _operator(primitive: Primitive, tensor_class: Any) -> Callable[[Any, Any], Any]:
    forward = primitive.forward

    def operator(a: Any, b: Any) -> Any:
        x = a._value
        if type(x) is float64 and a._keeper is None:
            y, needs_grad, mode = b, a._requires_grad, current_mode()
            if isinstance(b, tensor_class) and b._keeper is None:
                y, needs_grad = b._value, needs_grad or b._requires_grad
            plain = mode.grad_enabled and mode.trace is None and mode.anomaly is None
            if needs_grad and plain and type(y) in _NUMBERS:
                node = _new(tensor_class)
                node._value = forward(x, y)
                node._left, node._left_value = a, x
                node._right, node._right_value = b, y
                node._inputs = node._grad = node.name = node._keeper = None
                node._requires_grad = True
                node.primitive, node.settings = primitive, NO_SETTINGS
                node.serial, node.scope = next_serial(), current_scope()
                return node
        return a._apply(primitive, (a, b), NO_SETTINGS)

    return operator


def pass_back(node: Any, upstream: Value, gradients: dict[Any, Value]) -> None:
    """Add to the gradients of the two inputs of a node that the shortcut made."""
    left_rule, right_rule = node.primitive.derivatives
    out, x, y = node._value, node._left_value, node._right_value
    if (so_far := gradients.get(node._left, _UNWANTED)) is not _UNWANTED:
        contribution = left_rule(upstream, out, x, y)
        gradients[node._left] = contribution if so_far is None else so_far + contribution
    if (so_far := gradients.get(node._right, _UNWANTED)) is not _UNWANTED:
        contribution = right_rule(upstream, out, x, y)
        gradients[node._right] = contribution if so_far is None else so_far + contribution
