"""The public functions. Each accepts tensors, arrays, lists and numbers, and returns a tensor."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, Concatenate, ParamSpec

import numpy as np
from numpy import True_

from autograd.composites import convolution, padding, shapes
from autograd.composites.convolution import Steps
from autograd.composites.elementwise import floating
from autograd.composites.products import einsum as _einsum
from autograd.errors import ShapeError
from autograd.operand import NO_SETTINGS
from autograd.primitives import Primitive, gathering, logic, products, quick
from autograd.primitives import elementwise as each
from autograd.tensor import Tensor, as_operand, as_tensor

P = ParamSpec("P")


def _public(
    method: Callable[Concatenate[Tensor, P], Tensor],
) -> Callable[Concatenate[Any, P], Tensor]:
    @functools.wraps(method)
    def function(x: Any, /, *args: P.args, **kwargs: P.kwargs) -> Tensor:
        return method(as_tensor(x), *args, **kwargs)

    return function


exp = _public(Tensor.exp)
expm1 = _public(Tensor.expm1)
log = _public(Tensor.log)
log1p = _public(Tensor.log1p)
sqrt = _public(Tensor.sqrt)
abs = _public(Tensor.abs)
sin = _public(Tensor.sin)
cos = _public(Tensor.cos)
arctan = _public(Tensor.arctan)
tanh = _public(Tensor.tanh)
sigmoid = _public(Tensor.sigmoid)
relu = _public(Tensor.relu)
softplus = _public(Tensor.softplus)
erf = _public(Tensor.erf)
gelu = _public(Tensor.gelu)
silu = _public(Tensor.silu)
sign = _public(Tensor.sign)
floor = _public(Tensor.floor)
isfinite = _public(Tensor.isfinite)
clip = _public(Tensor.clip)
astype = _public(Tensor.astype)
sum = _public(Tensor.sum)
mean = _public(Tensor.mean)
mean_square = _public(Tensor.mean_square)
var = _public(Tensor.var)
std = _public(Tensor.std)
prod = _public(Tensor.prod)
max = _public(Tensor.max)
min = _public(Tensor.min)
any = _public(Tensor.any)
all = _public(Tensor.all)
norm = _public(Tensor.norm)
logsumexp = _public(Tensor.logsumexp)
softmax = _public(Tensor.softmax)
log_softmax = _public(Tensor.log_softmax)
cumsum = _public(Tensor.cumsum)
argmax = _public(Tensor.argmax)
argmin = _public(Tensor.argmin)
argsort = _public(Tensor.argsort)
reshape = _public(Tensor.reshape)
ravel = _public(Tensor.ravel)
transpose = _public(Tensor.transpose)
squeeze = _public(Tensor.squeeze)
expand_dims = _public(Tensor.expand_dims)
broadcast_to = _public(shapes.broadcast_to)
moveaxis = _public(shapes.moveaxis)
windows = _public(shapes.windows)


def apply(primitive: Primitive, *operands: Any, **settings: Any) -> Tensor:
    """Apply a primitive to anything, and get a tensor."""
    for operand in operands:
        if isinstance(operand, Tensor):
            return operand._apply(primitive, operands, settings)  # type: ignore[no-any-return]
    are_numbers = not [x for x in operands if not isinstance(x, int | float)]
    return apply(primitive, *map(as_tensor if are_numbers else as_operand, operands), **settings)


def maximum(a: Any, b: Any) -> Tensor:
    """The larger of each pair of elements. A tie splits the gradient."""
    return apply(each.maximum, a, b)


def minimum(a: Any, b: Any) -> Tensor:
    """The smaller of each pair of elements. A tie splits the gradient."""
    return apply(each.minimum, a, b)


def logaddexp(a: Any, b: Any) -> Tensor:
    """log(exp(a) + exp(b)), without overflow."""
    pair = [floating(x) if isinstance(x, Tensor) else x for x in map(as_operand, (a, b))]
    return apply(each.logaddexp, *pair)


def _as_mask(condition: Any) -> Tensor:
    mask = as_tensor(condition)
    return mask if mask._value.dtype.kind == "b" else mask.astype(bool)


def where(condition: Any, a: Any, b: Any) -> Tensor:
    """`a` where the condition holds and `b` elsewhere. The other one gets exactly no gradient."""
    return apply(each.where, _as_mask(condition), a, b)


def matmul(a: Any, b: Any) -> Tensor:
    """`a @ b`, for vectors, matrices and stacks of matrices."""
    return apply(products.matmul, a, b)


def affine(x: Any, weight: Any, bias: Any = None) -> Tensor:
    """`x @ weight.T + bias`. For a matrix of weights and a bias per row, it is one operation."""
    if isinstance(weight, Tensor) and isinstance(bias, Tensor):
        w, b = weight._value, bias._value
        if w.ndim == 2 and b.ndim == 1 and w.shape[0] == b.size:
            return weight._apply(products.affine, (x, weight, bias), NO_SETTINGS)  # type: ignore[no-any-return]
    sums = as_tensor(x) @ as_tensor(weight).T
    return sums if bias is None else sums + bias


def pick_sum(x: Any, index: Any, divisor: float = 1, *, message: str | None = None) -> Tensor:
    """The sum of `x[i, index[i]]` over the rows i of a matrix, divided by `divisor`.

    An index below 0 or past the last column raises `ValueError`, with `message` if there is one.
    """
    x, index = as_tensor(x), as_tensor(index)
    shape, numbers = x._value.shape, index._read()
    if len(shape) != 2 or numbers.shape != shape[:1]:
        raise ShapeError(
            f"pick_sum needs a matrix and an index for each row, not shapes {shape} and "
            f"{index.shape}"
        )
    if (valid := quick.is_index(numbers, shape[1])) is not True_:
        message = message or f"pick_sum needs whole indices from 0 to {shape[1] - 1}"
        logic.require(valid, message=message, error=ValueError)
    operands = x, index if numbers.dtype.kind == "i" else index.astype(np.int64)
    return x._apply(gathering.pick_sum, operands, {"divisor": float(divisor)})  # type: ignore[no-any-return]


def one_hot(index: Any, count: int) -> Tensor:
    """A new last axis of `count` float32 numbers: 1 at each index, and 0 elsewhere."""
    hits = expand_dims(index, -1) == np.arange(count)
    require(hits.any(-1), f"one_hot needs whole indices from 0 to {count - 1}")
    return hits.astype(np.float32)


def convolve(
    x: Any, weight: Any, stride: Steps = 1, dilation: Steps = 1, groups: int = 1
) -> Tensor:
    """Slide a weight (outputs, channels / groups, *kernel) over x (batch, channels, *lengths).

    As in all neural networks, the kernel is not flipped. To add a border, `pad` x first.
    """
    return convolution.convolve(as_tensor(x), as_tensor(weight), stride, dilation, groups)


def convolve_transposed(
    x: Any, weight: Any, stride: Steps = 1, dilation: Steps = 1, groups: int = 1
) -> Tensor:
    """The adjoint of `convolve`: each element of x stamps the kernel on a larger result."""
    return convolution.convolve_transposed(
        as_tensor(x), as_tensor(weight), stride, dilation, groups
    )


def einsum(subscripts: str, *operands: Any) -> Tensor:
    """Sum products over labelled axes, as NumPy's does: `einsum("ij,jk->ik", a, b)` is `a @ b`."""
    if not isinstance(subscripts, str):
        raise NotImplementedError('subscripts that are not a string such as "ij,jk->ik"')
    return _einsum(subscripts, [as_tensor(operand) for operand in operands])


