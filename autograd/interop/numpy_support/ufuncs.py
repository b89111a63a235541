"""NumPy's elementwise functions. Each gets tensors and Python numbers, and at least one tensor."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from autograd.composites import functions as f
from autograd.composites.elementwise import floating, normal_cdf, root
from autograd.interop.numpy_support import linear_algebra, statistics
from autograd.primitives import PRIMITIVES, special
from autograd.tensor import Tensor, as_tensor


def _of_floats(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Hand `function` tensors that all have the floating-point dtype of its result."""

    def converted(*operands: Any) -> Tensor:
        tensors = [floating(x) for x in operands if isinstance(x, Tensor)]
        dtype = max((x.dtype for x in tensors), key=lambda dtype: dtype.itemsize)
        return function(*[f.astype(x, dtype) for x in operands])

    return converted


def _odd(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Extend a function of x ≥ 0 by f(−x) = −f(x). Using `sign` would lose the slope at 0."""
    negative = x < 0
    size = function(f.where(negative, -x, x))
    return f.where(negative, -size, size)


def _hypot(a: Tensor, b: Any) -> Tensor:
    is_infinite = (abs(a) == math.inf) | (abs(b) == math.inf)  # even beside a NaN
    a, b = f.where(is_infinite, 0, a), f.where(is_infinite, a.dtype.type(0), b)
    larger = f.maximum(abs(a), abs(b)).detach()
    unit = f.where(larger > 0, larger, 1)  # so that no square overflows
    return f.where(is_infinite, math.inf, unit * root((a / unit) ** 2 + (b / unit) ** 2))


@np.errstate(divide="ignore", over="ignore")
def _has_minus_sign(x: Tensor) -> Tensor:
    """True of −0 too."""
    return (x < 0) | (1 / x.detach() < 0)


def _arctan2(y: Tensor, x: Tensor) -> Tensor:
    diagonal = (abs(y) == math.inf) & (abs(x) == math.inf)
    y, x = f.where(diagonal, y.sign(), y), f.where(diagonal, x.sign(), x)
    steep = abs(y) > abs(x)
    angle = f.arctan(f.where(steep, x, y) / f.where(steep, y, f.where(x == 0, 1, x)))
    behind = f.where(_has_minus_sign(y), angle - math.pi, angle + math.pi)
    flat = f.where(_has_minus_sign(x), behind, angle)
    return f.where(steep, y.sign() * (math.pi / 2) - angle, flat)


def _arcsinh_of_positive(x: Tensor) -> Tensor:
    """log(x + √(x² + 1)), arranged to be accurate near 0."""
    return f.where(x.isfinite(), (x + x * (x / (1 + _hypot(x, 1)))).log1p(), x)


def _other_leg(x: Tensor) -> Tensor:
    return ((1 - x) * (1 + x)).sqrt()


def _ceil(x: Tensor) -> Tensor:
    return -(-x).floor() if x.dtype.kind == "f" else x


def _rint(x: Tensor) -> Tensor:
    """The nearest whole number. Halves go to the even one."""
    below = x.floor()
    half = below + 0.5
    return f.where((below != x) & ((x > half) | ((x == half) & (below % 2 == 1))), below + 1, below)


def _ignoring_nan(pick: Callable[[Any, Any], Tensor], a: Any, b: Any) -> Tensor:
    return pick(f.where(a != a, b, a), f.where(b != b, a, b))


_SAME_NAME = (
    *("add", "subtract", "multiply", "divide", "remainder", "floor_divide", "power", "negative"),
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "invert", "matmul", "maximum", "minimum"),
)
_OF_FLOATS: dict[str, Callable[..., Tensor]] = {
    "fabs": f.abs,
    "exp2": lambda x: 2**x,
    "log2": lambda x: x.log() / math.log(2),
    "log10": lambda x: x.log() / math.log(10),
    "logaddexp2": lambda a, b: f.logaddexp(a * math.log(2), b * math.log(2)) / math.log(2),
    "cbrt": partial(_odd, lambda x: x ** (1 / 3)),
    "hypot": _hypot,
    "tan": lambda x: x.sin() / x.cos(),
    "arcsin": lambda x: _arctan2(x, _other_leg(x)),
    "arccos": lambda x: _arctan2(_other_leg(x), x),
    "arctan2": _arctan2,
    # Through the half angle, so that nothing overflows before the result does.
    "sinh": lambda x: ((x / 2).expm1() - (-x / 2).expm1()) * (((x / 2).exp() + (-x / 2).exp()) / 2),
    "cosh": lambda x: (x / 2).exp() * ((x / 2).exp() / 2) + (-x / 2).exp() * ((-x / 2).exp() / 2),
    "arcsinh": partial(_odd, _arcsinh_of_positive),
    "arccosh": lambda x: (x - 1 + (x - 1).sqrt() * (x + 1).sqrt()).log1p(),
    "arctanh": lambda x: (x.log1p() - (-x).log1p()) / 2,
    "deg2rad": lambda x: x * (math.pi / 180),
    "radians": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "degrees": lambda x: x * (180 / math.pi),
    "rint": _rint,
    "heaviside": lambda x, at_zero: f.where(x == 0, at_zero, x.sign().relu()),
    # These are SciPy's.
    "erf": f.erf,
    "erfc": special.erfc,
    "ndtr": normal_cdf,
    "gammaln": partial(special.log_gamma, order=0),
    "psi": partial(special.log_gamma, order=1),  # digamma
    "xlogy": lambda x, y: x * f.where((x == 0) & ((y <= 0) | (y == math.inf)), 1, y).log(),
    "expit": f.sigmoid,
    "log_expit": lambda x: -(-x).softplus(),
    "logit": lambda x: x.log() - (-x).log1p(),
}

UFUNCS: dict[str, Callable[..., Tensor]] = {
    **{name: PRIMITIVES[name] for name in _SAME_NAME},
    **{name: _of_floats(function) for name, function in _OF_FLOATS.items()},
    "absolute": f.abs,
    "exp": f.exp,
    "expm1": f.expm1,
    "log": f.log,
    "log1p": f.log1p,
    "logaddexp": f.logaddexp,
    "sqrt": f.sqrt,
    "sin": f.sin,
    "cos": f.cos,
    "arctan": f.arctan,
    "tanh": f.tanh,
    "sign": f.sign,
    "floor": f.floor,
    "ceil": _ceil,
    "trunc": lambda x: f.where(x < 0, _ceil(x), x.floor()),
    "positive": lambda x: +x,
    "conjugate": lambda x: +x,
    "square": lambda x: x * x,
    "reciprocal": lambda x: (1 / x).astype(x.dtype),
    "float_power": lambda a, b: f.astype(a, float) ** f.astype(b, float),
    "fmax": partial(_ignoring_nan, f.maximum),
    "fmin": partial(_ignoring_nan, f.minimum),
    "isfinite": f.isfinite,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "logical_not": lambda x: x == 0,
    "logical_and": lambda a, b: (a != 0) & (b != 0),
    "logical_or": lambda a, b: (a != 0) | (b != 0),
    "logical_xor": lambda a, b: (a != 0) ^ (b != 0),
    "vecdot": partial(f.einsum, "...i,...i"),
    "matvec": partial(f.einsum, "...ij,...j"),
    "vecmat": partial(f.einsum, "...i,...ij"),
}


def _outer(name: str, a: Any, b: Any) -> Tensor:
    return linear_algebra.every_pair(UFUNCS[name], as_tensor(a), as_tensor(b))


# Such as np.add.reduce, which works along the first axis unless told otherwise.
UFUNC_METHODS: dict[tuple[str, str], Callable[..., Tensor]] = {
    ("add", "reduce"): partial(f.sum, axis=0),
    ("multiply", "reduce"): partial(f.prod, axis=0),
    ("maximum", "reduce"): partial(f.max, axis=0),
    ("minimum", "reduce"): partial(f.min, axis=0),
    ("logaddexp", "reduce"): partial(f.logsumexp, axis=0),
    ("logical_and", "reduce"): partial(f.all, axis=0),
    ("logical_or", "reduce"): partial(f.any, axis=0),
    ("add", "accumulate"): partial(f.cumsum, axis=0),
    ("multiply", "accumulate"): partial(statistics.cumprod, axis=0),
    **{(name, "outer"): partial(_outer, name) for name in UFUNCS},
}
