"""Checking data that is in memory, or mapped into it, and saying where its faults are."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor
from nn.data.columns import column_labels

Array: TypeAlias = NDArray[Any]

# How much of an array is in hand at once.
CHUNK_BYTES = 2 * 2**20
_NUMBERS = (Real, Decimal, np.bool_)


def checked_array(data: Any, name: str = "x", *, first_row: int = 0) -> Array:
    """`data` as an array of finite numbers with a row per example, or an error that says where.

    `first_row` is the number of its first row, if it is a part of larger data.
    """
    array = data if type(data) is np.ndarray and not data.dtype.names else _as_array(data, name)
    if array.ndim == 0:
        raise TypeError(
            f"{name} must be an array, a list or a DataFrame with one row per example, "
            f"not a single {type(data).__name__}"
        )
    refuse_empty(array.shape, name)
    if array.dtype.kind not in "fiub":
        array = _as_floats(array, name, column_labels(data), first_row)
    if array.dtype.kind == "f" and (place := _first_non_finite(array)):
        shifted = (first_row + place[0], *place[1:])
        raise non_finite_error(name, array[place], shifted, column_labels(data))
    return array


def checked_pair(x: Any, y: Any, names: tuple[str, str] = ("x", "y")) -> tuple[Array, Array]:
    """Check two arrays, and that they have as many rows."""
    x, y = checked_array(x, names[0]), checked_array(y, names[1])
    refuse_other_lengths({names[0]: len(x), names[1]: len(y)})
    return x, y


def refuse_other_lengths(lengths: Mapping[str, int]) -> None:
    (first, rows), *others = lengths.items()
    for name, length in others:
        if length != rows:
            raise ValueError(
                f"{first} has {rows} rows but {name} has {length}; "
                "they need one row each per example"
            )


def refuse_empty(shape: tuple[int, ...], name: str) -> None:
    if 0 in shape:
        raise ValueError(f"{name} has no {'columns' if shape[0] else 'rows'}: its shape is {shape}")


def checked_weights(weights: Any, rows: int) -> Array:
    """Check that there is one weight per example, none negative and not all zero."""
    array = checked_array(weights, "sample_weight")
    if array.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"sample_weight needs shape ({rows},), one per row, not {array.shape}")
    if array.min() < 0 or array.max() == 0:
        raise ValueError("sample_weight must hold no negative weight, and one that is not zero")
    return array.reshape(rows).astype(np.float64)


def shaped_like(target: Any, prediction: Any) -> Any:
    """Give a target of shape (n,) or (n, 1) the shape of a prediction that is the other.

    A hand-written `prediction - target` would otherwise broadcast to (n, n) without a word.
    """
    shape = getattr(prediction, "shape", None)
    if shape is not None and (shape == (*target.shape, 1) or (*shape, 1) == target.shape):
        return target.reshape(shape)
    return target


def _as_array(data: Any, name: str) -> Array:
    if isinstance(data, Tensor):
        return np.asarray(data.data)
    if hasattr(data, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    if isinstance(data, np.ndarray) and hasattr(data, "_mask") and np.any(data._mask):
        raise ValueError(f"{name} has masked elements; drop their rows, or use .filled(value)")
    if hasattr(data, "columns") and hasattr(data, "iloc") and data.size:
        kinds = {dtype.kind for dtype in data.dtypes}
        plain = all(isinstance(dtype, np.dtype) for dtype in data.dtypes)
        if kinds <= set("fiub") and not (plain and len(kinds) == 1):
            # Left to itself, pandas would make a Python object of every number.
            return np.asarray(data.to_numpy(np.float64, na_value=np.nan))
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"the rows of {name} must all have the same shape: {error}") from None
    if array.dtype.names:
        return np.array(array.tolist(), dtype=object)
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        return np.array(data, dtype=object)  # one word has turned every number into text
    return array


def _as_floats(array: Array, name: str, columns: list[Any] | None, first_row: int) -> Array:
    if array.dtype.kind != "O" or not all(
        issubclass(kind, _NUMBERS) for kind in set(map(type, array.flat))
    ):
        for place, item in np.ndenumerate(array):
            if array.dtype.kind == "O" and isinstance(item, _NUMBERS):
                continue
            if isinstance(item, np.ndarray | list | tuple) and array.ndim == 1:
                return checked_array(array.tolist(), name)  # a column whose cells are the rows
            shown = item.item() if isinstance(item, np.str_ | np.bytes_) else item
            where = _describe((first_row + place[0], *place[1:]), columns)
            raise ValueError(
                f"{name} holds {shown!r} in {where}, which is not a real "
                "number. Fill in missing values, and encode text and dates as numbers "
                "(pandas.get_dummies for features, numpy.unique(y, return_inverse=True) for labels)"
            )
    return array.astype(np.float64)


def _first_non_finite(array: Array) -> tuple[Any, ...] | None:
    length = max(1, CHUNK_BYTES * len(array) // array.nbytes)
    for start in range(0, len(array), length):
        finite = np.isfinite(array[start : start + length])
        if np.count_nonzero(finite) < finite.size:
            row, *rest = np.unravel_index(finite.argmin(), finite.shape)
            return start + row, *rest
    return None


def non_finite_error(
    name: str, value: Any, place: tuple[Any, ...], columns: list[Any] | None
) -> ValueError:
    found = "NaN" if np.isnan(value) else "an infinity"
    return ValueError(
        f"{name} holds {found} in {_describe(place, columns)}; "
        "drop such rows, or fill in the values"
    )


def _describe(place: tuple[Any, ...], columns: list[Any] | None) -> str:
    row, *rest = map(int, place)
    if len(rest) == 1:
        return f"column {columns[rest[0]] if columns else rest[0]!r}, row {row}"
    return f"row {row}" + (f", at {tuple(rest)}" if rest else "")
