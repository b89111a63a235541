"""The derivative of every element of an output at chosen tensors, without touching `.grad`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd import batching, functions
from autograd.anomaly import checked_backpropagate
from autograd.graph import Node
from autograd.mode import current_mode
from autograd.primitives import PRIMITIVES, Value
from autograd.primitives.elementwise import identity
from autograd.tensor import Tensor, wrap

# One walk can carry many rows of a Jacobian. This bounds the elements that it holds at once,
_MOST_ELEMENTS = 2**20
# and with fewer rows than this, plain walks are quicker.
_FEWEST_ROWS = 4


def jacobians(
    graph: Sequence[Tensor], variables: Sequence[Tensor], *, keep_graph: bool = False
) -> list[Tensor]:
    """For each variable, d output / d variable, of shape `output.shape + variable.shape`.

    `graph` is a topological order that ends with the output.
    """
    output, order = graph[-1], _depending_on(variables, graph)
    reached = set(order)
    used = [variable for variable in dict.fromkeys(variables) if variable in reached]
    found: dict[Tensor, Tensor] = {}
    if used and output.size:
        for variable, parts in zip(used, _rows(order, used, keep_graph), strict=True):
            shape = output.shape + variable.shape
            axis = 0 if parts[0].ndim > variable.ndim else None  # several rows to a part, or one
            whole = parts[0] if len(parts) == 1 else functions.concatenate(parts, axis)
            found[variable] = whole if whole.shape == shape else whole.reshape(shape)
    return [
        found[x] if x in found else wrap(np.zeros(output.shape + x.shape, x.dtype)[()])
        for x in variables
    ]


def _depending_on(variables: Sequence[Tensor], graph: Sequence[Tensor]) -> list[Tensor]:
    dependent = set(variables)
    for node in graph:
        if not dependent.isdisjoint(node.inputs):
            dependent.add(node)
    return [node for node in graph if node in dependent]


def _rows(order: list[Tensor], variables: list[Tensor], keep_graph: bool) -> list[list[Tensor]]:
    """Backpropagate from each element of the output. Each variable gets a list of its rows."""
    output = order[-1]
    count = _rows_per_walk(order)
    walked: Sequence[Node] = order
    # Rules run on the nodes themselves, unless they need to be shown something else.
    direct = count == 1 and not (keep_graph and any(map(_has_changed_input, order)))
    if not direct:
        walked = _shadow(order, keep_graph, batching.shared if count > 1 else lambda value: value)
    twin = dict(zip(order, walked, strict=True))
    rows: list[list[Tensor]] = [[] for _ in variables]
    for start in range(0, output.size, count):
        seeds = np.eye(min(count, output.size - start), output.size, start, output.dtype)
        seed: Value = seeds.reshape(output.shape if count == 1 else (-1, *output.shape))[()]
        seed = wrap(seed) if keep_graph else seed
        seed = batching.Batch(seed) if count > 1 else seed
        gradients = checked_backpropagate(walked, seed, on_tensors=keep_graph and direct)
        for variable, parts in zip(variables, rows, strict=True):
            row = gradients[twin[variable]]
            row = row.stacked(len(seeds)) if count > 1 else row
            parts.append(row.copy() if isinstance(row, Tensor) else wrap(row))
    return rows


def _rows_per_walk(order: list[Tensor]) -> int:
    wanted = order[-1].size
    if wanted < _FEWEST_ROWS or current_mode().anomaly is not None:
        return 1
    if any(n.primitive and PRIMITIVES.get(n.primitive.name) is not n.primitive for n in order):
        return 1  # a user's rule expects one gradient at a time
    room = _MOST_ELEMENTS // sum(node.size for node in order)
    return min(wanted, room) if room >= _FEWEST_ROWS else 1


def _has_changed_input(node: Tensor) -> bool:
    return any(map(_has_changed, node.inputs, node.saved))


def _has_changed(operand: Any, saved: Value) -> bool:
    return isinstance(operand, Tensor) and operand._read() is not saved


def _as_it_was(operand: Any, saved: Value) -> Any:
    """The operand, or a stand-in with its old value if it has been given a new one since."""
    if not _has_changed(operand, saved):
        return operand
    stand_in = identity(operand)
    stand_in._value = saved
    if not stand_in.is_leaf:
        stand_in._saved = (saved,)
    return stand_in


def _shadow(order: list[Tensor], keep_graph: bool, dress: Any) -> list[Node]:
    """A copy of the graph whose values are what the rules should get, passed through `dress`."""
    twins: dict[Any, Node] = {}
    for node in order:
        twin = Node()
        twin.primitive, twin.settings, twin.serial = node.primitive, node.settings, node.serial
        twin._inputs = tuple(map(twins.get, node.inputs))
        saved = map(_as_it_was, node.inputs, node.saved) if keep_graph else node.saved
        twin._saved = tuple(map(dress, saved))
        twin._value = dress(node if keep_graph else node._value)
        twins[node] = twin
    return list(twins.values())
