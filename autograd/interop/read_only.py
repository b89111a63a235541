"""What `.data` gives: an array that cannot be written to, and says what to do instead."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from autograd.values import Value

ITEM_WRITE = (
    "a tensor's elements cannot be set one by one, because graphs keep the values they saw. "
    "Write `x = autograd.where(mask, new, x)`, or for a leaf: "
    "`values = x.numpy(); values[i] = new; x.assign(values)`"
)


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
