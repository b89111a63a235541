"""A merged tape as ONNX nodes: which translation each step gets, and in which dtype."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.compiler.onnx.arrays import ARRAYS, MOVES
from autograd.compiler.onnx.elementwise import ELEMENTWISE, TAKE_BOOLEANS
from autograd.compiler.onnx.graph import Graph, Wire
from autograd.compiler.onnx.merging import Formula
from autograd.compiler.onnx.recording import Step, refusal
from autograd.compiler.program import is_users
from autograd.primitives import Primitive, Settings, Value

_TAKE_INDICES = {"gather", "scatter"}  # after their first operand


def is_kept_whole(primitive: Primitive, values: Sequence[Value], settings: Settings) -> bool:
    """Whether ONNX's own operator serves for a primitive that could also be written out.

    Runtimes have every such operator in float32, and not always in other dtypes.
    """
    name = primitive.name
    if name.endswith("softmax") and len(settings["axis"]) != 1:
        return False
    if name.startswith("convolve") and not 3 <= values[0].ndim <= 5:
        return False
    return (name in ELEMENTWISE or name in ARRAYS) and np.result_type(*values) == np.float32


class Translator:
    def __init__(self, graph: Graph, inputs: dict[Step, Wire]) -> None:
        self.graph, self._wires = graph, dict(inputs)

    def wire(self, step: Step, dtype: np.dtype[Any]) -> Wire:
        """A step's value in a dtype. A constant is stored only in those in which it is used."""
        if step.value is not None:
            return self.graph.constant(step.value, dtype)
        return self.graph.cast(self._wires[step], dtype)

    def add(self, step: Step) -> None:
        if step.primitive is None:
            return
        name, dtype = step.primitive.name, _working_dtype(step)
        if is_users(step.primitive) or not (name in ELEMENTWISE or name in ARRAYS):
            raise refusal(
                f"ONNX has no operator for the primitive `{name}`. Write it with other tensor "
                "operations, or do that part outside the model",
                step.line,
            )
        if dtype.kind != "f" and name not in MOVES and name not in TAKE_BOOLEANS:
            if dtype == np.uint64:
                raise refusal(f"runtimes lack `{name}` for uint64; use int64", step.line)
            dtype = np.dtype(np.int64)
        dtypes = [dtype] * len(step.inputs)
        if name == "where":
            dtypes[0] = np.dtype(bool)
        elif name in _TAKE_INDICES:
            dtypes[1:] = [np.dtype(np.int64)] * len(dtypes[1:])
        operands = map(self.wire, step.inputs, dtypes)
        if name in ELEMENTWISE:
            result = ELEMENTWISE[name](self.graph, *operands)
        else:
            result = ARRAYS[name](self.graph, step, *operands, **step.settings)
        self._wires[step] = self.graph.cast(result, step.dtype)


def _working_dtype(step: Step) -> np.dtype[Any]:
    """The dtype that NumPy computes in: the result's, unless that is an answer about the inputs."""
    name = getattr(step.primitive, "name", "")
    if name.startswith("arg") or (step.dtype == bool and name in ELEMENTWISE and name != "where"):
        return np.result_type(*map(_weak_or_dtype, step.inputs))
    return step.dtype


def _weak_or_dtype(step: Step) -> Any:
    """A Python number takes the precision of the array that it meets."""
    kind = step.value.kind if isinstance(step.value, Formula) else type(step.value)
    return kind(0) if kind in (bool, int, float) else step.dtype
