"""Finding what the user points at, such as `weight[3, 5]`, among the tensors of a graph."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from autograd.backprop import depending_on
from autograd.primitives import gathering, shapes, slices
from autograd.tensor import Tensor
from autograd.viz import text
from autograd.viz.grids import Array
from autograd.viz.survey import Survey, apply_rule, tensor_inputs

MOVES = (slices.select, shapes.reshape, shapes.transpose, shapes.concatenate, gathering.gather)


@dataclass(frozen=True, eq=False)
class Selection:
    """Some or all of the elements of a node."""

    node: Tensor
    mask: Array

    @property
    def is_whole(self) -> bool:
        return bool(self.mask.all())

    @property
    def flat_index(self) -> int | None:
        """Which element it is, if it is just one."""
        return int(self.mask.argmax()) if np.count_nonzero(self.mask) == 1 else None

    @property
    def key(self) -> tuple[int | slice, ...] | None:
        """The index that gives these elements, if integers and ranges can."""
        key: list[int | slice] = []
        axes = range(self.mask.ndim)
        for axis, length in enumerate(self.mask.shape):
            used = np.flatnonzero(self.mask.any(tuple(other for other in axes if other != axis)))
            first, last = int(used[0]), int(used[-1])
            span = slice(None) if len(used) == length else slice(first, last + 1)
            key.append(first if first == last else span)
        return tuple(key) if self.mask[tuple(key)].all() else None

    def of(self, array: Array) -> Array:
        """These elements of the node's value or gradient."""
        return np.asarray(array)[self.mask if self.is_whole or not self.key else self.key]

    def name(self, survey: Survey) -> str:
        name = survey.full_name(self.node)
        if self.is_whole:
            return name
        if self.key is None:
            return f"{np.count_nonzero(self.mask):,} elements of {name}"
        return name + text.subscript(self.key)

    def onwards(self, survey: Survey) -> list[Tensor]:
        """The nodes on some path from here to the output, in order."""
        return depending_on([self.node], [node for node in survey.order if not self._misses(node)])

    def _misses(self, user: Tensor) -> bool:
        """Whether a node only picks out other elements."""
        is_part = user.primitive is slices.select and user.inputs[0] is self.node
        return is_part and not np.any(self.mask[user.settings["key"]])


def locate(survey: Survey, tensor: Tensor, role: str) -> Selection:
    """Find a tensor in the graph. For `weight[0, 1]`, find `weight` and that element of it."""
    if not isinstance(tensor, Tensor):
        raise TypeError(
            f"{role} must be a Tensor, such as w or weight[0, 1], not a {type(tensor).__name__}"
        )
    found = origin(tensor, survey.values)
    if found.node not in survey.values:
        what = repr(tensor.name) if tensor.name else "this tensor"
        raise ValueError(
            f"{role}: {survey.names[survey.output]} was not computed from {what}. Pass a tensor "
            "that took part, with requires_grad=True, and compute outside no_grad() and "
            "outside compiled functions"
        )
    if not tensor.size:
        raise ValueError(f"{role} was given shape {tensor.shape}, which holds no element")
    return found


def origin(tensor: Tensor, known: Collection[Tensor]) -> Selection:
    """Follow indexing and reshaping back to a known tensor."""
    node, marked = tensor, np.ones(tensor.shape)
    while node not in known and node.primitive in MOVES:
        # These rules only move the gradient, so they carry the mark to where it came from.
        sources = (
            tensor_inputs(node) if node.primitive is shapes.concatenate else [(0, node.inputs[0])]
        )
        moved = [(parent, apply_rule(node, position, marked)) for position, parent in sources]
        node, marked = max(moved, key=lambda pair: np.count_nonzero(pair[1]))
    return Selection(node, np.asarray(marked != 0))
