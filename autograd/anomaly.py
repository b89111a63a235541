"""Finding the operation that first makes a NaN or an infinity."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd.backprop import backpropagate
from autograd.errors import AnomalyError, users_line
from autograd.graph import N
from autograd.mode import changed_mode, current_mode
from autograd.operand import Operand
from autograd.primitives import Primitive, Value, logic

# These only pass on an infinity that they are given, such as the -inf of a mask.
_PASS_INFINITY_ON = frozenset(
    {"identity", "detach", "where", "maximum", "minimum", "max", "min", "log_softmax"}
    | {"reshape", "transpose", "broadcast_to", "select", "gather", "concatenate", "windows"}
)
# Where each living node was made, by serial. A graph may outlive the block that made it.
_lines: dict[int, str] = {}


@contextmanager
def detect_anomaly() -> Iterator[None]:
    """Raise `AnomalyError` at the first NaN or infinity, naming the operation and your line.

    Put both the forward pass and `backward()` in the block. It is slow, so use it to debug.
    """
    with changed_mode(anomaly=Detector(checks_values=True)), np.errstate(all="ignore"):
        yield


def checked_backpropagate(
    order: Sequence[N], seed: Value, *, on_tensors: bool = False
) -> dict[N, Value]:
    """`backpropagate`, with each gradient checked if `detect_anomaly` is on."""
    if current_mode().anomaly is None:
        return backpropagate(order, seed, on_tensors=on_tensors)
    detector = Detector(checks_values=False)  # in a rule, `chain` may yet drop an infinity
    with changed_mode(anomaly=detector):
        return backpropagate(order, seed, on_tensors=on_tensors, watch=detector.check_backward)


class Detector:
    def __init__(self, checks_values: bool) -> None:
        self.checks_values = checks_values

    def check_forward(self, primitive: Primitive, values: Sequence[Value], result: Any) -> None:
        line = users_line()
        if result.primitive is not None:
            _lines[result.serial] = line
            weakref.finalize(result, _lines.pop, result.serial)
        if self.checks_values:
            value = result._value
            infinity_passes = primitive.name in _PASS_INFINITY_ON
            _check(value, infinity_passes, f"{primitive.name} gave", line, values)

    def check_backward(
        self, node: Any, position: int, upstream: Value, contribution: Value, total: Value
    ) -> None:
        line = _lines.get(node.serial, "a line that ran outside detect_anomaly()")
        event = f"in the backward pass, the derivative of {node.primitive.name} gave"
        _check(total, False, event, line, node.saved)


def _check(
    value: Value, infinity_passes: bool, event: str, line: str, inputs: Sequence[Value]
) -> None:
    if value.dtype.kind != "f":
        return
    fine = value == value if infinity_passes else logic.isfinite(value)
    if current_mode().trace is not None:  # the values of later calls are not known yet
        logic.require(fine, message=f"{event} NaN or infinity at {line}", error=AnomalyError)
    elif not _numbers(fine).all():
        first = tuple(np.argwhere(~_numbers(fine))[0].tolist())
        found = _numbers(value)[first]
        what = "NaN" if found != found else f"infinity ({found})"
        where = f" in element {list(first)}" if first else ""
        described = "; ".join(map(_describe, inputs))
        raise AnomalyError(f"{event} {what}{where} at {line}\nIts inputs: {described}")


def _numbers(value: Value) -> Any:
    while isinstance(value, Operand):
        value = value._value
    return np.asarray(value)


def _describe(value: Value) -> str:
    array = _numbers(value)
    if array.size <= 1:
        return str(array)
    if np.isnan(array).any():
        return f"shape {array.shape}, already holding NaN"
    return f"shape {array.shape}, from {array.min():.6g} to {array.max():.6g}"
