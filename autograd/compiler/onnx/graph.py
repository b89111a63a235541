"""An ONNX graph that is being written, with helpers for constants, casts and lengths."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from autograd.compiler.onnx.merging import Formula, Ramp


class Wire(NamedTuple):
    """A value in the graph."""

    name: str
    dtype: np.dtype[Any]


def onnx_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.initializers: list[Any] = []
        self.batch_of: tuple[Wire, int] | None = None  # an input, and its axis that is the batch
        self._known: dict[Any, Wire] = {}

    def op(
        self, kind: str, *inputs: Any, dtype: DTypeLike | None = None, **attributes: Any
    ) -> Wire:
        """Add a node. Its dtype, and that of any Python number, is the first wire's by default."""
        usual = next(x.dtype for x in inputs if isinstance(x, Wire))
        names = [x.name if isinstance(x, Wire) else self.constant(x, usual).name for x in inputs]
        key = (kind, *names, repr(attributes))
        if key not in self._known:
            name = f"{kind}:{len(self.nodes)}"
            outputs = [f"{name}:values", name] if kind == "TopK" else [name]
            self.nodes.append(helper.make_node(kind, names, outputs, name, **attributes))
            self._known[key] = Wire(name, usual if dtype is None else np.dtype(dtype))
        return self._known[key]

    def cast(self, x: Wire, dtype: DTypeLike) -> Wire:
        return x if x.dtype == dtype else self.op("Cast", x, dtype=dtype, to=onnx_type(dtype))

    def constant(self, value: Any, dtype: DTypeLike = np.int64) -> Wire:
        """Numbers, a formula in the batch size, or a ramp."""
        if isinstance(value, Formula):
            return self.cast(self._formula(value), dtype)
        if isinstance(value, Ramp):
            return self.cast(self._ramp(value), dtype)
        array = np.asarray(np.asarray(value).astype(dtype), order="C")
        key = (array.dtype, array.shape, hashlib.sha256(array.data).digest())
        if key not in self._known:
            self._known[key] = Wire(f"constant:{len(self.initializers)}", array.dtype)
            self.initializers.append(numpy_helper.from_array(array, self._known[key].name))
        return self._known[key]

    def vector(self, numbers: Sequence[Any]) -> Wire:
        """Whole numbers such as a shape, any of which may follow the batch size."""
        if not any(isinstance(x, Formula) for x in numbers):
            return self.constant(list(numbers))
        parts = [self.op("Reshape", self.constant(x), self.vector([1])) for x in numbers]
        return self.op("Concat", *parts, axis=0)

    def shape_of(self, x: Wire, **span: int) -> Wire:
        return self.op("Shape", x, dtype=np.int64, **span)

    def reshaped(self, x: Wire, shape: Sequence[Any] | Wire) -> Wire:
        is_wire = isinstance(shape, Wire)
        return self.op("Reshape", x, shape if is_wire else self.vector(shape), allowzero=1)

    def count_up_to(self, length: Wire) -> Wire:
        return self.op("Range", 0, length, 1)

    def _formula(self, formula: Formula) -> Wire:
        assert self.batch_of is not None
        source, axis = self.batch_of
        batch = self.op("Gather", self.shape_of(source), axis)
        x = batch if formula.is_whole else self.cast(batch, np.float64)
        x = x if formula.power == 1 else self.op("Pow", x, formula.power)
        x = x if formula.scale == 1 else self.op("Mul", x, formula.scale)
        return x if formula.offset == 0 else self.op("Add", x, formula.offset)

    def _ramp(self, ramp: Ramp) -> Wire:
        values = self.constant(ramp.first, ramp.first.dtype)
        if ramp.slope is not None:
            rows = self.count_up_to(self.constant(ramp.shape[ramp.axis]))
            rows = self.reshaped(rows, [-1] + [1] * (len(ramp.shape) - ramp.axis - 1))
            values = self.op(
                "Add", values, self.op("Mul", self.cast(rows, values.dtype), ramp.slope)
            )
        return self.op("Expand", values, self.vector(ramp.shape))
