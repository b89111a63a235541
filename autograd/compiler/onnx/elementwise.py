"""Elementwise primitives in ONNX's operators. Each gets operands that share one dtype."""

import math
from collections.abc import Callable

import numpy as np

from autograd.compiler.onnx.graph import Graph, Wire


def _direct(kind: str) -> Callable[..., Wire]:
    return lambda g, *operands: g.op(kind, *operands)


def _test(kind: str) -> Callable[..., Wire]:
    return lambda g, *operands: g.op(kind, *operands, dtype=bool)


def _bitwise(logical: str, on_integers: str) -> Callable[..., Wire]:
    return lambda g, *xs: g.op(logical if xs[0].dtype == bool else on_integers, *xs)


def _where(g: Graph, condition: Wire, a: Wire, b: Wire) -> Wire:
    return g.op("Where", condition, a, b, dtype=a.dtype)


_less, _equal = _test("Less"), _test("Equal")


def _isfinite(g: Graph, x: Wire) -> Wire:
    return _equal(g, g.op("Sub", x, x), 0)


def _chain(g: Graph, a: Wire, b: Wire) -> Wire:
    has_zero = g.op("Or", _equal(g, a, 0), _equal(g, b, 0))
    return _where(g, has_zero, g.constant(0, a.dtype), g.op("Mul", a, b))


def _remainder(g: Graph, a: Wire, b: Wire) -> Wire:
    """With the divisor's sign. For floats, ONNX has only C's, which takes the dividend's."""
    if a.dtype.kind != "f":
        return g.op("Mod", a, b)
    rest = g.op("Mod", a, b, fmod=1)
    is_opposite = _less(g, g.op("Mul", g.op("Sign", rest), g.op("Sign", b)), 0)
    return _where(g, is_opposite, g.op("Add", rest, b), rest)


def _floor_divide(g: Graph, a: Wire, b: Wire) -> Wire:
    quotient = g.op("Div", g.op("Sub", a, _remainder(g, a, b)), b)
    return g.op("Round", quotient) if a.dtype.kind == "f" else quotient


def _expm1(g: Graph, x: Wire) -> Wire:
    """Near 0, the rounding of u = eˣ cancels in (u − 1)·x/log u (Kahan)."""
    u = g.op("Exp", x)
    plain = g.op("Sub", u, 1)
    near = _where(g, _equal(g, u, 1), x, g.op("Mul", plain, g.op("Div", x, g.op("Log", u))))
    return _where(g, _less(g, g.op("Abs", x), 1), near, plain)


def _log1p(g: Graph, x: Wire) -> Wire:
    """Likewise, with u = 1 + x, in log u · x/(u − 1)."""
    u = g.op("Add", x, 1)
    plain = g.op("Log", u)
    near = _where(g, _equal(g, u, 1), x, g.op("Mul", plain, g.op("Div", x, g.op("Sub", u, 1))))
    return _where(g, _less(g, g.op("Abs", x), 1), near, plain)


def _cos(g: Graph, x: Wire) -> Wire:
    """Older runtimes have a sine in float64, but no cosine."""
    return g.op("Cos", x) if x.dtype == np.float32 else g.op("Sin", g.op("Add", x, math.pi / 2))


def _arctan(g: Graph, x: Wire) -> Wire:
    """Runtimes have it only in float32. One step of Newton's method gives the other digits."""
    y = g.cast(g.op("Atan", g.cast(x, np.float32)), x.dtype)
    if x.dtype == np.float32:
        return y
    sin, cos, x = g.op("Sin", y), _cos(g, y), g.op("Clip", x, -1e300, 1e300)
    error = g.op("Sub", g.op("Mul", x, cos), sin)
    return g.op("Add", y, g.op("Div", error, g.op("Add", cos, g.op("Mul", x, sin))))


# ONNX does no arithmetic on booleans, and runtimes little on short integers. All but these
# primitives therefore get such operands as int64.
TAKE_BOOLEANS = {"bitwise_and", "bitwise_or", "bitwise_xor", "invert"}

ELEMENTWISE: dict[str, Callable[..., Wire]] = {
    "abs": _direct("Abs"),
    "add": _direct("Add"),
    "arctan": _arctan,
    "bitwise_and": _bitwise("And", "BitwiseAnd"),
    "bitwise_or": _bitwise("Or", "BitwiseOr"),
    "bitwise_xor": _bitwise("Xor", "BitwiseXor"),
    "chain": _chain,
    "cos": _cos,
    "divide": _direct("Div"),
    "equal": _equal,
    "erf": _direct("Erf"),
    "erfc": lambda g, x: g.op("Sub", 1, g.op("Erf", x)),
    "exp": _direct("Exp"),
    "expm1": _expm1,
    "floor": lambda g, x: g.op("Floor", x) if x.dtype.kind == "f" else x,
    "floor_divide": _floor_divide,
    "greater": _test("Greater"),
    "greater_equal": _test("GreaterOrEqual"),
    "invert": _bitwise("Not", "BitwiseNot"),
    "isfinite": _isfinite,
    "less": _less,
    "less_equal": _test("LessOrEqual"),
    "log": _direct("Log"),
    "log1p": _log1p,
    "maximum": _direct("Max"),
    "minimum": _direct("Min"),
    "multiply": _direct("Mul"),
    "negative": _direct("Neg"),
    "not_equal": lambda g, a, b: g.op("Not", _equal(g, a, b)),
    "power": _direct("Pow"),
    "relu": _direct("Relu"),
    "remainder": _remainder,
    "sigmoid": _direct("Sigmoid"),
    "sign": _direct("Sign"),
    "sin": _direct("Sin"),
    "sqrt": _direct("Sqrt"),
    "subtract": _direct("Sub"),
    "tanh": _direct("Tanh"),
    "where": _where,
}
