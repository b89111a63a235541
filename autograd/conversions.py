"""A tensor as a Python number, a NumPy array or text. None of them drops a gradient unasked."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.graph import Node
from autograd.mode import current_mode
from autograd.operand import Operand
from autograd.primitives import Value
from autograd.values import read_only


class Conversions(Node):
    __slots__ = ("name",)
    name: str | None

    def _read(self) -> Value:
        raise NotImplementedError

    def numpy(self) -> NDArray[Any]:
        """A copy of the value."""
        return np.array(self._read(), order="C")

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            raise ValueError(f"a tensor of shape {self.shape} is not one number; index or sum it")
        return self._read().item()

    def tolist(self) -> Any:
        """The value as nested lists of Python numbers."""
        return self.numpy().tolist()

    def _refuse_to_detach(self, action: str) -> None:
        self._read()
        if self._requires_grad and current_mode().grad_enabled:
            raise TypeError(
                f"{action} would silently cut this tensor off from its gradient. Use autograd's "
                "functions (autograd.exp, autograd.stack, ...) to keep the gradient, or "
                ".item() or .detach() to drop it on purpose"
            )

    def __float__(self) -> float:
        self._refuse_to_detach("Converting to a float")
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError("only an integer tensor of rank 0 is an index; use int(x)")
        return int(self)

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"shape {self.shape} has no single truth value; use .any() or .all()")
        return bool(self.item())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        self._refuse_to_detach("Converting to a NumPy array")
        return np.array(read_only(self._read()), dtype, copy=copy is not False)

    def _shown(self) -> Value:
        """The numbers to print. While a function is traced, they are those of that one call."""
        value = self._read()
        return value._value if isinstance(value, Operand) else value

    def __format__(self, spec: str) -> str:
        if not spec:
            return str(self)
        value = np.asarray(self._shown())
        if value.size == 1:
            return format(value.item(), spec)
        return np.array2string(value, separator=", ", formatter={"all": lambda x: format(x, spec)})

    def __repr__(self) -> str:
        opening = f"{type(self).__name__}("
        parts = [np.array2string(np.asarray(self._shown()), separator=", ", prefix=opening)]
        if self.dtype != np.float64:
            parts.append(f"dtype={self.dtype}")
        if self.primitive is not None:
            parts.append(f"op={self.primitive.name}")
        elif self._requires_grad:
            parts.append("requires_grad=True")
        if self.name is not None:
            parts.append(f"name={self.name!r}")
        return f"{opening}{', '.join(parts)})"
