"""Applying one elementwise update to many tensors, as optimizers do."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from autograd.mode import current_mode, no_grad
from autograd.primitives import Value
from autograd.tensor import Tensor

Rule: TypeAlias = Callable[..., Sequence[Any]]
Row: TypeAlias = Sequence[Tensor]

# A NumPy call has a fixed cost, so tensors up to this size are joined and updated as one.
_SMALL = 8192


def update_each(rule: Rule, rows: Sequence[Row | None], *numbers: Tensor) -> None:
    """For each row of tensors, compute `rule(*numbers, *row)` and assign the results to the row.

    The tensors of a row share a shape and a dtype, and a row of None is skipped. The results go to
    the row's first tensors; any left over, such as a gradient, are only read. Each of `numbers` is
    a scalar, or a vector with an element per row, and reaches the rule as a Python float would.

    The rule must treat each element alone, using operators and functions such as `np.sqrt`. It may
    be handed several tensors joined into one vector.
    """
    mode = current_mode()
    if mode.trace is not None or mode.anomaly is not None:
        _update_as_tensors(rule, rows, numbers)
        return
    columns = [x.tolist() if x.ndim else [x.item()] * len(rows) for x in numbers]
    alike: dict[tuple[Any, ...], list[Row]] = {}
    for row, *scalars in zip(rows, *columns, strict=True):
        if row is not None:
            first = row[0]._value
            alone = first.size > _SMALL and id(row)
            alike.setdefault((first.dtype, alone, *scalars), []).append(row)
    for (_, _, *scalars), group in alike.items():
        _update_joined(rule, group, scalars)


def _update_as_tensors(rule: Rule, rows: Sequence[Row | None], numbers: Row) -> None:
    """The plain meaning of `update_each`."""
    trace = current_mode().trace
    with no_grad():
        for index, row in enumerate(rows):
            if row is not None:
                scalars = [x[index] if x.ndim else x for x in numbers]
                floats = [x.item() if trace is None else trace.as_python_float(x) for x in scalars]
                results = rule(*floats, *[tensor.detach() for tensor in row])
                for tensor, result in zip(row, results, strict=False):
                    tensor.assign(result)


def _update_joined(rule: Rule, rows: list[Row], scalars: Sequence[float]) -> None:
    columns = list(zip(*rows, strict=True))
    for column, result in zip(columns, rule(*scalars, *map(joined, columns)), strict=False):
        vector, end = np.asarray(result, column[0].dtype), 0
        for tensor in column:
            start, end = end, end + tensor.size
            tensor._value = vector[start:end].reshape(tensor.shape)[()]


def joined(column: Row) -> Value:
    """These tensors' values, end to end. It is a copy, so a rule may write into it."""
    return np.concatenate([tensor._read() for tensor in column], axis=None)
