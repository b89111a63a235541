"""`autograd.to_onnx`: a function of tensors as an ONNX model, for any batch size.

recording    runs the function at a few batch sizes, and lists its operations each time
merging      makes one list of those, in which numbers may be formulas in the batch size
exporting    checks that list against the function, at still other sizes
translating  hands each step to its translation:
elementwise  for arithmetic, and
arrays       for the rest, which both write into a
graph        of ONNX nodes
"""

from collections.abc import Callable
from typing import Any

from autograd.errors import import_extra

__all__ = ["to_onnx"]


def to_onnx(function: Callable[..., Any], example: Any, *, batch_axis: Any = 0) -> Any:
    """What a function does to tensors, as an `onnx.ModelProto` that takes any batch size.

    `example` is an array, a tuple of arguments, or a dict of keyword arguments. `batch_axis` says
    where each has its batch: one axis for all, or a tuple or dict like the example. None marks an
    input that has no batch. What cannot be exported faithfully raises `CompileError`.
    """
    import_extra("onnx", "Exporting to ONNX", extra="onnx")
    from autograd.compiler.onnx.exporting import export

    return export(function, example, batch_axis)
