"""Python's operators, each spelled as a primitive. Tensors and tracers both inherit them."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any, Self, TypeVar

import numpy as np

from autograd.errors import ShapeError
from autograd.primitives import Primitive, Recorder, Settings, Shape, Value, logic, products
from autograd.primitives import elementwise as each
from autograd.primitives.shapes import transpose

T = TypeVar("T", bound="Operand")
NO_SETTINGS: Settings = {}


def _of_value(name: str) -> Any:
    return property(attrgetter(f"_value.{name}"), doc=f"The value's `{name}`, as in NumPy.")


def _unary(primitive: Primitive) -> Callable[[T], T]:
    return lambda self: self._apply(primitive, (self,), NO_SETTINGS)


def _binary(primitive: Primitive) -> Callable[[T, Any], T]:
    return lambda self, other: self._apply(primitive, (self, other), NO_SETTINGS)


def _reflected(primitive: Primitive) -> Callable[[T, Any], T]:
    return lambda self, other: self._apply(primitive, (other, self), NO_SETTINGS)


class Operand(Recorder):
    """Something with a value, a shape and arithmetic."""

    __slots__ = ("_value",)
    _value: Value

    # Read in C, which takes half as long as a method would.
    shape: Shape = _of_value("shape")
    ndim: int = _of_value("ndim")
    size: int = _of_value("size")
    dtype: np.dtype[Any] = _of_value("dtype")
    strides: Shape = _of_value("strides")

    @property
    def mT(self) -> Self:
        """The value with its last two axes exchanged."""
        if self.ndim < 2:
            raise ShapeError(
                f".mT needs two axes or more, not shape {self.shape}: reshape it first"
            )
        axes = (*range(self.ndim - 2), self.ndim - 1, self.ndim - 2)
        return self._apply(transpose, (self,), {"axes": axes})

    __neg__, __pos__ = _unary(each.negative), _unary(each.identity)
    __abs__, __invert__ = _unary(each.absolute), _unary(logic.invert)
    __add__, __radd__ = _binary(each.add), _reflected(each.add)
    __sub__, __rsub__ = _binary(each.subtract), _reflected(each.subtract)
    __mul__, __rmul__ = _binary(each.multiply), _reflected(each.multiply)
    __truediv__, __rtruediv__ = _binary(each.divide), _reflected(each.divide)
    __pow__, __rpow__ = _binary(each.power), _reflected(each.power)
    __mod__, __rmod__ = _binary(each.remainder), _reflected(each.remainder)
    __floordiv__, __rfloordiv__ = _binary(logic.floor_divide), _reflected(logic.floor_divide)
    __matmul__, __rmatmul__ = _binary(products.matmul), _reflected(products.matmul)
    __and__, __rand__ = _binary(logic.bitwise_and), _reflected(logic.bitwise_and)
    __or__, __ror__ = _binary(logic.bitwise_or), _reflected(logic.bitwise_or)
    __xor__, __rxor__ = _binary(logic.bitwise_xor), _reflected(logic.bitwise_xor)
    __lt__, __le__ = _binary(logic.less), _binary(logic.less_equal)
    __gt__, __ge__ = _binary(logic.greater), _binary(logic.greater_equal)

    def __eq__(self, other: object) -> Self:  # type: ignore[override]
        return self._compare(logic.equal, other)

    def __ne__(self, other: object) -> Self:  # type: ignore[override]
        return self._compare(logic.not_equal, other)

    def _compare(self, primitive: Primitive, other: object) -> Self:
        if isinstance(other, _COMPARABLE) or hasattr(other, "__array__"):
            return self._apply(primitive, (self, other), NO_SETTINGS)
        return NotImplemented  # type: ignore[no-any-return]

    __hash__ = object.__hash__  # by identity, so that tensors can be keys


_COMPARABLE = (Operand, int, float, list, tuple, range)
