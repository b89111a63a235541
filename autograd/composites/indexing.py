"""`x[key]`, by NumPy's rules, as a `select` followed by a `gather`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.composites.elementwise import astype
from autograd.composites.shapes import moveaxis
from autograd.primitives import gathering, logic, shapes

if TYPE_CHECKING:
    from autograd.tensor import Tensor

_WHOLE_AXIS = slice(None)


def getitem(x: Tensor, key: Any, as_operand: Callable[[Any], Tensor]) -> Tensor:
    """Index x. `as_operand` turns an array into the kind of thing that x is."""
    entries = [_entry(entry, as_operand) for entry in (key if isinstance(key, tuple) else (key,))]
    kinds = {entry.dtype.kind if _is_array(entry) else None for entry in entries}
    if kinds <= {None}:
        return shapes.select(x, key=tuple(entries))
    if kinds == {"i"} and len(entries) <= x.ndim:
        return gathering.gather(x, *entries)
    return _mixed_index(x, entries, as_operand)


def _entry(entry: Any, as_operand: Callable[[Any], Tensor]) -> Any:
    """One part of a key as None, `...`, a slice, an int, or an operand of int64 or bool."""
    if entry is None or entry is Ellipsis or type(entry) is int:
        return entry
    if isinstance(entry, slice):
        ends = (entry.start, entry.stop, entry.step)
        return slice(*[None if end is None else operator.index(end) for end in ends])
    if isinstance(entry, int | np.integer) and type(entry) is not bool:
        return int(entry)
    if type(entry) is list and all(type(item) is int for item in entry):
        entry = np.array(entry, np.int64)
    index = as_operand(entry)
    if index.dtype.kind == "f":
        logic.require(
            logic.is_whole(index), message="an index must be a whole number", error=IndexError
        )
    return index if index.dtype.kind == "b" else astype(index, np.int64)


def _mixed_index(x: Tensor, entries: list[Any], as_operand: Callable[[Any], Tensor]) -> Tensor:
    """Slice first, bring the axes that arrays index to the front, and gather from those."""
    used = sum(map(_axes_used, entries))
    if used > x.ndim or sum(entry is Ellipsis for entry in entries) > 1:
        raise IndexError(f"too many indices for a tensor of shape {x.shape}")
    slices: list[Any] = []
    indices: dict[int, Tensor] = {}  # by axis of the sliced tensor
    for entry in entries:
        if entry is Ellipsis:
            slices += [_WHOLE_AXIS] * (x.ndim - used)
        elif entry is None or isinstance(entry, slice):
            slices.append(entry)
        else:
            axis = sum(part is not None for part in slices)
            for index in _integer_arrays(entry, x.shape[axis:]):
                indices[len(slices)] = as_operand(index)
                slices.append(_WHOLE_AXIS if _axes_used(entry) else None)
    is_whole = all(part == _WHOLE_AXIS for part in slices)
    sliced = x if is_whole else shapes.select(x, key=tuple(slices))
    result: Tensor = gathering.gather(
        moveaxis(sliced, [*indices], range(len(indices))), *indices.values()
    )

    # NumPy leaves the gathered axes in place if the arrays stood together, and in front if not.
    at = [place for place, entry in enumerate(entries) if _is_array(entry) or type(entry) is int]
    if at[-1] - at[0] >= len(at):
        return result
    gathered, first = max(index.ndim for index in indices.values()), min(indices)
    return moveaxis(result, range(gathered), range(first, first + gathered))


def _is_array(entry: Any) -> bool:
    return hasattr(entry, "dtype")


def _is_mask(entry: Any) -> bool:
    return _is_array(entry) and entry.dtype.kind == "b"


def _axes_used(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return int(entry.ndim) if _is_mask(entry) else 1


def _integer_arrays(entry: Any, lengths: tuple[int, ...]) -> tuple[Any, ...]:
    if not _is_mask(entry):
        return (np.int64(entry) if isinstance(entry, int) else entry,)
    if entry.shape != lengths[: entry.ndim]:
        raise IndexError(
            f"a mask of shape {entry.shape} cannot index axes of shape {lengths[: entry.ndim]}"
        )
    return np.atleast_1d(np.asarray(entry)).nonzero()
