"""exp, log, sin and their relatives as polynomials, accurate to a few roundings.

The C library's versions take one number at a time. These take a whole vector.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from autograd.compiler.native.kernels.ir import Value, type_text

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# Constants in parts. All but the last end in zero bits, so a whole number times them is exact.
_LOG2 = {4: (355 / 512, math.log(2) - 355 / 512), 8: (0.6931471803691238, 1.9082149292705877e-10)}
_HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)
_LARGEST_ANGLE = 1e6  # beyond it, those parts of π/2 are too few


def _pick(x: Value, single: float, double: float) -> int:
    return int(single if x.dtype == _FLOAT32 else double)


def _times_plus(a: Value, b: Value | float, c: Value | float) -> Value:
    return a.intrinsic("fmuladd", b, c)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """By Horner's rule. The constant term comes first."""
    total = x.like(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = _times_plus(total, x, coefficient)
    return total


def _bits(x: Value) -> Value:
    return x.cast("bitcast", np.dtype(f"i{x.dtype.itemsize}"))


def _power_of_two(k: Value) -> Value:
    info = np.finfo(f"f{k.dtype.itemsize}")
    return ((k + (info.maxexp - 1)) << info.nmant).cast("bitcast", info.dtype)


def _reduced(x: Value, period: Sequence[float]) -> tuple[Value, Value]:
    """A whole k, and the small r with x = k·period + r."""
    rounder = 1.5 * 2.0 ** np.finfo(x.dtype).nmant  # adding it leaves k in the lowest bits
    rounded = _times_plus(x, 1 / sum(period), rounder)
    k = rounded - rounder
    for part in period:
        x = _times_plus(k, -part, x)
    return _bits(rounded) - _bits(x.like(rounder)), x


def _split_exp(x: Value) -> tuple[Value, Value]:
    """k and q such that exp(x) = 2ᵏ (1 + q), with q from Taylor's series."""
    k, r = _reduced(x, _LOG2[x.dtype.itemsize])
    series = _polynomial(r, [1 / math.factorial(n) for n in range(2, _pick(x, 8, 14))])
    return k, _times_plus(r * r, series, r)


def exp(x: Value) -> Value:
    # Where the result is zero, compute something else: an underflow is slow, and masks are common.
    vanishes = x < _pick(x, -104, -746)
    k, q = _split_exp(vanishes.choose(0, x.at_most(_pick(x, 89, 710))))
    half = k >> 1  # 2ᵏ in two factors, because it may not itself be a float
    return vanishes.choose(0, (q + 1) * _power_of_two(half) * _power_of_two(k - half))


def expm1(x: Value) -> Value:
    k, q = _split_exp(x.at_least(-50).at_most(_pick(x, 89, 710)))
    half_scale = _power_of_two(k - 1)
    result = _times_plus(q, half_scale, half_scale - 0.5) * 2
    return (abs(x) < 2.0**-60).choose(x, result)


def tanh(x: Value) -> Value:
    k, q = _split_exp(abs(x).at_most(20) * 2)
    scale = _power_of_two(k)
    grown = _times_plus(q, scale, scale - 1)
    return (grown / (grown + 2)).intrinsic("copysign", x)


def log(x: Value) -> Value:
    """With x = 2ᵏ m and m near 1, log m = 2 artanh((m − 1) / (m + 1)), whose series is short."""
    info = np.finfo(x.dtype)
    tiny = x < info.smallest_normal
    bits = _bits(tiny.choose(x * 2.0**60, x))
    k = (bits - _bits(x.like(math.sqrt(0.5)))) >> info.nmant
    m = (bits - (k << info.nmant)).cast("bitcast", x.dtype)
    s = (m - 1) / (m + 1)
    series = _polynomial(s * s, [2 / n for n in range(3, _pick(x, 11, 23), 2)])
    power = tiny.choose(k - 60, k).cast("sitofp", x.dtype)
    high, low = _LOG2[x.dtype.itemsize]
    usual = _times_plus(power, high, s + s + _times_plus(s * s * s, series, power * low))
    unusual = x.equals(0).choose(-math.inf, (x < 0).choose(math.nan, x))
    return ((x > 0) & (x < math.inf)).choose(usual, unusual)


def log1p(x: Value) -> Value:
    rounded = x + 1
    lost = (x - (rounded - 1)) / rounded
    return log(rounded) + ((rounded > 0) & (rounded < math.inf)).choose(lost, 0)


def power(x: Value, y: Value) -> Value:
    """float64 has digits enough to give a float32 power as exp(y log x)."""
    if x.dtype != _FLOAT32 or x.lanes == 1:
        return from_c("pow")(x, y)
    wide_x, wide_y = (value.cast("fpext", _FLOAT64) for value in (x, y))
    usual = exp(wide_y * log(wide_x)).cast("fptrunc", _FLOAT32)
    is_odd = ~((x > 0) & (x < math.inf) & (abs(y) < math.inf))
    return x.code.unless(is_odd.any(), usual, lambda: is_odd.choose(from_c("pow")(x, y), usual))


def _wave(x: Value, name: str, quarter_turns: int) -> Value:
    """sin(x + quarter_turns·π/2)."""
    if x.dtype == _FLOAT32:  # near a multiple of π, the remainder needs more digits than x has
        k, r = _reduced(x.cast("fpext", _FLOAT64), _HALF_PI)
        k, r = k.cast("trunc", np.dtype(np.int32)), r.cast("fptrunc", _FLOAT32)
    else:
        k, r = _reduced(x, _HALF_PI)
    terms = [(-1) ** (n // 2) / math.factorial(n) for n in range(_pick(x, 11, 18))]
    sine, cosine = r * _polynomial(r * r, terms[1::2]), _polynomial(r * r, terms[::2])
    k += quarter_turns
    size = (k & 1).equals(0).choose(sine, cosine)
    usual, is_far = (k & 2).equals(0).choose(size, -size), abs(x) > _LARGEST_ANGLE
    return x.code.unless(is_far.any(), usual, lambda: is_far.choose(from_c(name)(x), usual))


def sin(x: Value) -> Value:
    return _wave(x, "sin", 0)


def cos(x: Value) -> Value:
    return _wave(x, "cos", 1)


def from_c(name: str) -> Callable[..., Value]:
    """One of the C library's functions, which is called for each lane in turn."""

    def function(*operands: Value) -> Value:
        x, code = operands[0], operands[0].code

        def at(lane: Value) -> Value:
            numbers = [operand.lane(lane) for operand in operands]
            text = code.call(type_text(x.dtype), name + "f" * (x.dtype == _FLOAT32), numbers)
            return code.value(x.dtype, 1, text)

        if x.lanes == 1:
            return at(code.word(0))
        with code.loop(0, code.word(x.lanes), carried=[x]) as loop:
            text = f"insertelement {loop.carried[0]}, {at(loop.index)}, {loop.index}"
            loop.carried = [code.value(x.dtype, x.lanes, text)]
        return loop.carried[0]

    return function
