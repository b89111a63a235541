"""Applying one update to many tensors, as optimizers do."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from autograd.interop.origins import is_ours
from autograd.mode import NUMPY, current_mode, no_grad
from autograd.tensor import Tensor


def update_each(
    rule: Callable[..., Sequence[Any]], rows: Sequence[Sequence[Tensor] | None], *numbers: Tensor
) -> None:
    """For each row of tensors, compute `rule(*numbers, *row)` and assign the results to the row.

    A row of None is skipped. The results go to the row's first tensors; any left over, such as a
    gradient, are only read. Each of `numbers` is a scalar, or a vector with an element per row, and
    reaches the rule as a Python float would. The rule gets the row as NumPy arrays, or as
    tensors under `compile` and `detect_anomaly`.
    """
    handed: Callable[[Tensor], Any] = attrgetter("_value")
    store: Callable[[Tensor, Any], None] = _store
    if current_mode().interpreter is not NUMPY:
        handed, store = Tensor.detach, Tensor.assign
    elif not is_ours(rule):  # it may write into its arguments, or later into what it returns
        handed, store = Tensor.numpy, Tensor.assign
    with no_grad():
        columns = [map(_as_float, x) if x.ndim else [_as_float(x)] * len(rows) for x in numbers]
        for row, *floats in zip(rows, *columns, strict=True):
            if row is not None:
                results = rule(*floats, *map(handed, row))
                if not isinstance(results, tuple | list) or len(results) > len(row):
                    raise TypeError(
                        "an update returns a tuple of the new values, the parameter's first. For "
                        "one value, mind the comma: `return (w - lr * g,)`"
                    )
                for tensor, result in zip(row, results, strict=False):
                    store(tensor, result)


def _store(tensor: Tensor, result: Any) -> None:
    old = tensor._value
    if type(result) is np.ndarray and (result.shape, result.dtype) == (old.shape, old.dtype):
        tensor._value = result[()]  # the rule made it, so it needs no copy
    else:
        tensor.assign(result)


def _as_float(x: Tensor) -> Any:
    trace = current_mode().trace
    return float(x.item()) if trace is None else trace.as_python_float(x)
