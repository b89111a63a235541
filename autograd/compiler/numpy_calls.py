"""The quickest NumPy call for one operation, given the arrays that it reads and writes."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.memory import Array, aligned_bytes
from autograd.compiler.program import CONSTANT, COPY, PICK, Var, describe, is_users
from autograd.errors import CompileError
from autograd.primitives import elementwise as each
from autograd.primitives import gathering, logic, products, quick, reductions, shapes
from autograd.primitives.quick import BLAS_DTYPES

Call = Callable[[], Any]

# A long loop is done a block at a time, so that its temporaries stay in the processor's cache.
BLOCK = 32768
_REDUCERS = {reductions.sum: np.add, reductions.max: np.maximum, reductions.min: np.minimum}
# OpenBLAS counts a product as small up to a million multiplications. A few times that is split.
_SMALL_PRODUCT, _MOST_PARTS = 950_000, 3
_ROWS_WORTH_A_COPY = 128


def _ufunc(var: Var) -> Any:
    """Most primitives have the name of the NumPy ufunc that does their work."""
    found = getattr(np, var.primitive.name, None)
    return found if isinstance(found, np.ufunc) and not is_users(var.primitive) else None


def _chain(a: Array, b: Array, out: Array, flat: Array) -> None:
    np.multiply(a, b, out)
    if math.isnan(flat.dot(flat)):
        out[...] = each.chain.forward(a, b)


def _is_plain_constant(var: Var, x: Array) -> bool:
    return var.owner.primitive is CONSTANT and quick.is_plain_factor(x)


def _product(var: Var, a: Array, b: Array, out: Array) -> Call:
    careful = partial(
        np.matmul if var.primitive is products.matmul else var.primitive.forward, a, b, out
    )
    is_plain = a.ndim == b.ndim == 2 and min(a.size, b.size) > 1 and out.dtype in BLAS_DTYPES
    if not is_plain or out.size > 2 * BLOCK or len(a) * b.size > _MOST_PARTS * _SMALL_PRODUCT:
        return careful
    calls, flat = _small_product(a, b, out), out.reshape(-1)
    checks = var.primitive is products.chain_matmul

    def product() -> None:
        for call in calls:
            call()
        if checks and math.isnan(flat.dot(flat)):
            careful()

    return product if checks or len(calls) > 1 else calls[0]


def _small_product(a: Array, b: Array, out: Array) -> list[Call]:
    """Keep to BLAS's routines for small matrices, which use one thread and read along b's rows.

    A second thread would save less than it costs to move the matrices between the cores' caches.
    """
    calls: list[Call] = []
    if not b.flags.c_contiguous and len(a) >= _ROWS_WORTH_A_COPY:
        upright = aligned_bytes(b.nbytes).view(b.dtype).reshape(b.shape)
        calls.append(partial(upright.__setitem__, ..., b))
        b = upright
    parts = math.ceil(len(a) * b.size / _SMALL_PRODUCT)
    if parts == 1 or not b.flags.c_contiguous:
        return [*calls, partial(a.dot, b, out)]  # it starts sooner than `matmul`
    pairs = zip(np.array_split(a, parts), np.array_split(out, parts), strict=True)
    return calls + [partial(np.matmul, rows, b, place) for rows, place in pairs]


def _where(var: Var, condition: Array, a: Array, b: Array, out: Array) -> Call:
    """Choose by arithmetic on the bits, because `np.where` branches on each element."""
    if out.dtype in BLAS_DTYPES:
        a_bits, b_bits, out_bits = (x.view(f"i{out.itemsize}") for x in (a, b, out))
        if var.inputs[2].owner.primitive is CONSTANT and not b_bits.any():
            return partial(np.multiply, a_bits, condition, out_bits)
        if out.size > 2048:
            return lambda: np.bitwise_xor((a_bits ^ b_bits) * condition, b_bits, out_bits)
    return lambda: out.__setitem__(..., np.where(condition, a, b))


def _forward(var: Var, operands: list[Array], out: Array) -> None:
    result = var.primitive.forward(*[x if x.ndim else x[()] for x in operands], **var.settings)
    if result.shape != out.shape:
        raise CompileError(
            f"{var.primitive.name} gave shape {result.shape} after giving {out.shape}. Under "
            "compile, the shape of a result must follow from the shapes of the inputs"
        )
    out[...] = result


def _scatter(operands: list[Array], out: Array) -> None:
    out.fill(0)
    gathering.scatter.forward(*operands, shape=out.shape, zeros=out)


def _reduction(var: Var, x: Array, out: Array) -> Call:
    """`reduce` pays a fixed cost for each row of a matrix, which these ways avoid."""
    reduce: Any = _REDUCERS[var.primitive].reduce
    axis, keepdims = var.settings["axis"], var.settings["keepdims"]
    is_sum = var.primitive is reductions.sum
    if is_sum and out.size == 1 and x.dtype == bool:
        return lambda: out.fill(np.count_nonzero(x))
    if is_sum and out.size == 1 and x.size <= quick.LONGEST_DOT and x.flags.c_contiguous:
        x, axis, out = x.reshape(1, -1), (1,), out.reshape((1, 1) if keepdims else 1)
    if x.ndim == 2 and len(axis) == 1 and x.size and x.flags.c_contiguous:
        flat = out.reshape(-1)
        if is_sum and x.dtype in BLAS_DTYPES and (not axis[0] or x.shape[1] <= quick.LONGEST_DOT):
            ones = np.ones(x.shape[axis[0]], x.dtype)
            return partial(x.dot, ones, flat) if axis[0] else partial(ones.dot, x, flat)
        if axis[0] and x.shape[1] < min(len(x), 32):
            return lambda: reduce(x.T.copy(), 0, None, flat)
    return partial(reduce, x, axis, None, out, keepdims)


def call_for(var: Var, operands: list[Array], out: Array) -> Call:
    primitive, settings = var.primitive, var.settings
    if primitive in (each.maximum, each.minimum):
        if var.inputs[1].primitive is CONSTANT and out.size <= BLOCK:
            # Against one number, as in relu, NumPy compares without SIMD.
            operands[1] = np.full_like(out, operands[1])
        return partial(_ufunc(var), *operands, out=out)
    if primitive in (products.matmul, products.chain_matmul):
        return _product(var, operands[0], operands[1], out)
    if primitive is each.negative and out.dtype.kind == "f" and 0 in operands[0].strides:
        return partial(np.multiply, operands[0], -1, out)  # `negative` would go without SIMD
    if _ufunc(var):
        return partial(_ufunc(var), *operands, out)
    if primitive is COPY and out.size > quick.SMALL:
        return partial(quick.copy_into, out, operands[0])
    if primitive in (COPY, each.astype):
        return partial(out.__setitem__, ..., operands[0])
    if primitive is each.chain and any(map(_is_plain_constant, var.inputs, operands)):
        return partial(np.multiply, *operands, out)
    if primitive is each.chain:
        return partial(_chain, operands[0], operands[1], out, out.reshape(-1))
    if primitive in _REDUCERS:
        return _reduction(var, operands[0], out)
    if primitive is each.where:
        return _where(var, operands[0], operands[1], operands[2], out)
    if primitive is shapes.concatenate:
        return partial(np.concatenate, operands, settings["axis"], out)
    if primitive is gathering.scatter:
        return partial(_scatter, operands, out)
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
