"""Whether data suits a model: its keywords, its columns and its width."""

import inspect
from collections.abc import Iterator
from typing import Any

import autograd
from nn.data import Inputs, column_names, refuse_other_columns
from nn.layers.containers import Residual, Sequential
from nn.layers.linear import Linear, Neuron
from nn.layers.normalization import BatchNorm1d, Standardize
from nn.module import Module


def refuse_unless_module(model: Any, function: str) -> None:
    if not isinstance(model, Module):
        raise TypeError(
            f"{function} takes a model first: an instance of nn.Module, such as "
            f"nn.MLP([4, 16, 3]), not a {type(model).__name__}"
        )


def refuse_unknown_columns(model: Module, x: Any, *, only_reordered: bool = False) -> None:
    """Hold a table against the columns that `fit` saw, for this model or for its first part."""
    for part in _first_parts(model) if column_names(x) else ():
        if part._columns:
            refuse_other_columns(part._columns, x, "x", only_reordered=only_reordered)
            return


def inputs_for(model: Module, x: Inputs) -> Inputs:
    """A flat list of numbers is one feature per example, if the model starts by taking rows."""
    if isinstance(x, dict):
        _refuse_other_keywords(model, x)
        return x
    if x.ndim > 1 or (width := _input_width([*_first_parts(model)][-1])) is None:
        return x
    if width > 1:
        raise autograd.ShapeError(
            f"x has shape {x.shape}, but the model takes a row of {width} features per example; "
            "for a single example, pass [x]"
        )
    return x[:][:, None]


def _first_parts(model: Module) -> Iterator[Module]:
    """The model, its first layer that holds anything, that one's first, and so on."""
    part: Module | None = model
    while part is not None:
        yield part
        inside = part.children() if isinstance(part, Sequential | Residual) else []
        part = next((layer for layer in inside if layer.parameters() or layer.buffers()), None)


def _input_width(layer: Module) -> int | None:
    if isinstance(layer, Linear):
        return layer.in_features
    if isinstance(layer, Neuron):
        return layer.n_inputs
    if isinstance(layer, BatchNorm1d):
        return layer.num_features
    return layer.mean.size if isinstance(layer, Standardize) else None


def _refuse_other_keywords(model: Module, x: dict[str, Any]) -> None:
    signature = inspect.signature(model.forward)
    try:
        signature.bind(**x)
    except TypeError as error:
        raise TypeError(
            f"a dict of inputs goes to forward by keyword, but {type(model).__name__}.forward "
            f"takes {list(signature.parameters)}, and x has {list(x)} ({error}). For a dict of "
            "a table's columns, pass pandas.DataFrame(x)"
        ) from None
