"""Turning data as people hold it (lists, DataFrames, memory maps, ...) into clean arrays.

`checked_array` and `checked_pair` find faults without copying an array. `take_rows` then makes
one clean batch at a time, so a large or memory-mapped array is never held twice.
"""

from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor

Array: TypeAlias = NDArray[Any]

# How much of an array is in hand at once.
CHUNK_BYTES = 2 * 2**20
_NUMBERS = (Real, Decimal, np.bool_)


def checked_array(data: Any, name: str = "x") -> Array:
    """`data` as an array of finite numbers with a row per example, or an error that says where."""
    columns = _column_names(data)
    array = _as_array(data, name)
    if array.ndim == 0:
        raise TypeError(
            f"{name} must be an array, a list or a DataFrame with one row per example, "
            f"not a single {type(data).__name__}"
        )
    if array.size == 0:
        missing = "columns" if len(array) else "rows"
        raise ValueError(f"{name} has no {missing}: its shape is {array.shape}")
    if array.dtype.kind not in "fiub":
        array = _as_floats(array, name, columns)
    if array.dtype.kind == "f":
        _refuse_non_finite(array, name, columns)
    return array


def checked_pair(x: Any, y: Any, names: tuple[str, str] = ("x", "y")) -> tuple[Array, Array]:
    """Check inputs and targets, and that there are as many of one as of the other."""
    x, y = checked_array(x, names[0]), checked_array(y, names[1])
    if len(x) != len(y):
        raise ValueError(
            f"{names[0]} has {len(x)} rows but {names[1]} has {len(y)}; "
            "they need one row each per example"
        )
    return x, y


def checked_weights(weights: Any, rows: int) -> Array:
    """Check that there is one weight per example, none negative and not all zero."""
    array = checked_array(weights, "sample_weight")
    if array.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"sample_weight needs shape ({rows},), one per row, not {array.shape}")
    if array.min() < 0 or array.max() == 0:
        raise ValueError("sample_weight must hold no negative weight, and one that is not zero")
    return array.reshape(rows).astype(np.float64)


def refuse_other_columns(x: Any, other: Any, name: str) -> None:
    """Columns are read by position, so two tables must not hold them in different orders."""
    ours, theirs = _column_names(x), _column_names(other)
    if ours and theirs and ours != theirs and set(ours) == set(theirs):
        raise ValueError(f"{name} has its columns in another order; select them as {ours}")


def take_rows(array: Array, rows: slice | Array = slice(None)) -> Array:
    """Some rows of a checked array: contiguous, and float32, float64 or int64.

    Booleans and short integers become floats, because arithmetic on them wraps around.
    """
    # `take` is the quicker, but it would first copy the whole of an array that is not contiguous.
    if isinstance(rows, slice) or not (array.flags.c_contiguous and array.flags.aligned):
        taken = array[rows]
    else:
        taken = array.take(rows, axis=0)
    if array.itemsize <= 2 or (array.dtype.kind == "f" and array.itemsize == 4):
        return np.ascontiguousarray(taken, np.float32)
    return np.ascontiguousarray(taken, np.int64 if array.dtype.kind == "i" else np.float64)


def rows_per_chunk(array: Array) -> int:
    """How many rows come to about `CHUNK_BYTES`, once taken."""
    return max(1, CHUNK_BYTES // (array[:1].size * max(array.itemsize, 4)))


def shaped_like(target: Any, prediction: Any) -> Any:
    """Give a target of shape (n,) or (n, 1) the shape of a prediction that is the other.

    A hand-written `prediction - target` would otherwise broadcast to (n, n) without a word.
    """
    shape = getattr(prediction, "shape", None)
    if shape is not None and (shape == (*target.shape, 1) or (*shape, 1) == target.shape):
        return target.reshape(shape)
    return target


def _column_names(data: Any) -> list[Any] | None:
    if isinstance(data, np.ndarray):
        return list(data.dtype.names) if data.dtype.names else None
    return list(data.columns) if hasattr(data, "columns") else None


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


def _as_floats(array: Array, name: str, columns: list[Any] | None) -> Array:
    if array.dtype.kind != "O" or not all(
        issubclass(kind, _NUMBERS) for kind in set(map(type, array.flat))
    ):
        for place, item in np.ndenumerate(array):
            if array.dtype.kind == "O" and isinstance(item, _NUMBERS):
                continue
            if isinstance(item, np.ndarray | list | tuple) and array.ndim == 1:
                return checked_array(array.tolist(), name)  # a column whose cells are the rows
            shown = item.item() if isinstance(item, np.str_ | np.bytes_) else item
            raise ValueError(
                f"{name} holds {shown!r} in {_describe(place, columns)}, which is not a real "
                "number. Fill in missing values, and encode text and dates as numbers "
                "(pandas.get_dummies for features, numpy.unique(y, return_inverse=True) for labels)"
            )
    return array.astype(np.float64)


def _refuse_non_finite(array: Array, name: str, columns: list[Any] | None) -> None:
    length = rows_per_chunk(array)
    for start in range(0, len(array), length):
        finite = np.isfinite(array[start : start + length])
        if not finite.all():
            row, *rest = np.unravel_index(finite.argmin(), finite.shape)
            place = (start + row, *rest)
            found = "NaN" if np.isnan(array[place]) else "an infinity"
            raise ValueError(
                f"{name} holds {found} in {_describe(place, columns)}; "
                "drop such rows, or fill in the values"
            )


def _describe(place: tuple[Any, ...], columns: list[Any] | None) -> str:
    row, *rest = map(int, place)
    if len(rest) == 1:
        return f"column {columns[rest[0]] if columns else rest[0]!r}, row {row}"
    return f"row {row}" + (f", at {tuple(rest)}" if rest else "")
