"""Running a model on any amount of data."""

from typing import Any

import numpy as np

from autograd import Tensor, as_tensor, trees
from nn.data import (
    Array,
    Inputs,
    Source,
    checked_inputs,
    row_count,
    rows_per_chunk,
    sources_of,
    take_inputs,
)
from nn.layers.common import whole_number
from nn.module import Module
from nn.training.predictor import Predictor, Run, eagerly, predictor_of
from nn.training.suiting import inputs_for, refuse_unknown_columns, refuse_unless_module

# Images and sequences grow many times over inside a model, so fewer of them go at once.
_NARROW_TABLE_ROWS, _TABLE_ROWS, _TOKEN_ROWS, _OTHER_ROWS = 5000, 1000, 500, 64
_NARROW_TABLE_COLUMNS = 16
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
    inputs = inputs_for(model, checked_inputs(x))
    return outputs(model, inputs, None, batch_size, predictor_of(model))


def outputs(
    model: Module,
    x: Inputs,
    rows: Array | None = None,
    batch_size: int | None = None,
    predictor: Predictor | None = None,
) -> Any:
    """The model applied to some or all rows of checked inputs; without a predictor, eagerly."""
    total = row_count(x) if rows is None else len(rows)
    size = 1 if total == 1 else min(total, batch_size or _batch_size(x))
    batches = total // min(size, _TABLE_ROWS)  # a longer one counts as several
    chosen: dict[int, Run] = {}  # by the number of rows, so that one call never changes its way

    def run(start: int, stop: int) -> Any:
        batch = take_inputs(x, slice(start, stop) if rows is None else rows[start:stop])
        if (count := stop - start) not in chosen:
            way = predictor.choose(model, batch, batches) if predictor else eagerly(model)
            chosen[count] = way
        return chosen[count](batch)

    first = run(0, size)
    if isinstance(first, Tensor) and first.shape[:1] == (total,) == (size,):
        return first.numpy()
    arrays = _arrays(first, size)
    axes = _batch_axes(arrays, size)
    # A recurrent layer's state is (layers, batch, features). Another batch size tells which.
    if size < total and any(array.shape[:-1] == (size, size) for array in arrays[1:]):
        axes = _batch_axes(_arrays(run(0, size + 1), size + 1), size + 1)
    results = [
        np.empty((*array.shape[:axis], total, *array.shape[axis + 1 :]), array.dtype)
        for array, axis in zip(arrays, axes, strict=True)
    ]
    for start in range(0, total, size):
        stop = min(start + size, total)
        arrays = _arrays(run(start, stop), stop - start) if start else arrays
        for result, array, axis in zip(results, arrays, axes, strict=True):
            place = result[:, start:stop] if axis else result[start:stop]
            if array.shape != place.shape:
                hint = ". A recurrent layer needs batch_first=True" * (array.ndim == 3)
                raise ValueError(
                    f"the model must return one row for each row of x, but for {stop - start} "
                    f"rows it returned shape {array.shape}{hint}"
                )
            place[...] = array
    filled = iter(results)
    packed = trees.map_leaves(lambda leaf: None if leaf is None else next(filled), first)
    return tuple(packed) if isinstance(packed, list) else packed


def _arrays(output: Any, rows: int) -> list[Array]:
    leaves = [output] if isinstance(output, Tensor) else trees.leaves(output)
    arrays = [np.asarray(as_tensor(leaf).data) for leaf in leaves if leaf is not None]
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
    return min(map(_rows_at_once, sources_of(x)))


def _rows_at_once(source: Source) -> int:
    if source.ndim <= 2 and source.dtype.kind == "f":
        if source.size <= _NARROW_TABLE_COLUMNS * len(source):
            return _NARROW_TABLE_ROWS
        most = _TABLE_ROWS
    else:
        most = _OTHER_ROWS if source.ndim > 2 else _TOKEN_ROWS
    return min(most, rows_per_chunk(source, _MOST_BATCH_BYTES))
