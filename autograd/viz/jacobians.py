"""An operation's derivative element by element, found by probing the engine's own rule."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autograd.backprop import backpropagate, shaped_like, topological_order
from autograd.mode import enable_grad
from autograd.primitives import PRIMITIVES, Value, products
from autograd.primitives.slices import written_out
from autograd.tensor import Tensor, wrap
from autograd.viz.survey import local_derivative

Array: TypeAlias = NDArray[Any]
LinearMap: TypeAlias = Callable[[Array], Array]


class Entries(NamedTuple):
    """∂output[targets[i]] / ∂input[sources[i]] = values[i], by flat index."""

    sources: Array
    targets: Array
    values: Array


_FIRST = np.zeros(1, np.intp)


def jacobian_entries(node: Tensor, position: int, wanted: Array) -> Iterator[Entries]:
    """How each element of a node depends on the `wanted` elements, a mask, of one input.

    A zero is listed if the operation is elementwise, on one number, or a matrix product. Elsewhere,
    as in indexing, it means that the two elements are not connected.
    """
    assert node.primitive is not None
    if node.size == wanted.size == 1:
        yield Entries(_FIRST, _FIRST, np.array(local_derivative(node, position), float).ravel())
    elif node.primitive.elementwise:
        positions = np.arange(wanted.size).reshape(wanted.shape)
        sources = np.broadcast_to(positions, node.shape).ravel()
        local = np.broadcast_to(np.asarray(local_derivative(node, position)), node.shape).ravel()
        targets = np.flatnonzero(wanted.ravel()[sources])
        yield Entries(sources[targets], targets, local[targets].astype(float))
    elif node.primitive in (products.matmul, products.affine) and position < 2:
        # Each entry is an element of the other matrix. Probe with their serial numbers in their
        # place, so that a weight of zero still counts as a connection.
        saved, other = list(node.saved), np.asarray(node.saved[1 - position], float)
        saved[1 - position] = np.arange(1.0, other.size + 1).reshape(other.shape)
        for sources, targets, serials in _probed(node, position, wanted, saved):
            yield Entries(sources, targets, other.ravel()[serials.astype(np.intp) - 1])
    else:
        yield from _probed(node, position, wanted, node.saved)


def _probed(
    node: Tensor, position: int, wanted: Array, saved: Sequence[Value]
) -> Iterator[Entries]:
    """The entries that are not zero, with the operation's inputs at the values `saved`."""
    assert node.primitive is not None
    if node.size > 1 and PRIMITIVES.get(node.primitive.name) is node.primitive:
        yield from _read_matrix(_pushforward(node, position, saved), wanted)
    else:  # a user's rule may have no derivative of its own, so it is only run as it is
        pullback = _pullback(node, position, saved, _wide)
        for targets, sources, values in _read_matrix(pullback, np.ones(node.shape, bool)):
            keep = wanted.ravel()[sources]
            yield Entries(sources[keep], targets[keep], values[keep])


def _wide(value: Value) -> Value:
    """Probes tell elements apart by ratios, for which float32 has too few digits."""
    is_float = isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f"
    return value.astype(np.float64) if is_float else value


def _wide_tensor(value: Value) -> Value:
    return wrap(_wide(value)) if isinstance(value, np.ndarray | np.generic) else value


def _pullback(
    node: Tensor, position: int, saved: Sequence[Value], convert: Callable[[Value], Value]
) -> Callable[..., Any]:
    """The rule, as a function of the upstream gradient alone."""
    assert node.primitive is not None
    rule: Any = node.primitive.derivatives[position]
    out, *inputs = map(convert, (node._value, *saved))
    return lambda g: shaped_like(
        inputs[position], written_out(rule(g, out, *inputs, **node.settings))
    )


def _pushforward(node: Tensor, position: int, saved: Sequence[Value]) -> LinearMap:
    """The Jacobian itself. A rule multiplies by its transpose, so differentiate the rule."""
    upstream = Tensor(np.zeros(node.shape), requires_grad=True)
    with enable_grad():
        order = topological_order(_pullback(node, position, saved, _wide_tensor)(upstream))
    return lambda change: np.asarray(backpropagate(order, change)[upstream])


def _read_matrix(multiply: LinearMap, columns: Array) -> Iterator[Entries]:
    """The nonzero entries in some columns of a matrix that can only be multiplied by.

    Columns that share no row, such as those of different examples, are read together.
    """
    entries = _read_together(multiply, columns)
    if entries is not None:
        yield entries
        return
    # Split along an axis whose slices can be read together, or failing that the shortest.
    where = np.nonzero(columns)
    options = []
    for axis, coordinates in enumerate(where):
        if len(slices := np.unique(coordinates)) > 1:
            tangled = _read_together(multiply, _slice(columns, axis, slices[0])) is None
            options.append((tangled, len(slices), axis))
    axis = min(options)[2]
    for index in np.unique(where[axis]):
        yield from _read_matrix(multiply, _slice(columns, axis, index))


def _slice(mask: Array, axis: int, index: int) -> Array:
    key: Any = (*[slice(None)] * axis, index)
    part = np.zeros_like(mask)
    part[key] = mask[key]
    return part


@np.errstate(all="ignore")
def _read_together(multiply: LinearMap, columns: Array) -> Entries | None:
    """Read all the columns in three products, or return None if two of them share a row."""

    def product(weights: Array) -> Array:
        vector = np.zeros(columns.shape)
        vector.flat[chosen] = weights
        return np.ravel(multiply(vector[()]))

    chosen = np.flatnonzero(columns)
    values = product(np.ones(len(chosen)))
    rows = np.flatnonzero(values)
    if len(chosen) == 1:
        return Entries(np.repeat(chosen, len(rows)), rows, values[rows])
    # With column i weighted by i, a row's ratio names its column. Irregular weights check that.
    owners = np.rint(product(np.arange(len(chosen)))[rows] / values[rows])
    if not np.all((owners >= 0) & (owners < len(chosen))):
        return None
    irregular = np.random.default_rng(0).uniform(1, 2, len(chosen))
    expected = np.zeros_like(values)
    expected[rows] = values[rows] * irregular[owners.astype(np.intp)]
    if not np.all(abs(product(irregular) - expected) <= 1e-13 * abs(expected)):
        return None
    return Entries(chosen[owners.astype(np.intp)], rows, values[rows])
