"""Pickling and copying a tensor with its graph, as a flat list so that depth needs no recursion."""

import copyreg
from typing import Any

from autograd.backprop import topological_order
from autograd.mode import current_mode
from autograd.primitive import PRIMITIVES, Primitive
from autograd.values import Value


class Records(list[tuple[Any, ...]]):
    """The inner nodes of a graph. Values never change, so a copy can share them."""

    def __deepcopy__(self, memo: object) -> "Records":
        return self


def _fields(tensor: Any) -> tuple[Any, ...]:
    gradient = tensor._grad
    return tensor._value, None if gradient is None else gradient._value, tensor.name


def reduce_tensor(tensor: Any) -> tuple[Any, ...]:
    if tensor.is_leaf:
        marks = (tensor._requires_grad, tensor._is_result, tensor._is_learned)
        fields = (type(tensor), *_fields(tensor), *marks)
        return rebuild_leaf, fields, getattr(tensor, "__dict__", None)
    if 0 < current_mode().differentiating < tensor.serial:
        return lambda: tensor.copy(), ()  # a copy of its graph would hide it from the derivative
    order = topological_order(tensor, constants=True)
    # Leaves are pickled as themselves, so that a model and a loss saved together still share them.
    leaves = [node for node in order if node.is_leaf]
    inner = [node for node in order if not node.is_leaf]
    place = {node: index for index, node in enumerate(leaves + inner)}
    records = Records(
        (x.primitive, tuple(map(place.get, x.inputs)), x.saved, x.settings, *_fields(x))
        for x in inner
    )
    return rebuild_graph, (type(tensor), leaves, records)


def rebuild_leaf(
    kind: Any,
    value: Value,
    grad: Value,
    name: str | None,
    requires_grad: bool,
    is_result: bool,
    is_learned: bool,
) -> Any:
    from autograd.tensor import wrap  # that module needs this one first

    tensor = object.__new__(kind)
    tensor._start(value)
    tensor._grad, tensor._requires_grad = None if grad is None else wrap(grad), requires_grad
    tensor.name, tensor._is_result, tensor._is_learned = name, is_result, is_learned
    return tensor


def rebuild_graph(kind: Any, leaves: list[Any], records: list[tuple[Any, ...]]) -> Any:
    nodes = list(leaves)
    for primitive, places, saved, settings, value, grad, name in records:
        node = rebuild_leaf(kind, value, grad, name, True, True, True)
        node.primitive, node.saved, node.settings = primitive, saved, settings
        node.inputs = tuple(
            number if place is None else nodes[place]
            for place, number in zip(places, saved, strict=True)
        )
        nodes.append(node)
    return nodes[-1]


def look_up(name: str) -> Primitive:
    return PRIMITIVES[name]


def _reduce_primitive(primitive: Primitive) -> tuple[Any, ...]:
    if PRIMITIVES.get(primitive.name) is primitive:
        return look_up, (primitive.name,)
    traits = (primitive.elementwise, primitive.expands)
    return Primitive, (primitive.name, primitive.forward, primitive.derivatives, *traits)


copyreg.pickle(Primitive, _reduce_primitive)
