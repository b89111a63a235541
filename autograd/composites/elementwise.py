"""Functions applied to each element."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from autograd.primitives import Primitive, logic, special
from autograd.primitives import elementwise as each
from autograd.values import held_dtype

if TYPE_CHECKING:
    from autograd.tensor import Tensor


def astype(x: Tensor, dtype: DTypeLike) -> Tensor:
    """The same values in another dtype. Only a floating-point result keeps the gradient."""
    held = held_dtype(np.dtype(dtype))
    if x.dtype == held:
        return x
    result = each.astype(x if held.kind == "f" else logic.detach(x), dtype=held)
    if result.is_leaf:  # no edge will lead back to x, so pictures need its name
        result.name = x.name
    return result


def floating(x: Tensor) -> Tensor:
    """`x` itself, or as float64 if it holds integers or booleans."""
    return x if x.dtype.kind == "f" else astype(x, np.float64)


def _function(primitive: Primitive, doc: str, real: bool = True) -> Callable[[Tensor], Tensor]:
    def function(x: Tensor) -> Tensor:
        return primitive(floating(x) if real else x)

    function.__name__ = function.__qualname__ = primitive.name
    function.__doc__ = doc
    return function


exp = _function(each.exp, "e to the power x.")
expm1 = _function(each.expm1, "exp(x) − 1, accurate near 0.")
log = _function(each.log, "The natural logarithm.")
log1p = _function(each.log1p, "log(1 + x), accurate near 0.")
sqrt = _function(each.sqrt, "The square root.")
sin = _function(each.sin, "The sine.")
cos = _function(each.cos, "The cosine.")
arctan = _function(each.arctan, "The inverse tangent.")
tanh = _function(each.tanh, "The hyperbolic tangent.")
sigmoid = _function(each.sigmoid, "1 / (1 + exp(−x)).")
softplus = _function(each.softplus, "log(1 + exp(x)), without overflow.")
erf = _function(special.erf, "The error function.")
relu = _function(each.relu, "max(x, 0). The gradient at 0 is 0.", real=False)
absolute = _function(each.absolute, "The absolute value. The gradient at 0 is 0.", real=False)
sign = _function(logic.sign, "−1, 0 or 1.", real=False)
floor = _function(logic.floor, "The largest whole number that is at most x.", real=False)
isfinite = _function(logic.isfinite, "True where x is neither NaN nor infinite.", real=False)


def normal_cdf(x: Tensor) -> Tensor:
    """Φ(x): the chance that a standard normal number is below x."""
    return 0.5 * special.erfc(floating(x) * -math.sqrt(0.5))


def gelu(x: Tensor) -> Tensor:
    """x·Φ(x), where Φ is the standard normal distribution function."""
    return x * normal_cdf(x)


def silu(x: Tensor) -> Tensor:
    """x·sigmoid(x)."""
    return x * sigmoid(x)


def clip(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """Limit x to [min, max]. An element exactly on a limit keeps its gradient."""
    if min is not None:
        x = each.where((x >= min) | (x != x), x, min)
    if max is not None:
        x = each.where((x <= max) | (x != x), x, max)
    return x


def root(x: Tensor) -> Tensor:
    """The square root, with gradient 0 at 0."""
    return each.where(logic.equal(x, 0), 0, each.sqrt(x))
