"""Functions applied to each element."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd.operand import NO_SETTINGS, T
from autograd.primitives import Primitive, logic, special
from autograd.primitives import elementwise as each


def astype(x: T, dtype: DTypeLike) -> T:
    """The same values in another dtype. Only a floating-point result keeps the gradient."""
    if x._value.dtype == dtype:
        return x
    dtype = np.dtype(dtype)
    if dtype.kind not in "fiub":
        raise TypeError(f"a tensor holds floats, integers or booleans, not {dtype}")
    return each.astype.of(x if dtype.kind == "f" else logic.detach.of(x), dtype=dtype)


def floating(x: T) -> T:
    """`x` itself, or as float64 if it holds integers or booleans."""
    return x if x._value.dtype.kind == "f" else astype(x, np.float64)


def _function(primitive: Primitive, doc: str, real: bool = True) -> Callable[[T], T]:
    def function(x: T) -> T:
        return x._apply(primitive, (floating(x) if real else x,), NO_SETTINGS)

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


def normal_cdf(x: T) -> T:
    """Φ(x): the chance that a standard normal number is below x."""
    return 0.5 * special.erfc.of(floating(x) * -math.sqrt(0.5))


def gelu(x: T) -> T:
    """x·Φ(x), where Φ is the standard normal distribution function."""
    return x * normal_cdf(x)


def silu(x: T) -> T:
    """x·sigmoid(x)."""
    return x * sigmoid(x)


def clip(x: T, min: Any = None, max: Any = None) -> T:
    """Limit x to [min, max]. An element exactly on a limit keeps its gradient."""
    if min is not None:
        x = each.where.of((x >= min) | (x != x), x, min)
    if max is not None:
        x = each.where.of((x <= max) | (x != x), x, max)
    return x


def root(x: T) -> T:
    """The square root, with gradient 0 at 0."""
    return each.where.of(logic.equal.of(x, 0), 0, each.sqrt(x))


def copy(x: T) -> T:
    """A new tensor with this value. The gradient passes through it."""
    return each.identity.of(x)
