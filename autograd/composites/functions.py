"""The public functions. Each accepts tensors, arrays, lists and numbers, and returns a tensor."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, Concatenate, ParamSpec

import numpy as np

from autograd.composites import convolution, padding, shapes
from autograd.composites.convolution import Steps
from autograd.composites.elementwise import floating
from autograd.composites.products import einsum as _einsum
from autograd.errors import ShapeError
from autograd.interop.spellings import explaining_keywords
from autograd.primitives import Primitive, gathering, logic, products
from autograd.primitives import elementwise as each
from autograd.tensor import Tensor, as_operand, as_tensor, record

P = ParamSpec("P")


def _public(
    method: Callable[Concatenate[Tensor, P], Tensor],
) -> Callable[Concatenate[Any, P], Tensor]:
    @functools.wraps(method)
    def function(x: Any, /, *args: P.args, **kwargs: P.kwargs) -> Tensor:
        return method(as_tensor(x), *args, **kwargs)

    name = method.__name__.replace("absolute", "abs")
    function.__module__, function.__qualname__ = "autograd", name  # where pickle will find it
    return explaining_keywords(function)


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
    if not [x for x in operands if not isinstance(x, int | float)]:
        operands = tuple(map(as_tensor, operands))  # numbers alone have no dtype to take
    return record(primitive, operands, settings)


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


def where(condition: Any, a: Any, b: Any) -> Tensor:
    """`a` where the condition holds and `b` elsewhere. The other one gets exactly no gradient."""
    return apply(each.where, astype(condition, bool), a, b)


def matmul(a: Any, b: Any) -> Tensor:
    """`a @ b`, for vectors, matrices and stacks of matrices."""
    return apply(products.matmul, a, b)


def affine(x: Any, weight: Any, bias: Any = None) -> Tensor:
    """`x @ weight.T + bias`. For a matrix of weights and a bias per row, it is one operation."""
    rows, matrix = as_tensor(x), as_tensor(weight)
    if isinstance(bias, Tensor) and matrix.ndim == 2 and bias.shape == matrix.shape[:1]:
        return products.affine(rows, matrix, bias)
    sums = rows @ matrix.T
    return sums if bias is None else sums + bias


def pick_sum(x: Any, index: Any, divisor: float = 1, *, message: str | None = None) -> Tensor:
    """The sum of `x[i, index[i]]` over the rows i of a matrix, divided by `divisor`.

    An index below 0 or past the last column raises `ValueError`, with `message` if there is one.
    """
    x, index = as_tensor(x), as_tensor(index)
    if x.ndim != 2 or index.shape != x.shape[:1]:
        raise ShapeError(
            f"pick_sum needs a matrix and an index for each row, not shapes {x.shape} and "
            f"{index.shape}"
        )
    message = message or f"pick_sum needs whole indices from 0 to {x.shape[1] - 1}"
    require_between(index, 0, x.shape[1] - 1, message)
    if index.dtype.kind == "f":
        require(logic.is_whole(index), message)
    return gathering.pick_sum(as_tensor(x), index.astype(np.int64), divisor=float(divisor))


def one_hot(index: Any, count: int) -> Tensor:
    """A new last axis of `count` float32 numbers: 1 at each index, and 0 elsewhere."""
    hits: Tensor = expand_dims(index, -1) == np.arange(count)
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


@explaining_keywords
def concatenate(tensors: Iterable[Any], axis: int | None = 0) -> Tensor:
    """Join tensors along an axis that they have."""
    return shapes.concatenate([as_tensor(part) for part in tensors], axis)


@explaining_keywords
def stack(tensors: Iterable[Any], axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return shapes.stack([as_tensor(part) for part in tensors], axis)


def require(condition: Any, message: str, error: type[Exception] = ValueError) -> None:
    """Raise `error(message)` unless every element of the condition is true.

    Unlike an `if`, this works in a compiled function, which then changes nothing.
    """
    logic.require(astype(condition, bool), message=message, error=error)


def require_between(
    x: Any, low: Any, high: Any, message: str, error: type[Exception] = ValueError
) -> None:
    """Raise `error(message)` unless every element lies from `low` to `high`."""
    x = as_tensor(x)
    require((x >= low) & (x <= high), message, error)
