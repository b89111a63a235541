"""What stands for a float while a function is traced."""

import sys
from typing import Any

from autograd.interop.origins import Origin, origin_of
from autograd.tensor import Tensor


class Number(Tensor):
    """A float argument, or arithmetic on one. Unlike the float, it does not fix the program.

    Wherever a tensor would answer otherwise than the float, as a dict's key or as text, it counts
    as reading the value. The function is then traced again, with the float itself.
    """

    __slots__ = ()

    def __hash__(self) -> int:
        if origin_of(sys._getframe(1).f_globals.get("__name__")) is not Origin.OURS:
            self.item()
        return object.__hash__(self)

    def __repr__(self) -> str:
        return repr(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec)

    def __getattr__(self, name: str) -> Any:
        if hasattr(float, name):
            self.item()
        raise AttributeError(f"a float has no attribute {name!r}")
