"""The NumPy values inside tensors. They are never written to, so a graph can safely keep them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import DTypeLike

from autograd.errors import ShapeError
from autograd.primitives import Value, elementwise, logic, shapes

# glibc hands freed memory back to the kernel, until it has seen one large block freed. Without
# this, each training step pays page faults for its whole graph. The block is never touched.
np.empty(31 * 2**20, np.uint8)

ITEM_WRITE = (
    "a tensor's elements cannot be set one by one, because graphs keep the values they saw. "
    "Write `x = autograd.where(mask, new, x)`, or for a leaf: "
    "`values = x.numpy(); values[i] = new; x.assign(values)`"
)
_EVERYDAY_SCALARS = {np.float32, np.float64, np.int64, np.bool_}
_EVERYDAY_DTYPES = set(map(np.dtype, _EVERYDAY_SCALARS))


def private_value(data: Any, dtype: DTypeLike | None = None) -> Value:
    """Copy a caller's data, so that nothing they do later can change it."""
    if dtype is None:
        given = type(data)
        if given is ndarray and data.ndim and data.dtype in _EVERYDAY_DTYPES:
            return data.copy()
        if given is float:
            return np.float64(data)
        if given in _EVERYDAY_SCALARS:
            return data
    if hasattr(data, "_mask") and np.any(data._mask):
        raise ValueError("a tensor cannot hold masked elements; fill them with .filled(value)")
    array = np.array(data, order="C")
    kind = array.dtype.kind
    if kind == "O" and all(isinstance(item, int | float | np.number) for item in array.flat):
        array, kind = array.astype(np.float64), "f"
    if kind not in "fiub" or (dtype is not None and np.dtype(dtype).kind not in "fiub"):
        found = f"{type(data).__name__} of dtype {array.dtype if dtype is None else dtype}"
        raise TypeError(f"a tensor holds real numbers or booleans, not a {found}; convert it first")
    if dtype is not None:
        array = array.astype(dtype, copy=False)
    elif kind != "b" and isinstance(data, int | list | tuple | range):
        array = array.astype(np.float64, copy=False)
    elif not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    return array if array.ndim else array[()]


def conformed(value: Value, like: Value, action: str) -> Value:
    """`value` in the shape and dtype of `like`. One number fills the shape."""
    if value.dtype != like.dtype:
        if value.dtype.kind == "f" and like.dtype.kind != "f":
            message = f"{action}: a tensor of {like.dtype} cannot hold fractions; make it float"
            logic.require(logic.is_whole(value), message=message, error=TypeError)
        value = elementwise.astype(value, dtype=like.dtype)
    if value.shape == like.shape:
        return value
    if value.ndim:
        raise ShapeError(f"{action} needs shape {like.shape}, not {value.shape}")
    return shapes.broadcast_to(value, shape=like.shape)


def _rebinding(name: str) -> Callable[[Any, Any], Any]:
    def operator(self: Any, other: Any) -> Any:
        if self.flags.writeable:  # a copy, which is the caller's own
            return getattr(ndarray, f"__i{name}__")(self, other)
        return getattr(np.asarray(self), f"__{name}__")(other)

    return operator


class ReadOnlyArray(ndarray[Any, Any]):
    """What `.data` returns. `-=` makes a new array, which Python then stores back in `.data`."""

    __iadd__, __isub__, __imul__ = _rebinding("add"), _rebinding("sub"), _rebinding("mul")
    __itruediv__, __ipow__ = _rebinding("truediv"), _rebinding("pow")
    __ifloordiv__, __imod__ = _rebinding("floordiv"), _rebinding("mod")

    def __setitem__(self, key: Any, value: Any) -> None:
        if not self.flags.writeable:
            raise ValueError(ITEM_WRITE)
        super().__setitem__(key, value)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "at" and not inputs[0].flags.writeable:  # NumPy would ignore the flag
            raise ValueError(ITEM_WRITE)
        if "out" in options:
            options["out"] = tuple(map(_plain, options["out"]))
        options = {name: _plain(option) for name, option in options.items()}
        return getattr(ufunc, method)(*map(_plain, inputs), **options)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _plain(item: Any) -> Any:
    return np.asarray(item) if isinstance(item, ReadOnlyArray) else item


def read_only(value: Value) -> Value:
    if not isinstance(value, ndarray):
        return value
    view = value.view(ReadOnlyArray)
    view.flags.writeable = False
    return view
