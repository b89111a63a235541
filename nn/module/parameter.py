"""`Parameter`: a tensor that a module learns."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd import Tensor


class Parameter(Tensor):
    """A tensor that a module learns. Float arrays keep their dtype; all else becomes float32."""

    __slots__ = ()

    def __init__(
        self,
        data: Any,
        requires_grad: bool = True,
        *,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        if dtype is None and np.dtype(getattr(data, "dtype", int)).kind != "f":
            dtype = np.float32
        data = data.detach() if isinstance(data, Tensor) else data
        # Frozen only afterwards, so that the engine knows it as learned, and `+=` treats it so.
        can_learn = dtype is None or np.dtype(dtype).kind == "f"
        super().__init__(data, requires_grad or can_learn, name=name, dtype=dtype)
        self.requires_grad = requires_grad
