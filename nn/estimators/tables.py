"""Preparing a raw table for a network: choosing how to hold it, and scaling it."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from nn.data import Array, checked_array, checked_source, rows_per_chunk, take_rows
from nn.layers.normalization import Standardize

Table: TypeAlias = Any  # an array, or a sparse array in CSR form

# A table is like word counts if it is this wide, with less than this share of it filled.
_MANY_COLUMNS, _MOSTLY_ZERO = 64, 1 / 8
_LARGEST_COUNT = 10
_ROWS_TO_JUDGE_SPREAD = 10


def is_mostly_zero(table: Table) -> bool:
    """This goes by the numbers, so an array and a sparse matrix of them train alike."""
    sample = table[:: 1 + table.shape[0] // 1000]
    filled = np.count_nonzero(sample.data if sparse.issparse(sample) else sample)
    rows, width = sample.shape
    return bool(width >= _MANY_COLUMNS and filled < _MOSTLY_ZERO * rows * width)


def as_dense(table: Table) -> Any:
    return table.toarray() if sparse.issparse(table) else table


def as_sparse(table: Table) -> Table:
    if sparse.issparse(table):
        return table
    length = rows_per_chunk(table)
    parts = [take_rows(table, slice(at, at + length)) for at in range(0, len(table), length)]
    return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")


def checked_table(x: Any) -> Table:
    """Finite numbers. A sparse table becomes a copy in floats, with each place listed once."""
    if not sparse.issparse(x):
        return checked_array(x, "X")
    checked_source(x, "X")
    table = sparse.csr_array(x, dtype=np.result_type(x.dtype, np.float32), copy=True)
    table.sum_duplicates()
    table.eliminate_zeros()
    return table


def scaler_with(mean: Array, std: Array, kind: type[Standardize] = Standardize) -> Standardize:
    layer = kind(len(mean))
    layer.load_state_dict({"mean": mean, "std": std})
    return layer


def measured(table: Table, weights: Array | None) -> Standardize:
    """A layer that standardizes the table, with each row counted as often as its weight says."""
    if sparse.issparse(table):
        return _measured_sparse(table, weights)
    if weights is None:
        return Standardize(table)
    scaler, rows = StandardScaler(), np.flatnonzero(weights)
    for part in np.array_split(rows, 1 + (len(rows) - 1) // rows_per_chunk(table)):
        scaler.partial_fit(take_rows(table, part).astype(np.float64), sample_weight=weights[part])
    return scaler_with(scaler.mean_, scaler.scale_)


def measured_at_first(table: Table, weights: Array | None) -> Standardize:
    """`measured`, for the first rows of a stream.

    A column that has varied in only a few rows may vary far more later, so it is never magnified.
    """
    scaler = measured(table, weights)
    if sparse.issparse(table) and table.shape[0] > _ROWS_TO_JUDGE_SPREAD:
        return scaler
    sample = as_dense(table[:: 1 + table.shape[0] // 1000]).astype(np.float64)
    varied = np.count_nonzero(sample != np.median(sample, axis=0), axis=0)
    mean = scaler.mean.data if len(sample) > _ROWS_TO_JUDGE_SPREAD else np.zeros(len(varied))
    reach = np.maximum(abs(sample - mean).max(axis=0), 1)
    return scaler_with(mean, np.where(varied >= _ROWS_TO_JUDGE_SPREAD, scaler.std.data, reach))


def _measured_sparse(table: Table, weights: Array | None) -> Standardize:
    """A rare word has next to no spread, and dividing by that would let it drown all the others.

    So only columns that most rows have are standardized, and the others are just kept from being
    huge. Rows of unit length, such as TF-IDF's, are scaled already.
    """
    if weights is not None:
        table, weights = table[np.flatnonzero(weights)], weights[weights > 0]
    rows, width = table.shape
    mean, std = np.zeros(width), np.ones(width)
    lengths = table.power(2).sum(axis=1)
    if not np.allclose(lengths[lengths > 0], 1, atol=1e-3):
        std = np.maximum(np.ravel(abs(table).max(axis=0).toarray()) / _LARGEST_COUNT, std)
        usual = np.flatnonzero(np.bincount(table.indices, minlength=width) > rows / 2)
        if len(usual):
            scaler = measured(table[:, usual].toarray(), weights)
            mean[usual], std[usual] = scaler.mean.data, scaler.std.data
    return scaler_with(mean, std)


def standardized(table: Table, scaler: Standardize, dtype: DTypeLike) -> Table:
    """A standardized copy, made with little memory beyond its own."""
    mean, std = scaler.mean.data, scaler.std.data
    if sparse.issparse(table):
        if mean.any():
            table = table - sparse.csr_array(np.ones((table.shape[0], 1))) @ as_sparse(mean[None])
        values = (table.data / std[table.indices]).astype(dtype)
        return sparse.csr_array((values, table.indices, table.indptr), table.shape)
    result, length = np.empty(table.shape, dtype), rows_per_chunk(table)
    for start in range(0, len(table), length):
        part = slice(start, start + length)
        np.divide(table[part] - mean, std, out=result[part])
    return result


def packed(table: Table) -> tuple[Array, Array]:
    """The columns in which some sparse rows have a number, as an array, and which they are."""
    columns, places = np.unique(table.indices, return_inverse=True)
    values = np.zeros((table.shape[0], len(columns)), table.dtype)
    values[np.repeat(np.arange(len(values)), np.diff(table.indptr)), places] = table.data
    return values, columns.astype(np.int64)
