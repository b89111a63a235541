"""Functions that NumPy lacks: the error function, as two polynomials, and SciPy's log Γ."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.errors import import_extra
from autograd.primitive import Primitive
from autograd.primitives.elementwise import chain, elementwise, exp, where
from autograd.values import Value

_SLOPE_AT_ZERO = 2 / math.sqrt(math.pi)


def _polynomial(coefficients: Sequence[float], x: Value) -> Value:
    """By Horner's rule. The constant term comes first."""
    return functools.reduce(lambda total, term: total * x + term, reversed(coefficients))


def _scaled_erfc(x: float) -> float:
    """exp(x²)·erfc(x). Far out, where its factors leave float64, it is a continued fraction."""
    if x < 3:
        return math.exp(x * x) * math.erfc(x)
    return _SLOPE_AT_ZERO / 2 / functools.reduce(lambda t, n: x + n / 2 / t, range(60, 0, -1), x)


@functools.cache
def _tail_coefficients(degree: int) -> list[float]:
    """With t = 3/(3 + x), exp(x²)·erfc(x)/t is close to a polynomial in 2t − 1."""

    def smooth(u: Value) -> Value:
        return [_scaled_erfc(3 / t - 3) / t for t in (u + 1) / 2]

    chebyshev: Any = np.polynomial.chebyshev
    series = chebyshev.chebinterpolate(lambda u: np.array(smooth(u)), degree)
    return [float(term) for term in chebyshev.cheb2poly(series)]


@np.errstate(over="ignore")  # x² may be infinite, and exp(−inf) is the right answer
def _erfc(x: Value) -> Value:
    t = 3 / (3 + abs(x))
    coefficients = _tail_coefficients(22 if x.dtype.itemsize > 4 else 9)
    tail = t * exp(-x * x) * _polynomial(coefficients, 2 * t - 1)
    return where(x < 0, 2 - tail, tail)


@np.errstate(over="ignore", invalid="ignore")
def _erf(x: Value) -> Value:
    """Near zero, 1 − erfc(x) would lose digits, so there it is Taylor's series."""
    terms = range(12 if x.dtype.itemsize > 4 else 6)
    series = [_SLOPE_AT_ZERO * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in terms]
    return where(abs(x) < 0.5, x * _polynomial(series, x * x), 1 - _erfc(x))


erf = elementwise(
    "erf", _erf, lambda g, out, x: chain(g, _SLOPE_AT_ZERO * exp(-x * x)), expands=True
)
# 1 − erf(x), which keeps its digits where it is tiny.
erfc = elementwise(
    "erfc", _erfc, lambda g, out, x: chain(g, -_SLOPE_AT_ZERO * exp(-x * x)), expands=True
)


def _log_gamma(x: Value, *, order: int) -> Value:
    special = import_extra("scipy.special", "The gamma function")
    return np.asarray(special.polygamma(order - 1, x) if order else special.gammaln(x), x.dtype)[()]


# The derivative of log|Γ(x)| of this order. The first is the digamma function.
log_gamma: Primitive = elementwise(
    "log_gamma", _log_gamma, lambda g, out, x, order: chain(g, log_gamma(x, order=order + 1))
)
