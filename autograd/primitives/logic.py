"""Comparisons, rounding and checks. Their results move in jumps, so none has a derivative."""

import operator
from functools import partial

import numpy as np

from autograd.primitive import define
from autograd.values import Value

stepwise = partial(define, elementwise=True)

less = stepwise("less", operator.lt)
less_equal = stepwise("less_equal", operator.le)
greater = stepwise("greater", operator.gt)
greater_equal = stepwise("greater_equal", operator.ge)
equal = stepwise("equal", operator.eq)
not_equal = stepwise("not_equal", operator.ne)

bitwise_and = stepwise("bitwise_and", operator.and_)
bitwise_or = stepwise("bitwise_or", operator.or_)
bitwise_xor = stepwise("bitwise_xor", operator.xor)
invert = stepwise("invert", np.invert)

isfinite = stepwise("isfinite", np.isfinite)
sign = stepwise("sign", np.sign)
floor = stepwise("floor", np.floor)
floor_divide = stepwise("floor_divide", operator.floordiv)

detach = stepwise("detach", lambda x: x, expands=True)


def is_whole(x: Value) -> Value:
    return isfinite(x) & (x == floor(x))


def _require(condition: Value, *, message: str, error: type[Exception]) -> Value:
    if np.count_nonzero(condition) < condition.size:
        raise error(message)
    return np.True_


require = define("require", _require)
