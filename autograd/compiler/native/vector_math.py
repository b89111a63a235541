"""exp, log and their relatives as branch-free polynomials, accurate to a few float64 roundings.

A loop that calls the C library's versions does one element at a time. With these it does eight.
"""

import math
from collections.abc import Callable
from typing import TypeVar

import numba
from numba import float32 as f32
from numba import int32 as i32

from autograd.compiler.native.intrinsics import bits_of, from_bits, larger, select, smaller

F = TypeVar("F")
inlined: Callable[[F], F] = numba.njit(
    forceinline=True,
    error_model="numpy",
    fastmath={"contract"},
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)

# log 2 in two parts. The first ends in zero bits, so its product with an exponent is exact.
_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the lowest bits
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


@inlined
def _split(x: float) -> tuple[int, float]:
    """k and q such that exp(x) = 2ᵏ (1 + q), with q from Taylor's series on a small remainder."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LOG2_HIGH - k * _LOG2_LOW
    square = r * r
    even = 1 / 40320 + square * (1 / 3628800 + square * (1 / 479001600))
    odd = 1 / 362880 + square * (1 / 39916800 + square * (1 / 6227020800))
    even = 1 / 2 + square * (1 / 24 + square * (1 / 720 + square * even))
    odd = 1 / 6 + square * (1 / 120 + square * (1 / 5040 + square * odd))
    return bits_of(rounded) - bits_of(_ROUNDER), r + square * (even + r * odd)


@inlined
def exp(x: float) -> float:
    k, q = _split(smaller(larger(x, -750.0), 710.0))
    half = k >> 1  # 2ᵏ in two factors, because it may not itself be a float
    return (
        (1 + q) * float(from_bits((half + 1023) << 52)) * float(from_bits((k - half + 1023) << 52))
    )


@inlined
def exp32(x: float) -> float:
    """The same steps at half the width and half the terms. Softmax and sigmoid spend most here."""
    x = smaller(larger(x, f32(-110)), f32(89))
    rounded = x * f32(1 / math.log(2)) + f32(1.5 * 2**23)
    k = rounded - f32(1.5 * 2**23)
    r = x - k * f32(355 / 512) - k * f32(math.log(2) - 355 / 512)
    tail = f32(1 / 24) + r * (f32(1 / 120) + r * (f32(1 / 720) + r * f32(1 / 5040)))
    series = f32(1) + (r + r * r * (f32(1 / 2) + r * (f32(1 / 6) + r * tail)))
    power = i32(bits_of(rounded) - bits_of(f32(1.5 * 2**23)))
    half = power >> 1
    first, second = from_bits(i32((half + 127) << 23)), from_bits(i32((power - half + 127) << 23))
    return series * first * second  # type: ignore[no-any-return]


@inlined
def expm1(x: float) -> float:
    k, q = _split(smaller(larger(x, -50.0), 710.0))
    half_scale: float = from_bits((k + 1022) << 52)
    return 2 * (q * half_scale + (half_scale - 0.5))


@inlined
def tanh(x: float) -> float:
    grown = expm1(2 * smaller(abs(x), 20.0))
    return math.copysign(grown / (grown + 2), x)


@inlined
def log(x: float) -> float:
    """With x = 2ᵏ m and m near 1, log m = 2 artanh((m − 1) / (m + 1)), whose series is short."""
    tiny = x < 2.0**-1000
    bits = bits_of(select(tiny, x * 2.0**100, x))
    k = (bits - _SQRT_HALF_BITS) >> 52
    m = from_bits(bits - (k << 52))
    s = (m - 1) / (m + 1)
    z = s * s
    series = 1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19 + z * (1 / 21))))
    series = 1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * (1 / 11 + z * series))))
    power = k - select(tiny, 100.0, 0.0)
    usual = power * _LOG2_HIGH + (2 * s + (2 * s * z * series + power * _LOG2_LOW))
    unusual = select(x == 0, -math.inf, select(x < 0, math.nan, x))
    return float(select((x > 0) & (x < math.inf), usual, unusual))


@inlined
def log1p(x: float) -> float:
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded
    return log(rounded) + float(select((rounded > 0) & (rounded < math.inf), lost, 0.0))
