"""A model as an ONNX file, which runs without glassgrad and without Python."""

import os
from typing import Any

import numpy as np

import autograd
from autograd import Tensor
from nn.data import checked_array
from nn.data.sources import checked_source, clean_dtype
from nn.module import evaluating
from nn.training.suiting import inputs_for, refuse_unknown_columns, refuse_unless_module

_MOST_ROWS = 64  # of the example; more would only take longer


def export_onnx(
    model: Any, example: Any, path: str | os.PathLike[str], *, batch_axis: Any = 0
) -> None:
    """Write what a model or a fitted estimator does in evaluation mode, for any batch size.

    `example` is a batch as `predict` takes it, or a tuple of arguments for `forward`. The file
    takes inputs of its dtypes. `batch_axis` is as in `autograd.to_onnx`. If the export fails, an
    older file stays intact.
    """
    labels = None
    if hasattr(model, "_to_export"):  # an estimator
        model, example, labels = model._to_export(example)
    refuse_unless_module(model, "export_onnx")
    refuse_unknown_columns(model, example)
    if isinstance(example, tuple | dict):
        function = model
        example = autograd.trees.map_leaves(_as_array, example, _is_one_input)
    else:
        source = inputs_for(model, checked_source(example, "example"))
        assert not isinstance(source, dict)
        example = source[:_MOST_ROWS] if batch_axis == 0 else source[:]

        def function(x: Tensor) -> Any:
            return model(x.astype(clean_dtype(x.dtype)))  # as `predict` would give it

    with evaluating(model):
        exported = autograd.to_onnx(function, example, batch_axis=batch_axis)
    exported.graph.name = type(model).__name__
    if labels is not None:
        _name_the_classes(exported.graph, labels)
    autograd.write_whole(path, exported.SerializeToString())


def _is_one_input(x: Any) -> bool:
    return not isinstance(x, tuple | dict)


def _as_array(x: Any) -> Any:
    return checked_array(x, "example") if hasattr(x, "columns") or isinstance(x, list) else x


def _name_the_classes(graph: Any, labels: Any) -> None:
    """Turn the first output from class indices into labels. Tensors could not hold text."""
    from onnx import helper, numpy_helper

    labels = np.array(labels.tolist())
    table = numpy_helper.from_array(
        labels if labels.dtype.kind in "fiub" else labels.astype(str).astype(object), "labels:0"
    )
    output = graph.output[0]
    (node,) = [node for node in graph.node if output.name in node.output]
    node.CopyFrom(helper.make_node("Gather", [table.name, node.input[0]], [output.name]))
    graph.initializer.append(table)
    output.type.tensor_type.elem_type = table.data_type
