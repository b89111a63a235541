"""Rows that are read when they are needed: from an array, a sparse matrix or a file."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from autograd import Tensor
from nn.data.arrays import CHUNK_BYTES, Array, checked_array, non_finite_error, refuse_empty
from nn.data.columns import column_labels

_MOST_ROWS_PER_READ = 1024


class LazyRows:
    """Data that looks like an array, and gives some rows as one when indexed."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.shape, self.ndim, self.size = shape, len(shape), math.prod(shape)
        self.dtype, self.itemsize = dtype, dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Array) -> Array:
        wanted = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        return self._read(wanted.ravel()).reshape(*wanted.shape, *self.shape[1:])

    def _read(self, rows: Array) -> Array:
        raise NotImplementedError


class SparseRows(LazyRows):
    """A SciPy sparse matrix. Only the rows that are asked for become dense."""

    def __init__(self, matrix: Any, name: str) -> None:
        refuse_empty(matrix.shape, name)
        if matrix.dtype.kind not in "fiub" or len(matrix.shape) != 2:
            raise ValueError(
                f"a sparse {name} must be a matrix of real numbers, not {matrix.dtype} of shape "
                f"{matrix.shape}"
            )
        super().__init__(matrix.shape, matrix.dtype)
        self.matrix = matrix = matrix.tocsr()
        if not (finite := np.isfinite(matrix.data)).all():
            at = finite.argmin()
            row = np.searchsorted(matrix.indptr, at, side="right") - 1
            raise non_finite_error(name, matrix.data[at], (row, matrix.indices[at]), None)

    def _read(self, rows: Array) -> Array:
        return np.asarray(self.matrix[rows].astype(clean_dtype(self.dtype)).toarray())


class SlicedRows(LazyRows):
    """Anything that gives rows for `data[start:stop]`, such as an HDF5 or Zarr dataset."""

    def __init__(self, data: Any, name: str) -> None:
        self._data, self._name = data, name
        length = data.shape[0] if hasattr(data, "shape") else len(data)
        refuse_empty((length, *getattr(data, "shape", ())[1:]), name)
        first = self._slice(0, 1)
        super().__init__((length, *first.shape[1:]), first.dtype)
        self._span = min(rows_per_chunk(self), _MOST_ROWS_PER_READ)
        for start in range(0, length, self._span):  # so that a fault shows before training starts
            dtype = self._slice(start, min(start + self._span, length)).dtype
            self.dtype = np.promote_types(self.dtype, dtype)
        self.itemsize = self.dtype.itemsize

    def _slice(self, start: int, stop: int) -> Array:
        part = checked_array(self._data[start:stop], self._name, first_row=start)
        if len(part) != stop - start:
            raise ValueError(
                f"{self._name}[{start}:{stop}] must give {stop - start} rows, not {len(part)}"
            )
        return part

    def _read(self, rows: Array) -> Array:
        """Go through the file forwards, with one read for the rows that lie close together."""
        result = np.empty((len(rows), *self.shape[1:]), self.dtype)
        order = np.argsort(rows)
        for places in np.split(order, 1 + np.flatnonzero(np.diff(rows[order] // self._span))):
            near = rows[places]
            result[places] = self._slice(int(near[0]), int(near[-1]) + 1)[near - near[0]]
        return result


Source: TypeAlias = Array | LazyRows


def checked_source(data: Any, name: str = "x") -> Source:
    """As `checked_array`, but sparse data stays sparse, and data in a file stays there."""
    if isinstance(data, LazyRows):
        return data
    if hasattr(data, "tocsr"):
        return SparseRows(data, name)
    return SlicedRows(data, name) if _is_read_by_slices(data) else checked_array(data, name)


def _is_read_by_slices(data: Any) -> bool:
    if isinstance(data, np.ndarray | Tensor | Sequence) or not hasattr(data, "__getitem__"):
        return False
    is_table = hasattr(data, "iloc") or (column_labels(data) and not hasattr(data, "dtype"))
    if is_table or hasattr(type(data), "__dlpack__"):  # those are in memory
        return False
    if hasattr(data, "shape"):
        return len(data.shape) > 0
    try:
        return len(data) > 0 and len(data[0:1]) == 1
    except (TypeError, KeyError):  # it takes only single indices
        return False


def clean_dtype(dtype: np.dtype[Any]) -> type:
    """Booleans and short integers become floats, because arithmetic on them wraps around."""
    if dtype.itemsize <= 2 or (dtype.kind == "f" and dtype.itemsize == 4):
        return np.float32
    return np.int64 if dtype.kind == "i" else np.float64


def take_rows(source: Source, rows: slice | Array = slice(None)) -> Array:
    """Some rows of checked data: contiguous, and float32, float64 or int64."""
    # `take` is the quicker, but it would first copy the whole of an array that is not contiguous.
    if isinstance(rows, slice) or isinstance(source, LazyRows) or not _is_packed(source):
        taken = source[rows]
    else:
        taken = source.take(rows, axis=0)
    return np.ascontiguousarray(taken, clean_dtype(source.dtype))


def rows_per_chunk(source: Source, size: int = CHUNK_BYTES) -> int:
    """How many rows come to about `size` bytes, once taken."""
    return max(1, size // (math.prod(source.shape[1:]) * max(source.itemsize, 4)))


def chunks(source: Source) -> Iterator[Array]:
    """All the rows in order, a few megabytes at a time."""
    length = rows_per_chunk(source)
    for start in range(0, len(source), length):
        yield take_rows(source, slice(start, start + length))


def _is_packed(array: Array) -> bool:
    return array.flags.c_contiguous and array.flags.aligned
