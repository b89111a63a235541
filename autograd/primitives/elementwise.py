"""Arithmetic and the functions of one number. Most rules read `chain(g, local derivative)`."""

import math
import operator
from functools import partial

import numpy as np

from autograd.primitive import Primitive, define
from autograd.primitives.logic import floor_divide, isfinite, sign
from autograd.values import Value

elementwise = partial(define, elementwise=True)


def _where(condition: Value, a: Value, b: Value) -> Value:
    chosen: Value = np.where(condition, a, b)
    return chosen[()]


def has_nan(x: Value) -> bool:
    return math.isnan(np.vdot(x, x))  # one pass, which makes no array


def _chain(g: Value, local: Value) -> Value:
    """Multiply two factors of the chain rule. Zero wins, even against infinity or NaN.

    So a branch that `where` did not take cannot spoil the gradient of the one that it did.
    """
    product = g * local
    return _where((g == 0) | (local == 0), 0, product) if has_nan(product) else product


_PRODUCT_RULE = (lambda g, out, a, b: chain(g, b), lambda g, out, a, b: chain(g, a))

chain: Primitive = elementwise("chain", _chain, *_PRODUCT_RULE)
where: Primitive = elementwise(
    "where",
    _where,
    None,
    lambda g, out, condition, a, b: where(condition, g, 0),
    lambda g, out, condition, a, b: where(condition, 0, g),
)
astype = elementwise("astype", lambda x, dtype: x.astype(dtype), lambda g, out, x, dtype: g)
identity = elementwise("identity", lambda x: x, lambda g, out, x: g, expands=True)


def _reciprocal(x: Value) -> Value:
    # Python's own numbers refuse to divide by zero.
    return math.inf if type(x) in (int, float, bool) and x == 0 else 1 / x


negative = elementwise("negative", operator.neg, lambda g, out, x: -g)
add = elementwise("add", operator.add, lambda g, out, a, b: g, lambda g, out, a, b: g)
subtract = elementwise("subtract", operator.sub, lambda g, out, a, b: g, lambda g, out, a, b: -g)
multiply = elementwise("multiply", operator.mul, *_PRODUCT_RULE)
divide = elementwise(
    "divide",
    operator.truediv,
    lambda g, out, a, b: chain(g, _reciprocal(b)),
    lambda g, out, a, b: chain(g, -out / b),
)
remainder = elementwise(
    "remainder",
    operator.mod,
    lambda g, out, a, b: g,
    lambda g, out, a, b: chain(g, -floor_divide(a, b)),
)
power = elementwise(
    "power",
    operator.pow,
    lambda g, out, a, b: chain(g, chain(b, a ** (b - 1))),  # 0 for b = 0, even where a is 0
    lambda g, out, a, b: chain(g, out * log(where(a == 0, 1, a))),
)

exp = elementwise("exp", np.exp, lambda g, out, x: chain(g, out))
expm1 = elementwise("expm1", np.expm1, lambda g, out, x: chain(g, exp(x)))
log: Primitive = elementwise("log", np.log, lambda g, out, x: chain(g, 1 / x))
log1p = elementwise("log1p", np.log1p, lambda g, out, x: chain(g, 1 / (1 + x)))
sqrt = elementwise("sqrt", np.sqrt, lambda g, out, x: chain(g, 0.5 / out))
absolute = elementwise("abs", operator.abs, lambda g, out, x: chain(g, sign(x)))
sin = elementwise("sin", np.sin, lambda g, out, x: chain(g, cos(x)))
cos: Primitive = elementwise("cos", np.cos, lambda g, out, x: chain(g, -sin(x)))
arctan = elementwise("arctan", np.arctan, lambda g, out, x: chain(g, 1 / (1 + x * x)))
tanh = elementwise("tanh", np.tanh, lambda g, out, x: chain(g, 1 - out * out))


def _share(g: Value, wins: Value, ties: Value) -> Value:
    """The winner of a comparison takes the gradient, and a tie splits it."""
    return where(ties, g / 2, chain(g, wins))


maximum = elementwise(
    "maximum",
    np.maximum,
    lambda g, out, a, b: _share(g, a > b, a == b),
    lambda g, out, a, b: _share(g, b > a, a == b),
)
minimum = elementwise(
    "minimum",
    np.minimum,
    lambda g, out, a, b: _share(g, a < b, a == b),
    lambda g, out, a, b: _share(g, b < a, a == b),
)


relu = elementwise("relu", lambda x: maximum(x, 0), lambda g, out, x: chain(g, x > 0), expands=True)


@np.errstate(over="ignore")  # exp(800) is infinite, and 1/inf is the right answer
def _sigmoid(x: Value) -> Value:
    return 1 / (1 + exp(-x))


sigmoid = elementwise(
    "sigmoid", _sigmoid, lambda g, out, x: chain(g, out * (1 - out)), expands=True
)
softplus = elementwise(
    "softplus",
    lambda x: relu(x) + log1p(exp(-abs(x))),
    lambda g, out, x: chain(g, sigmoid(x)),
    expands=True,
)


@np.errstate(invalid="ignore")
def _gap(a: Value, b: Value) -> Value:
    """a − b, taking equal infinities to be no distance apart."""
    return where(isfinite(a) | (a != b), a - b, 0)


logaddexp = elementwise(
    "logaddexp",
    lambda a, b: maximum(a, b) + log1p(exp(-abs(_gap(a, b)))),
    lambda g, out, a, b: chain(g, sigmoid(_gap(a, b))),
    lambda g, out, a, b: chain(g, sigmoid(_gap(b, a))),
    expands=True,
)
