"""Read a network of units, column by column, from the graph of a forward pass."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from autograd.mode import Scope
from autograd.primitives import elementwise, products, shapes
from autograd.tensor import Tensor
from autograd.viz.probing import is_dense, is_neuron
from autograd.viz.selection import MOVES, origin
from autograd.viz.survey import Survey, nesting, tensor_inputs

_MIXING = (*MOVES, products.matmul, products.affine)


class NotANetwork(ValueError):
    """The model is more than columns of units, so circles would misrepresent it."""


@dataclass(eq=False)
class Column:
    """Units that all read the column before. A NaN weight is a connection that is not there."""

    width: int
    before: "Column | None" = None
    weights: Any = None  # (width, before.width)
    biases: Any = None
    after: dict[str, None] = field(default_factory=dict)  # what follows the weighted sum
    skips: list[tuple["Column", str]] = field(default_factory=list)  # added to this column

    @property
    def chain(self) -> list["Column"]:
        """The columns from the input to this one."""
        columns = [self]
        while columns[-1].before is not None:
            columns.append(columns[-1].before)
        return columns[::-1]


def read_columns(survey: Survey, inputs: list[Tensor]) -> list[Column]:
    if len(inputs) != 1 or survey.output.primitive is Survey.BUNDLE:
        raise NotANetwork("it does not have just one input and one output")
    (x,) = inputs
    units = {
        scope: next((s for s in nesting(scope) if is_dense(s.owner) or is_neuron(s.owner)), None)
        for scope in survey.scopes
    }
    kinds = {is_neuron(unit.owner) for unit in units.values() if unit is not None}
    if len(kinds) != 1 or x not in survey.values or not x.ndim:
        raise NotANetwork("it is not made of Linear layers alone, or of Neurons alone")
    return (_of_neurons if kinds == {True} else _of_dense_layers)(survey, x, units)


def _of_dense_layers(survey: Survey, x: Tensor, units: dict[Any, Scope | None]) -> list[Column]:
    columns = {x: Column(x.shape[-1])}  # for each tensor, the units whose outputs it holds
    made: dict[Scope, Column] = {}
    for node in survey.order:
        fed = list(dict.fromkeys(columns[p] for _, p in tensor_inputs(node) if p in columns))
        if not fed or node.primitive is None:
            continue
        if (unit := units[node.scope]) is not None:
            if unit not in made:
                made[unit] = _dense_column(unit.owner, fed[0])
            columns[node] = made[unit]
        elif len(fed) == 2 and node.primitive is elementwise.add:
            columns[node] = _add_skip(*sorted(fed, key=lambda column: len(column.chain)))
        elif len(fed) > 1 or (node.primitive in _MIXING and node.primitive is not shapes.reshape):
            raise NotANetwork(f"it uses {node.primitive.name} between its layers")
        else:
            columns[node] = fed[0]
            if node.primitive not in (shapes.reshape, elementwise.astype):
                fed[0].after[_step_name(node)] = None
    return columns[survey.output].chain


def _dense_column(layer: Any, before: Column) -> Column:
    if layer.in_features != before.width:
        raise NotANetwork("it reshapes its units between layers")
    biases = None if layer.bias is None else layer.bias.numpy()
    return Column(len(layer.weight), before, layer.weight.numpy(), biases)


def _add_skip(short: Column, long: Column) -> Column:
    if short in long.chain:
        long.skips.append((short, "skip"))
    elif short.before in long.chain and not short.after and not short.skips:
        long.skips.append((short.before, "skip through a Linear"))
    else:
        raise NotANetwork("it has branches side by side")
    return long


def _step_name(node: Tensor) -> str:
    assert node.primitive is not None
    owner: Any = node.scope and node.scope.owner
    is_layer = hasattr(owner, "named_children") and not owner.named_children()
    return node.scope.label if node.scope and is_layer else node.primitive.name


def _of_neurons(survey: Survey, x: Tensor, units: dict[Any, Scope | None]) -> list[Column]:
    """Each weight is multiplied by one tensor, which leads back to an input or another neuron."""
    calls: dict[Scope, list[Tensor]] = {}
    for node in survey.order:
        if (unit := units[node.scope]) is not None:
            calls.setdefault(unit, []).append(node)
        elif node.primitive not in (None, *MOVES):
            raise NotANetwork("it computes between its neurons")

    columns = [Column(x.shape[-1])]
    places: dict[Tensor, tuple[int, int]] = {}  # by a neuron's output, its column and row
    for unit, nodes in calls.items():
        neuron: Any = unit.owner
        factors = dict(node.inputs for node in nodes if node.primitive is elementwise.multiply)
        sources = [_place(factors[weight], x, places) for weight in neuron.weights]
        depth = sources[0][0] + 1
        if {column for column, _ in sources} != {depth - 1} or len(set(sources)) < len(sources):
            raise NotANetwork("a neuron reads more than the column before it")
        if depth == len(columns):
            columns.append(Column(0, columns[-1], weights=[], biases=[]))
        column = columns[depth]
        places[nodes[-1]] = depth, column.width
        column.width += 1
        column.weights.append(
            {row: w.item() for (_, row), w in zip(sources, neuron.weights, strict=True)}
        )
        column.biases.append(np.nan if neuron.bias is None else neuron.bias.item())
        activation = neuron.activation
        column.after[getattr(activation, "__name__", type(activation).__name__)] = None
    for before, column in pairwise(columns):
        rows = range(before.width)
        column.weights = np.array([[w.get(row, np.nan) for row in rows] for w in column.weights])
    return columns


def _place(operand: Tensor, x: Tensor, places: dict[Tensor, tuple[int, int]]) -> tuple[int, int]:
    if operand.primitive is elementwise.astype:
        operand = operand.inputs[0]
    found = origin(operand, {x, *places})
    node, index = found.node, found.flat_index
    if node is x and index is not None:
        return 0, index % x.shape[-1]
    if node not in places:
        raise NotANetwork("a neuron reads something other than an input or another neuron")
    return places[node]
