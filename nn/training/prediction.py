"""Running a model on any amount of data."""

from typing import Any

import numpy as np

import autograd
from autograd import as_tensor
from nn.data import Array, checked_array, take_rows
from nn.layers.common import whole_number
from nn.layers.containers import Residual, Sequential
from nn.layers.linear import Linear, Neuron
from nn.layers.normalization import BatchNorm1d, Standardize
from nn.module import Module
from nn.module import evaluating as evaluating

# Images and sequences grow many times over inside a model, so fewer of them go at once.
_TABLE_ROWS, _OTHER_ROWS = 1024, 64


def predict(model: Module, x: Any, *, batch_size: int | None = None) -> Any:
    """The model's outputs as an array, computed in batches, in evaluation mode, with no graph.

    The model is left in the mode that it was in. Several outputs come as a tuple of arrays.
    """
    refuse_unless_module(model, "predict")
    if batch_size is not None:
        batch_size = whole_number("batch_size", batch_size)
    with evaluating(model):
        return outputs(model, inputs_for(model, checked_array(x)), batch_size=batch_size)


def outputs(
    model: Module, x: Array, rows: Array | None = None, batch_size: int | None = None
) -> Any:
    """The model applied to some or all rows of a checked array."""
    total = len(x if rows is None else rows)
    size = batch_size or _batch_size(x)
    results: list[Array] = []
    for start in range(0, total, size):
        part = slice(start, start + size)
        batch = take_rows(x, part if rows is None else rows[part])
        output = model(as_tensor(batch))
        several = isinstance(output, tuple | list)
        arrays = [as_tensor(item).data for item in (output if several else [output])]
        if len(batch) == 1:  # `squeeze()` takes the batch's axis too
            arrays = [a if a.shape[:1] == (1,) else np.asarray(a)[None] for a in arrays]
        results = results or [np.empty((total, *a.shape[1:]), a.dtype) for a in arrays]
        for result, array in zip(results, arrays, strict=True):
            if array.shape != result[part].shape:
                raise ValueError(
                    f"the model must return one row for each row of x, but for an input of shape "
                    f"{batch.shape} it returned {array.shape}"
                )
            result[part] = array
    return tuple(results) if several else results[0]


def _batch_size(x: Array) -> int:
    if x.ndim > 2:
        return _OTHER_ROWS
    return _TABLE_ROWS if x.dtype.kind == "f" else _TABLE_ROWS // 2  # integers may be tokens


def inputs_for(model: Module, x: Array) -> Array:
    """A flat list of numbers is one feature per example, if the model starts by taking rows."""
    first = model
    while x.ndim == 1 and isinstance(first, Sequential | Residual):
        inside = [m for m in first.children() if m.parameters() or m.buffers()]
        if not inside:
            break
        first = inside[0]
    if x.ndim > 1 or (width := _input_width(first)) is None:
        return x
    if width > 1:
        raise autograd.ShapeError(
            f"x has shape {x.shape}, but the model takes a row of {width} features per example; "
            "for a single example, pass [x]"
        )
    return x[:, None]


def _input_width(layer: Module) -> int | None:
    if isinstance(layer, Linear):
        return layer.in_features
    if isinstance(layer, Neuron):
        return layer.n_inputs
    if isinstance(layer, BatchNorm1d):
        return layer.num_features
    return layer.mean.size if isinstance(layer, Standardize) else None


def refuse_unless_module(model: Any, function: str) -> None:
    if not isinstance(model, Module):
        raise TypeError(
            f"{function} takes a model first: an instance of nn.Module, such as "
            f"nn.MLP([4, 16, 3]), not a {type(model).__name__}"
        )
