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
_SMALL = 4096
# Larger ones go a block at a time, so that the rule's temporaries stay in the processor's cache.
_BLOCK_BYTES = 96 * 1024


def update_each(rule: Rule, rows: Sequence[Row | None], *numbers: Tensor) -> None:
    """For each row of tensors, compute `rule(*numbers, *row)` and assign the results to the row.

    The tensors of a row share a shape and a dtype, and a row of None is skipped. The results go to
    the row's first tensors; any left over, such as a gradient, are only read. Each of `numbers` is
    a scalar, or a vector with an element per row, and reaches the rule as a Python float would.

    The rule must treat each element alone, using operators and functions such as `np.sqrt`. It may
    be handed pieces of tensors, or several joined together.
    """
    mode = current_mode()
    if mode.trace is not None or mode.anomaly is not None:
        _update_as_tensors(rule, rows, numbers)
        return
    columns = [x.tolist() if x.ndim else [x.item()] * len(rows) for x in numbers]
    small: dict[tuple[Any, ...], list[Row]] = {}
    for row, *scalars in zip(rows, *columns, strict=True):
        if row is None:
            continue
        first = row[0]._value
        if first.size <= _SMALL:
            small.setdefault((first.dtype, *scalars), []).append(row)
        else:
            _update_in_blocks(rule, row, scalars)
    for (_, *scalars), alike in small.items():
        _update_joined(rule, alike, scalars)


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


def _update_joined(rule: Rule, rows: list[Row], scalars: list[float]) -> None:
    columns = list(zip(*rows, strict=True))
    joined = [np.concatenate([x._read() for x in column], axis=None) for column in columns]
    for column, before, result in zip(columns, joined, rule(*scalars, *joined), strict=False):
        result = result.astype(before.dtype, copy=False)
        start = 0
        for tensor in column:
            old = tensor._value
            end = start + old.size
            tensor._value = result[start:end].reshape(old.shape) if old.ndim else result[start]
            start = end


def _update_in_blocks(rule: Rule, row: Row, scalars: list[float]) -> None:
    flat = [tensor._read().ravel() for tensor in row]
    length = _BLOCK_BYTES // flat[0].itemsize
    updated: list[Value] = []
    for start in range(0, flat[0].size, length):
        block = slice(start, start + length)
        results = rule(*scalars, *[values[block] for values in flat])
        updated = updated or [np.empty_like(values) for values in flat[: len(results)]]
        for values, result in zip(updated, results, strict=True):
            values[block] = result
    for tensor, values in zip(row, updated, strict=False):
        tensor._value = values.reshape(tensor.shape)
