"""Pickling and copying a tensor with its graph, as a flat list so that depth needs no recursion."""

from typing import Any

from autograd.graph import topological_order
from autograd.primitives import Value


class _Records(list[tuple[Any, ...]]):
    """The inner nodes of a graph. Values never change, so a copy can share them."""

    def __deepcopy__(self, memo: object) -> "_Records":
        return self


def reduce_tensor(tensor: Any) -> tuple[Any, ...]:
    if tensor.is_leaf:
        fields = (tensor._read(), tensor._read_grad(), tensor._requires_grad, tensor.name)
        return _rebuild_leaf, (type(tensor), *fields), getattr(tensor, "__dict__", None)
    order = topological_order(tensor, constants=True)
    # Leaves are pickled as themselves, so that a model and a loss saved together still share them.
    leaves = [node for node in order if node.is_leaf]
    inner = [node for node in order if not node.is_leaf]
    place = {node: index for index, node in enumerate(leaves + inner)}
    records = _Records(
        (
            node.primitive,
            tuple(map(place.get, node.inputs)),
            node.saved,
            node.settings,
            node._read(),
            node._read_grad(),
            node.name,
        )
        for node in inner
    )
    return _rebuild_graph, (type(tensor), leaves, records)


def _rebuild_leaf(kind: Any, value: Value, grad: Value, requires_grad: bool, name: Any) -> Any:
    tensor = object.__new__(kind)
    tensor._become_leaf(value)
    tensor._grad, tensor._requires_grad, tensor.name = grad, requires_grad, name
    return tensor


def _rebuild_graph(kind: Any, leaves: list[Any], records: list[tuple[Any, ...]]) -> Any:
    nodes = list(leaves)
    for primitive, places, saved, settings, value, grad, name in records:
        node = _rebuild_leaf(kind, value, grad, True, name)
        node.primitive, node._saved, node.settings = primitive, saved, settings
        node._inputs = tuple(
            number if place is None else nodes[place]
            for place, number in zip(places, saved, strict=True)
        )
        nodes.append(node)
    return nodes[-1]