def pad(x: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Tensor:
    """Add a border, with NumPy's `pad_width`: one width, or (before, after) for each axis.

    `mode` is "constant", "edge", "reflect", "symmetric" or "wrap".
    """
    inner = as_tensor(x)
    widths = padding.widths_per_axis(pad_width, inner.shape)
    if mode != "constant":
        return padding.with_copies(inner, widths, mode)
    if isinstance(constant_values, int | float) and constant_values == 0:
        return padding.with_zeros(inner, widths)
    return padding.with_constants(inner, widths, astype(constant_values, inner.dtype))


def concatenate(tensors: Iterable[Any], axis: int | None = 0) -> Tensor:
    """Join tensors along an axis that they have."""
    return shapes.concatenate([as_tensor(part) for part in tensors], axis)


def stack(tensors: Iterable[Any], axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return shapes.stack([as_tensor(part) for part in tensors], axis)


def require(condition: Any, message: str, error: type[Exception] = ValueError) -> None:
    """Raise `error(message)` unless every element of the condition is true.

    Unlike an `if`, this works in a compiled function, which then changes nothing.
    """
    logic.require(_as_mask(condition)._read(), message=message, error=error)


def require_between(
    x: Any, low: Any, high: Any, message: str, error: type[Exception] = ValueError
) -> None:
    """A quicker `require((x >= low) & (x <= high), message, error)`."""
    x = as_tensor(x)
    if not (isinstance(low, int | float) and isinstance(high, int | float)):
        require((x >= low) & (x <= high), message, error)
    elif (within := quick.is_between(x._read(), low, high)) is not True_:
        logic.require(within, message=message, error=error)
