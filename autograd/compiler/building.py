"""Adds operations to a program, in the plain form that the backends expect.

Operands get the dtype in which their operation computes, products get matrices that BLAS can
read, and an operation that is already in the program is not added again. So two runs of a function
did the same thing exactly when they end in the same `Var` objects.
"""

import hashlib
import math
import pickle
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.compiler.program import CONSTANT, COPY, INPUT, VIEWS, Var, is_users
from autograd.operand import NO_SETTINGS
from autograd.primitives import (
    Primitive,
    Settings,
    Shape,
    Value,
    gathering,
    products,
    reductions,
    shapes,
)
from autograd.primitives import elementwise as each
from autograd.primitives.quick import LARGE

DType = np.dtype[Any]
_SAID_BY_REPR = (int, float, str, slice, type, np.generic, np.dtype, type(None), type(...))


def _is_dense(var: Var) -> bool:
    """Whether the elements lie one after another in memory."""
    while var.primitive is shapes.reshape:
        var = var.inputs[0]
    return var.primitive not in VIEWS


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
            reductions.sum: self._sum,
            products.matmul: self._matmul,
            products.chain_matmul: self._matmul,
            gathering.gather: self._indexed,
            gathering.scatter: self._indexed,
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

    def _dense(self, var: Var) -> Var:
        return var if _is_dense(var) else self.add(COPY, (var,), NO_SETTINGS, var.shape, var.dtype)

    def _view(self, primitive: Primitive, var: Var, shape: Shape) -> Var:
        if var.shape == shape:
            return var
        return self.add(primitive, (var,), {"shape": shape}, shape, var.dtype)

    # Each rewrite returns a variable to use instead, or adjusts the one that it is given.

    def _power(self, var: Var) -> Var | None:
        """Small whole powers are products, which are many times quicker than pow()."""
        base, exponent = var.inputs[0], _number(var.inputs[1])
        if exponent is None or var.dtype.kind != "f":
            return None
        form = (NO_SETTINGS, var.shape, var.dtype)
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

    def _sum(self, var: Var) -> Var | None:
        """Negate a long sum's result, and not each of its terms."""
        (terms,) = var.inputs
        if terms.primitive is not each.negative or terms.size <= LARGE or var.dtype.kind != "f":
            return None
        total = self.add(var.primitive, terms.inputs, var.settings, var.shape, var.dtype)
        return self.add(each.negative, (total,), NO_SETTINGS, var.shape, var.dtype)

    def _reshape(self, var: Var) -> Var | None:
        (source,) = var.inputs
        if source.shape == var.shape:
            return source
        if [n for n in source.shape if n != 1] != [n for n in var.shape if n != 1]:
            var.inputs = (self._dense(source),)
        return None

    def _transpose(self, var: Var) -> Var | None:
        (source,), axes = var.inputs, var.settings["axes"]
        if source.primitive is shapes.transpose:
            source, axes = source.inputs[0], tuple(source.settings["axes"][axis] for axis in axes)
        var.inputs, var.settings = (source,), {"axes": axes}
        return source if list(axes) == sorted(axes) else None

    def _matmul(self, var: Var) -> Var | None:
        a, b = (self.cast(operand, var.dtype) for operand in var.inputs)
        if len(b.shape) <= 2 and not len(a.shape) == len(b.shape) == 2:
            a = self._view(shapes.reshape, a, (math.prod(a.shape[:-1]), a.shape[-1]))
            b = self._view(shapes.reshape, b, (*b.shape, 1)[:2])
            flat = self.add(var.primitive, (a, b), NO_SETTINGS, (a.shape[0], b.shape[1]), var.dtype)
            return self._view(shapes.reshape, flat, var.shape)
        var.inputs = tuple(
            x if x.primitive is shapes.transpose and _is_dense(x.inputs[0]) else self._dense(x)
            for x in (a, b)
        )
        return None

    def _indexed(self, var: Var) -> None:
        source, *indices = var.inputs
        shape = np.broadcast_shapes(*[index.shape for index in indices])
        indices = [self._view(shapes.broadcast_to, index, shape) for index in indices]
        var.inputs = tuple(map(self._dense, [source, *indices]))


def operand_dtypes(primitive: Primitive, values: list[Value], result: DType) -> list[DType]:
    """The dtype that NumPy converts each operand to before it computes."""
    if not primitive.elementwise or primitive is each.astype or is_users(primitive):
        return [np.result_type(value) for value in values]
    if primitive is each.where:
        return [np.dtype(bool), result, result]
    if result.kind == "b":  # a comparison
        result = np.result_type(*values)
        if result.kind in "iu" and result.itemsize < 8:
            result = np.dtype(np.int64)  # so that it can hold any Python int compared with it
    return [result] * len(values)
