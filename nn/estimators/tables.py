"""Preparing a raw table for a network."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.preprocessing import StandardScaler

from nn.data import Array, rows_per_chunk, take_rows
from nn.layers.normalization import Standardize

_MOST_DENSE_BYTES = 2**31


def densified(x: Any) -> Any:
    """A sparse matrix, such as a one-hot encoder makes, as an array."""
    if not hasattr(x, "toarray"):
        return x
    if (size := x.shape[0] * x.shape[1] * x.dtype.itemsize) > _MOST_DENSE_BYTES:
        raise ValueError(
            f"this sparse X of shape {x.shape} would take {size / 2**30:.1f} GiB as an array, and "
            "the limit is 2 GiB; reduce its columns first, as with TruncatedSVD"
        )
    return x.toarray()


def measured(table: Array, weights: Array | None) -> Standardize:
    """A layer that standardizes the table, with each row counted as often as its weight says."""
    if weights is None:
        return Standardize(table)
    layer, scaler = Standardize(table.shape[1]), StandardScaler()
    rows = np.flatnonzero(weights)
    for part in np.array_split(rows, 1 + (len(rows) - 1) // rows_per_chunk(table)):
        scaler.partial_fit(take_rows(table, part).astype(np.float64), sample_weight=weights[part])
    layer.load_state_dict({"mean": scaler.mean_, "std": scaler.scale_})
    return layer


def standardized(table: Array, scaler: Standardize, dtype: DTypeLike) -> Array:
    """A standardized copy, made a chunk at a time."""
    result, length = np.empty(table.shape, dtype), rows_per_chunk(table)
    for start in range(0, len(table), length):
        part = slice(start, start + length)
        result[part] = scaler(take_rows(table, part)).data
    return result
