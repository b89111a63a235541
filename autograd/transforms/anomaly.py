"""Finding the operation that first makes a NaN or an infinity."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd.backprop import Watcher
from autograd.errors import AnomalyError
from autograd.interop.blocks import reusable
from autograd.interop.conversions import StandIn, shown
from autograd.interop.origins import users_line
from autograd.mode import changed_mode
from autograd.primitives import logic
from autograd.tensor import Tensor, wrap
from autograd.transforms.layering import Layered
from autograd.values import Value

# These only pass on an infinity that they are given, such as the -inf of a mask.
_PASS_INFINITY_ON = frozenset(
    {"identity", "detach", "astype", "where", "maximum", "minimum", "max", "min", "log_softmax"}
    | {"reshape", "transpose", "broadcast_to", "select", "gather", "concatenate", "windows"}
)
# Where each living tensor was made, by serial. A graph may outlive the block that made it.
_lines: dict[int, str] = {}


@reusable
@contextmanager
def detect_anomaly() -> Iterator[None]:
    """Raise `AnomalyError` at the first NaN or infinity, naming the operation and your line.

    Put both the forward pass and `backward()` in the block. It is slow, so use it to debug.
    """
    with changed_mode(interpreter=_Detector()), np.errstate(all="ignore"):
        yield


class _Detector(Layered):
    in_rule = False  # there, `chain` may yet drop an infinity

    def evaluate(self, node: Any) -> Value:
        value, name = super().evaluate(node), node.primitive.name
        _lines[node.serial] = line = users_line()
        weakref.finalize(node, _lines.pop, node.serial)
        if not self.in_rule:
            passes = name in _PASS_INFINITY_ON and (name != "astype" or _widens(node, value))
            self._check(value, passes, f"{name} gave", line, node.saved)
        return value

    def backpropagate(
        self, order: Sequence[Tensor], seed: Value, watch: Watcher | None = None
    ) -> dict[Tensor, Value]:
        was_in_rule, self.in_rule = self.in_rule, True
        try:
            return super().backpropagate(order, seed, self._check_edge)
        finally:
            self.in_rule = was_in_rule

    def _check_edge(
        self, node: Any, position: int, g: Tensor, share: Tensor, total: Tensor
    ) -> None:
        computed = getattr(node._own_value, "whole", node)  # under `vmap`, it was the whole batch
        line = _lines.get(computed.serial, "a line that ran outside detect_anomaly()")
        event = f"in the backward pass, the derivative of {node.primitive.name} gave"
        self._check(total._value, False, event, line, node.saved)

    def _check(
        self, value: Value, infinity_passes: bool, event: str, line: str, inputs: Sequence[Value]
    ) -> None:
        if value.dtype.kind != "f":
            return
        is_traced = self.trace is not None and isinstance(value, StandIn)
        x = wrap(value) if is_traced else shown(value)
        fine = x == x if infinity_passes else logic.isfinite(x)
        if is_traced:  # the values of later calls are not known yet
            logic.require(fine, message=f"{event} NaN or infinity at {line}", error=AnomalyError)
        elif not fine.all():
            first = tuple(np.argwhere(~np.asarray(fine))[0].tolist())
            what = "NaN" if x[first] != x[first] else f"infinity ({x[first]})"
            where = f" in element {list(first)}" if first else ""
            described = "; ".join(map(_describe, inputs))
            raise AnomalyError(f"{event} {what}{where} at {line}\nIts inputs: {described}")


def _widens(node: Tensor, value: Value) -> bool:
    return bool(value.dtype.itemsize >= node.saved[0].dtype.itemsize)


def _describe(value: Value) -> str:
    array = shown(value)
    if array.size <= 1:
        return str(array)
    if np.isnan(array).any():
        return f"shape {array.shape}, already holding NaN"
    return f"shape {array.shape}, from {array.min():.6g} to {array.max():.6g}"
