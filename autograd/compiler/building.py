"""Adds operations to a program, in the plain form that the backends expect.

Operands get the dtype in which their operation computes, and an operation that is already in the
program is not added again. So two runs of a function did the same thing exactly when they end in
the same `Var` objects.
"""

import hashlib
import pickle
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.compiler.program import CONSTANT, INPUT, Var, is_users
from autograd.primitives import Primitive, Settings, Shape, Value, logic, shapes
from autograd.primitives import elementwise as each

DType = np.dtype[Any]
_SAID_BY_REPR = (int, float, str, slice, type, np.generic, np.dtype, type(None), type(...))
_COMPARISONS = frozenset(
    {logic.less, logic.less_equal, logic.greater, logic.greater_equal, logic.equal, logic.not_equal}
)


def _number(var: Var) -> Value:
    return var.settings["value"] if var.primitive is CONSTANT and not var.shape else None


def _fingerprint(setting: Any) -> Any:
    if isinstance(setting, np.ndarray):
        return setting.dtype, setting.shape, hashlib.sha256(setting.tobytes()).digest()
    if isinstance(setting, tuple | list):
        return tuple(map(_fingerprint, setting))
    if isinstance(setting, _SAID_BY_REPR):
        return repr(setting)  # tells 0.0 from −0.0, and slices cannot be hashed
    try:
        return hashlib.sha256(pickle.dumps(setting)).digest()  # a user's setting, of any kind
    except (pickle.PicklingError, TypeError, AttributeError):
        return id(setting)


class Builder:
    def __init__(self) -> None:
        self.in_order: list[Var] = []
        self._known: dict[Primitive, dict[Any, Var]] = defaultdict(dict)
        self._rewrites: dict[Primitive, Callable[..., Var | None]] = {
            each.power: self._power,
            shapes.reshape: self._reshape,
            shapes.transpose: self._transpose,
        }

    def input(self, key: Any, label: str, value: Value) -> Var:
        var = Var(INPUT, (), {"label": label}, value.shape, value.dtype)
        return self._known[INPUT].setdefault(key, var)

    def constant(self, value: Value, dtype: DType) -> Var:
        plain = not isinstance(value, np.ndarray) and value != 0 and value == value
        key = (value if plain else _fingerprint(value), dtype)
        var = self._known[CONSTANT].get(key)
        if var is None:
            array = np.asarray(value).astype(dtype)
            var = Var(CONSTANT, (), {"value": array[()]}, array.shape, dtype)
            self._known[CONSTANT][key] = var
            self.in_order.append(var)
        return var

    def cast(self, var: Var, dtype: DType) -> Var:
        if var.dtype == dtype:
            return var
        return self.add(each.astype, (var,), {"dtype": dtype}, var.shape, dtype)

    def add(
        self,
        primitive: Primitive,
        inputs: tuple[Var, ...],
        settings: Settings,
        shape: Shape,
        dtype: DType,
    ) -> Var:
        if primitive in self._rewrites:
            draft = Var(primitive, inputs, settings, shape, dtype)
            simpler = self._rewrites[primitive](draft)
            if simpler is not None:
                return simpler
            inputs, settings = draft.inputs, draft.settings
        known = self._known[primitive]
        key = (inputs, _fingerprint([*settings.items()])) if settings else inputs
        var = known.get(key)
        if var is None:
            var = known[key] = Var(primitive, inputs, settings, shape, dtype)
            self.in_order.append(var)
        return var

    def forget(self) -> None:
        self._known.clear()
        self._rewrites.clear()
        self.in_order = []

    # Each rewrite returns a variable to use instead, or adjusts the one that it is given.

    def _power(self, var: Var) -> Var | None:
        """Small whole powers are products, which are many times quicker than pow()."""
        base, exponent = var.inputs[0], _number(var.inputs[1])
        if exponent is None or var.dtype.kind != "f":
            return None
        form: tuple[Settings, Shape, DType] = ({}, var.shape, var.dtype)
        if exponent in (1, 2, 3, 4):
            product = base
            for _ in range(int(exponent) - 1):
                product = self.add(each.multiply, (product, base), *form)
            return product
        if exponent == 0.5:
            return self.add(each.sqrt, (base,), *form)
        if exponent == -1:
            return self.add(each.divide, (self.constant(1, var.dtype), base), *form)
        return None

    def _reshape(self, var: Var) -> Var | None:
        return var.inputs[0] if var.inputs[0].shape == var.shape else None

    def _transpose(self, var: Var) -> Var | None:
        (source,), axes = var.inputs, var.settings["axes"]
        if source.primitive is shapes.transpose:
            source, axes = source.inputs[0], tuple(source.settings["axes"][axis] for axis in axes)
        var.inputs, var.settings = (source,), {"axes": axes}
        return source if list(axes) == sorted(axes) else None


def operand_dtypes(primitive: Primitive, values: list[Value], result: DType) -> list[DType]:
    """The dtype that NumPy converts each operand to before it computes."""
    if not primitive.elementwise or primitive is each.astype or is_users(primitive):
        return [np.result_type(value) for value in values]
    if primitive is each.where:
        return [np.dtype(bool), result, result]
    if result.kind != "b":
        return [result] * len(values)
    if primitive in _COMPARISONS and all(map(_is_integer, values)):
        return [_exact_dtype(value) for value in values]
    return [np.result_type(*values)] * len(values)


def _is_integer(value: Value) -> bool:
    return isinstance(value, int) or np.result_type(value).kind in "iub"


def _exact_dtype(value: Value) -> DType:
    """NumPy compares integers exactly, even an int64 with a uint64, which no dtype can join."""
    if not isinstance(value, int):
        return np.dtype(np.uint64 if np.result_type(value) == np.uint64 else np.int64)
    if -(2**63) <= value < 2**64:
        return np.dtype(np.int64 if value < 2**63 else np.uint64)
    return np.dtype(np.longdouble)
