"""NumPy's own functions, called on tensors."""

from typing import Any

from autograd import functions
from autograd.primitives import PRIMITIVES
from autograd.tensor import Tensor


def _ufunc(self: Tensor, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    name = {"absolute": "abs"}.get(ufunc.__name__, ufunc.__name__)
    if method == "__call__" and not options and name in PRIMITIVES:
        return functions.apply(PRIMITIVES[name], *inputs)
    return NotImplemented


Tensor.__array_ufunc__ = _ufunc
