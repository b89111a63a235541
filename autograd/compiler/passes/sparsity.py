"""In arrays that are nearly all zeros, computes only the other elements.

A Jacobian starts from rows of the identity matrix, which stay nearly empty until they meet a matrix
product. Where their zeros lie is known in advance, because in `chain` zero wins.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from autograd.compiler.program import CONSTANT, COPY, Array, Program, Var, needed_for
from autograd.primitives import Primitive, gathering, shapes
from autograd.primitives import elementwise as each

_FEWEST_ELEMENTS = 8192
_COST_OF_INDEXING = 32  # an element that is found by its index costs as much as this many others
_MOVES = {shapes.reshape, shapes.transpose, shapes.select, shapes.place, shapes.concatenate}
_KEEP_ZEROS = {each.add, each.subtract, each.negative, each.astype, COPY}


@dataclass
class _Sparse:
    places: Array  # sorted indices into the flattened array
    values: Var  # a vector, with an element for each place


def skip_zeros(program: Program) -> Program:
    """Turn each sparse variable, in place, into a `scatter` of its values. Few are then read."""
    rewriter = _Rewriter()
    for var in program.body:
        rewriter.add(var)
    if not rewriter.sparse:
        return program
    wanted = [var for var in program.body if var.inputs and var not in rewriter.sparse]
    body = needed_for([*wanted, *program.results, *program.updates.values()], rewriter.body)
    return Program(program.inputs, body, program.results, program.updates)


def _are_few(count: int, var: Var) -> bool:
    return 0 < count * _COST_OF_INDEXING <= var.size


def _constant_in(var: Var) -> Array | None:
    return np.asarray(var.settings["value"]) if var.primitive is CONSTANT else None


def _is_zero(var: Var) -> bool:
    return var.primitive is CONSTANT and not np.any(var.settings["value"])


def _keeps_zeros(factor: Array | None) -> bool:
    return factor is not None and bool(np.all(np.isfinite(factor) & (factor != 0)))


class _Rewriter:
    def __init__(self) -> None:
        self.body: list[Var] = []
        self.sparse: dict[Var, _Sparse] = {}

    def add(self, var: Var) -> None:
        found = self._as_sparse(var) if var.shape and var.size >= _FEWEST_ELEMENTS else None
        if found:
            self.sparse[var] = found
            if var.is_computed:
                indices = map(self._constant, np.unravel_index(found.places, var.shape))
                var.primitive, var.inputs = gathering.scatter, (found.values, *indices)
                var.settings = {"shape": var.shape}
        self.body.append(var)

    def _as_sparse(self, var: Var) -> _Sparse | None:
        if var.dtype.kind != "f":
            return None
        if (value := _constant_in(var)) is not None:
            return self._from_constant(var, value)
        # Only gradients are rewritten, because elsewhere the sign of a zero may matter.
        follows_chain = any(x in self.sparse and x.primitive is not CONSTANT for x in var.inputs)
        if var.primitive is not each.chain and not follows_chain:
            return None
        if var.primitive in _MOVES:
            return self._moved(var) if all(x in self.sparse for x in var.inputs) else None
        if var.primitive is shapes.assemble:
            return self._assembled(var) if all(x in self.sparse for x in var.inputs) else None
        sources = self._deciding_operands(var)
        if not sources or not all(self._fills(x, var) for x in sources):
            return None
        places = reduce(np.union1d, [self.sparse[x].places for x in sources])
        if not _are_few(len(places), var):
            return None
        operands = [self._at(x, var, places) for x in var.inputs]
        values = self._vector(var.primitive, operands, len(places), var, **var.settings)
        return _Sparse(places, values)

    def _from_constant(self, var: Var, value: Array) -> _Sparse | None:
        if np.count_nonzero(value) * _COST_OF_INDEXING > var.size:
            return None
        # A kernel takes no empty vector, so an array of nothing but zeros keeps one of them.
        places = np.flatnonzero(value) if value.any() else np.zeros(1, np.intp)
        return _Sparse(places, self._at(var, var, places))

    def _fills(self, operand: Var, var: Var) -> bool:
        """Whether an operand is sparse, and is not broadcast."""
        return operand in self.sparse and operand.shape == var.shape

    def _deciding_operands(self, var: Var) -> list[Var]:
        """Where all of these are zero, so is the result."""
        if var.primitive in _KEEP_ZEROS:
            return list(var.inputs)
        if var.primitive is each.chain:
            return [x for x in var.inputs if self._fills(x, var)][:1]
        if var.primitive is each.where:
            return [x for x in var.inputs[1:] if not _is_zero(x)]
        if var.primitive in (each.multiply, each.divide):
            factor = _constant_in(var.inputs[1])
            return [var.inputs[0]] if _keeps_zeros(factor) else []
        return []

    def _moved(self, var: Var) -> _Sparse | None:
        """Number the values from 1, and see where the operation puts each number."""
        parts = [self.sparse[x] for x in var.inputs]
        numbered, count = [np.zeros(x.shape, np.intp) for x in var.inputs], 0
        for array, part in zip(numbered, parts, strict=True):
            array.put(part.places, count + 1 + np.arange(len(part.places)))
            count += len(part.places)
        moved = var.primitive.forward(*numbered, **var.settings).ravel()
        if not _are_few(len(places := np.flatnonzero(moved)), var):
            return None
        values, order = parts[0].values, moved[places] - 1
        if len(parts) > 1:
            pieces = [part.values for part in parts]
            values = self._vector(shapes.concatenate, pieces, count, var, axis=0)
        if not np.array_equal(order, np.arange(count)):
            values = self._vector(
                gathering.gather, [values, self._constant(order)], len(order), var
            )
        return _Sparse(places, values)

    def _assembled(self, var: Var) -> _Sparse | None:
        """Add up the pieces' values, each at its place among those that any piece reaches."""
        parts, every = [self.sparse[x] for x in var.inputs], np.arange(var.size).reshape(var.shape)
        pairs = zip(var.settings["keys"], parts, strict=True)
        reached = np.concatenate([np.take(every[key], part.places) for key, part in pairs])
        places, targets = np.unique(reached, return_inverse=True)
        if not _are_few(len(places), var):
            return None
        pieces = [part.values for part in parts]
        values = self._vector(shapes.concatenate, pieces, len(reached), var, axis=0)
        inputs = [values, self._constant(targets)]
        total = self._vector(gathering.scatter, inputs, len(places), var, shape=places.shape)
        return _Sparse(places, total)

    def _at(self, operand: Var, var: Var, places: Array) -> Var:
        """The elements of an operand that go into these places of `var`."""
        if not operand.shape:
            return operand
        if (value := _constant_in(operand)) is not None:
            return self._constant(np.broadcast_to(value, var.shape).flat[places])
        if self._fills(operand, var) and np.isin(self.sparse[operand].places, places).all():
            own = self.sparse[operand]
            if len(own.places) == len(places):
                return own.values
            inputs = [own.values, self._constant(np.searchsorted(places, own.places))]
            return self._vector(gathering.scatter, inputs, len(places), operand, shape=places.shape)
        along = np.unravel_index(places, var.shape)[-len(operand.shape) :]
        indices = [self._constant(at % n) for at, n in zip(along, operand.shape, strict=True)]
        return self._vector(gathering.gather, [operand, *indices], len(places), operand)

    def _vector(
        self, primitive: Primitive, inputs: list[Var], length: int, like: Var, **settings: Any
    ) -> Var:
        self.body.append(Var(primitive, tuple(inputs), settings, (length,), like.dtype))
        return self.body[-1]

    def _constant(self, value: Array) -> Var:
        value = np.ascontiguousarray(value)
        self.body.append(Var(CONSTANT, (), {"value": value}, value.shape, value.dtype))
        return self.body[-1]
