"""The NumPy values inside tensors. They are never written to, so a graph can safely keep them."""

import functools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

Value: TypeAlias = Any  # a NumPy array or scalar, or what an interpreter puts in its place
Shape: TypeAlias = tuple[int, ...]
Settings: TypeAlias = dict[str, Any]  # an operation's keyword arguments, such as its axis


def private_value(data: Any, dtype: DTypeLike | None = None) -> Value:
    """Copy a caller's data, so that nothing they do later can change it."""
    if hasattr(data, "_mask") and np.any(data._mask):
        raise ValueError("a tensor cannot hold masked elements; fill them with .filled(value)")
    array = np.array(data, order="C")
    if array.dtype.hasobject and all(isinstance(x, int | float | np.number) for x in array.flat):
        array = array.astype(np.float64)
    if array.dtype.kind not in "fiub":
        found = f"{type(data).__name__} of dtype {array.dtype}"
        raise TypeError(f"a tensor holds real numbers or booleans, not a {found}; convert it first")
    if dtype is None and array.dtype.kind != "b" and isinstance(data, int | list | tuple | range):
        dtype = np.float64
    return array.astype(held_dtype(array.dtype if dtype is None else np.dtype(dtype)), copy=False)[
        ()
    ]


@functools.cache
def held_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype that a tensor uses for this one. float16 would overflow at 256², so it widens."""
    if dtype.kind not in "fiub":
        raise TypeError(f"a tensor holds real numbers or booleans, not {dtype}")
    return np.dtype(np.float32 if dtype.type is np.float16 else dtype.type)
