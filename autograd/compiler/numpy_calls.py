"""The quickest NumPy call for one operation, given the arrays that it reads and writes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.memory import Array
from autograd.compiler.program import CONSTANT, COPY, PICK, Var, describe, is_users
from autograd.errors import CompileError
from autograd.primitives import elementwise as each
from autograd.primitives import logic, products, reductions, shapes

Call = Callable[[], Any]

# A long loop is done a block at a time, so that its temporaries stay in the processor's cache.
BLOCK = 32768
_REDUCERS = {reductions.sum: np.add, reductions.max: np.maximum, reductions.min: np.minimum}


def _ufunc(var: Var) -> Any:
    """Most primitives have the name of the NumPy ufunc that does their work."""
    found = getattr(np, var.primitive.name, None)
    return found if isinstance(found, np.ufunc) and not is_users(var.primitive) else None


def _chain(a: Array, b: Array, out: Array, flat: Array) -> None:
    np.multiply(a, b, out)
    if math.isnan(flat.dot(flat)):
        out[...] = each.chain.forward(a, b)


def _forward(var: Var, operands: list[Array], out: Array) -> None:
    result = var.primitive.forward(*[x if x.ndim else x[()] for x in operands], **var.settings)
    if result.shape != out.shape:
        raise CompileError(
            f"{var.primitive.name} gave shape {result.shape} after giving {out.shape}. Under "
            "compile, the shape of a result must follow from the shapes of the inputs"
        )
    out[...] = result


def _reduction(var: Var, x: Array, out: Array) -> Call:
    """`reduce` pays a fixed cost for each row of a matrix, which these ways avoid."""
    reduce: Any = _REDUCERS[var.primitive].reduce
    axis = var.settings["axis"]
    if x.ndim == 2 and len(axis) == 1 and x.size and x.flags.c_contiguous:
        flat = out.reshape(-1)
        if var.primitive is reductions.sum and x.dtype in (np.float32, np.float64):
            ones = np.ones(x.shape[axis[0]], x.dtype)
            return partial(np.dot, x, ones, flat) if axis[0] else partial(np.dot, ones, x, flat)
        if axis[0] and x.shape[1] < min(len(x), 32):
            return lambda: reduce(x.T.copy(), 0, None, flat)
    return partial(reduce, x, axis, None, out, var.settings["keepdims"])


def call_for(var: Var, operands: list[Array], out: Array) -> Call:
    primitive, settings = var.primitive, var.settings
    if primitive in (each.maximum, each.minimum):
        if var.inputs[1].primitive is CONSTANT and out.size <= BLOCK:
            # Against one number, as in relu, NumPy compares without SIMD.
            operands[1] = np.full_like(out, operands[1])
        return partial(_ufunc(var), *operands, out=out)
    if _ufunc(var):
        return partial(_ufunc(var), *operands, out)
    if primitive in (COPY, each.astype):
        return partial(out.__setitem__, ..., operands[0])
    if primitive is each.chain:
        return partial(_chain, operands[0], operands[1], out, out.reshape(-1))
    if primitive is products.chain_matmul:
        return partial(primitive.forward, *operands, out)
    if primitive in _REDUCERS:
        return _reduction(var, operands[0], out)
    if primitive is each.where:
        return lambda: out.__setitem__(..., np.where(*operands))
    if primitive is shapes.concatenate:
        return partial(np.concatenate, operands, settings["axis"], out)
    if primitive is logic.require:
        return partial(primitive.forward, operands[0], **settings)
    return partial(_forward, var, operands, out)


def spell(var: Var, names: dict[Var, str]) -> str:
    """The call that computes a variable, as text."""
    arguments = [names.get(source, "...") for source in var.inputs[:8]]
    if var.primitive is not PICK:
        arguments += [f"{name}={describe(value)}" for name, value in var.settings.items()]
    function = f"np.{var.primitive.name}" if _ufunc(var) else var.primitive.name
    if var.primitive in _REDUCERS:
        function = f"np.{_REDUCERS[var.primitive].__name__}.reduce"
    return f"{function}({', '.join(arguments)}, out={names.get(var, 'state')})"
