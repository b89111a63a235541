"""Running a model on any amount of data."""

from typing import Any

import numpy as np

from autograd import as_tensor, trees
from nn.data import (
    Array,
    Inputs,
    call_with,
    checked_inputs,
    row_count,
    rows_per_chunk,
    sources_of,
    take_inputs,
)
from nn.layers.common import whole_number
from nn.module import Module
from nn.module import evaluating as evaluating
from nn.training.suiting import inputs_for, refuse_unknown_columns
from nn.training.suiting import refuse_unless_module as refuse_unless_module

# Images and sequences grow many times over inside a model, so fewer of them go at once.
_TABLE_ROWS, _OTHER_ROWS = 1024, 64
_MOST_BATCH_BYTES = 16 * 2**20


def predict(model: Module, x: Any, *, batch_size: int | None = None) -> Any:
    """The model's outputs as an array, computed in batches, in evaluation mode, with no graph.

    `x` is anything that `fit` takes. The model is not changed, so threads may share it. Several
    outputs come as a tuple or dict of arrays.
    """
    refuse_unless_module(model, "predict")
    if batch_size is not None:
        batch_size = whole_number("batch_size", batch_size)
    refuse_unknown_columns(model, x)
    return outputs(model, inputs_for(model, checked_inputs(x)), batch_size=batch_size)


def outputs(
    model: Module, x: Inputs, rows: Array | None = None, batch_size: int | None = None
) -> Any:
    """The model applied to some or all rows of checked inputs."""
    total = row_count(x) if rows is None else len(rows)
    size = min(total, batch_size or _batch_size(x))

    def run(start: int, stop: int) -> tuple[Any, list[Array]]:
        part = slice(start, stop)
        output = call_with(model, take_inputs(x, part if rows is None else rows[part]))
        return output, _arrays(output, stop - start)

    with evaluating(model):
        output, arrays = run(0, size)
        # A recurrent layer's state is (layers, batch, features). Another batch size tells which.
        is_unclear = size < total and any(a.shape[:-1] == (size, size) for a in arrays[1:])
        axes = (
            _batch_axes(run(0, size + 1)[1], size + 1) if is_unclear else _batch_axes(arrays, size)
        )
        results = [
            np.empty((*a.shape[:axis], total, *a.shape[axis + 1 :]), a.dtype)
            for a, axis in zip(arrays, axes, strict=True)
        ]
        for start in range(0, total, size):
            stop = min(start + size, total)
            arrays = run(start, stop)[1] if start else arrays
            for result, array, axis in zip(results, arrays, axes, strict=True):
                place = result[:, start:stop] if axis else result[start:stop]
                if array.shape != place.shape:
                    raise ValueError(
                        f"the model must return one row for each row of x, but for "
                        f"{stop - start} rows it returned shape {array.shape}"
                    )
                place[...] = array
    filled = iter(results)
    packed = trees.map_leaves(lambda leaf: None if leaf is None else next(filled), output)
    return tuple(packed) if isinstance(packed, list) else packed


def _arrays(output: Any, rows: int) -> list[Array]:
    arrays = [np.asarray(as_tensor(x).data) for x in trees.leaves(output) if x is not None]
    if rows > 1:
        return arrays
    # `squeeze()` takes the batch's axis too.
    axes = _batch_axes(arrays, rows)
    return [
        a if axis or a.shape[:1] == (1,) else a[None] for a, axis in zip(arrays, axes, strict=True)
    ]


def _batch_axes(arrays: list[Array], rows: int) -> list[int]:
    """The first axis, except in a further output that has the rows on its second of three."""
    return [
        int(at > 0 and a.ndim == 3 and a.shape[0] != rows and a.shape[1] == rows)
        for at, a in enumerate(arrays)
    ]


def _batch_size(x: Inputs) -> int:
    sizes = []
    for source in sources_of(x):
        table_rows = _TABLE_ROWS if source.dtype.kind == "f" else _TABLE_ROWS // 2  # tokens, maybe
        sizes += [_OTHER_ROWS if source.ndim > 2 else table_rows]
        sizes += [rows_per_chunk(source, _MOST_BATCH_BYTES)]
    return min(sizes)
