"""A tensor as a Python number, a NumPy array or text. None of them drops a gradient unasked."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.interop.read_only import read_only
from autograd.interop.spellings import Size
from autograd.mode import current_mode
from autograd.primitive import Primitive
from autograd.values import Shape, Value

if TYPE_CHECKING:
    from autograd.tensor import Tensor


class StandIn:
    """What an interpreter puts in a value's place. It has a shape, but cannot be read."""

    __slots__ = ("dtype", "example", "shape")
    shape: Shape
    dtype: np.dtype[Any]
    example: Value  # numbers to print

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def item(self, *args: object, **kwargs: object) -> NoReturn:
        """Raise, saying why there is no one value."""
        raise NotImplementedError

    def note_text(self) -> None:
        """Called when its example's numbers are written into a string."""

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        self.item()


def shown(value: Value) -> NDArray[Any]:
    """The numbers to print for a value."""
    return shown(value.example) if isinstance(value, StandIn) else np.asarray(value)


def _for_text(x: Tensor) -> NDArray[Any]:
    if isinstance(value := x._value, StandIn):
        value.note_text()
    return shown(value)


def attribute(getter: Callable[[Tensor], Any]) -> Any:
    return property(getter)


def size(x: Tensor) -> int:
    """The number of elements."""
    return Size(math.prod(x.shape))


def strides(x: Tensor) -> Shape:
    """The bytes from one element to the next, along each axis."""
    every = shown(x._value).strides
    return every[len(every) - x.ndim :]


def length(x: Tensor) -> int:
    if not x.shape:
        raise TypeError("a tensor of rank 0 has no length and no rows")
    return x.shape[0]


def contains(x: Tensor, value: Any) -> bool:
    return bool((x == value).any())


def comparing(primitive: Primitive) -> Any:
    """`==` or `!=`, which leave to Python a comparison with anything that is not numbers."""

    def operator(x: Tensor, other: object) -> Any:
        if isinstance(other, int | float | list | tuple | range) or hasattr(other, "__array__"):
            return primitive(x, other)
        return NotImplemented

    return operator


def data(x: Tensor) -> Any:
    value = x._value
    return x.detach() if isinstance(value, StandIn) else read_only(value)


def numpy(x: Tensor) -> NDArray[Any]:
    """A copy of the value."""
    return np.array(x._value, order="C")


def item(x: Tensor) -> Any:
    """The only element, as a Python number."""
    if math.prod(x.shape) != 1:
        raise ValueError(f"a tensor of shape {x.shape} is not one number; index or sum it")
    return x._value.item()


def tolist(x: Tensor) -> Any:
    """The value as nested lists of Python numbers."""
    return x.numpy().tolist()


def refuse_to_detach(x: Tensor, action: str) -> None:
    if x._requires_grad and current_mode().grad_enabled:
        raise TypeError(
            f"{action} would silently cut this tensor off from its gradient. Use autograd's "
            "functions (autograd.exp, autograd.stack, ...) to keep the gradient, or "
            ".item() or .detach() to drop it on purpose"
        )


def to_float(x: Tensor) -> float:
    refuse_to_detach(x, "Converting to a float")
    return float(x.item())


def to_int(x: Tensor) -> int:
    return int(x.item())


def rounded(x: Tensor, digits: int | None = None) -> Any:
    return round(x.item(), digits)


def to_index(x: Tensor) -> int:
    if x.ndim or x.dtype.kind not in "iu":
        raise TypeError("only an integer tensor of rank 0 is an index; use int(x)")
    return int(x)


def to_bool(x: Tensor) -> bool:
    if x.size != 1:
        raise ValueError(f"shape {x.shape} has no single truth value; use .any() or .all()")
    return bool(x.item())


def to_array(x: Tensor, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
    refuse_to_detach(x, "Converting to a NumPy array")
    return np.array(read_only(x._value), dtype, copy=copy is not False)


def formatted(x: Tensor, spec: str) -> str:
    if not spec:
        return str(x)
    value = _for_text(x)
    if value.size == 1:
        return format(value.item(), spec)
    return np.array2string(value, separator=", ", formatter={"all": lambda x: format(x, spec)})


def describe(x: Tensor) -> str:
    opening = f"{type(x).__name__}("
    parts = [np.array2string(_for_text(x), separator=", ", prefix=opening)]
    if x.dtype != np.float64:
        parts.append(f"dtype={x.dtype}")
    if x.primitive is not None:
        parts.append(f"op={x.primitive.name}")
    elif x._requires_grad:
        parts.append("requires_grad=True")
    if x.name is not None:
        parts.append(f"name={x.name!r}")
    return f"{opening}{', '.join(parts)})"
