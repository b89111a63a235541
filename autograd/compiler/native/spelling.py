"""How each elementwise primitive is spelled for one element, inside a kernel."""

from typing import Any

import numpy as np

from autograd.compiler.program import PICK, Var, is_users
from autograd.primitives import reductions

_ANY_DTYPE = {
    "copy": "{0}",
    "astype": "{0}",
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "negative": "-{0}",
    "abs": "abs({0})",
    "maximum": "larger({0}, {1})",
    "minimum": "smaller({0}, {1})",
    "where": "select({0}, {1}, {2})",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "invert": "~{0}",
    "isfinite": "{0} - {0} == 0",
    "scramble": "scramble({0})",
}
_FLOATS = {
    "chain": "select(({0} == 0) | ({1} == 0), {type}(0), {0} * {1})",
    "divide": "{0} / {1}",
    "power": "math.pow({0}, {1})",
    "sign": "select({0} != {0}, {0}, {type}(int64({0} > 0) - int64({0} < 0)))",
    "floor": "np.floor({0})",
    "sqrt": "math.sqrt({0})",
    "sin": "math.sin({0})",
    "cos": "math.cos({0})",
    "arctan": "math.atan({0})",
    **{name: f"{name}(float64({{0}}))" for name in ("exp", "expm1", "log", "log1p", "tanh")},
}
_KEEP_FLOAT_DTYPE = {"copy", "add", "subtract", "multiply", "divide", "negative", "chain", "where"}


def type_name(dtype: np.dtype[Any]) -> str:
    return "boolean" if dtype.kind == "b" else dtype.name


def stored_as(dtype: np.dtype[Any]) -> str:
    """numba cannot write through a pointer to booleans, so they lie in memory as bytes."""
    return "uint8" if dtype.kind == "b" else dtype.name


def converted(text: str, have: str, want: str) -> str:
    return text if have == want else f"{want}({text})"


def without_denormals(text: str, dtype: np.dtype[Any]) -> str:
    """For state that is updated in place, such as a running mean.

    If it decays, it sticks just above zero, where arithmetic is many times slower.
    """
    smallest = f"{dtype.name}({float(np.finfo(dtype).smallest_normal)})"
    return f"select(abs({text}) < {smallest}, {dtype.name}(0), {text})"


def is_native(dtype: np.dtype[Any]) -> bool:
    return dtype.isnative and (dtype.kind in "iub" or dtype in (np.float32, np.float64))


def has_spelling(var: Var) -> bool:
    name = var.primitive.name
    if var.dtype.kind == "b" and len({x.dtype for x in var.inputs}) > 1:
        return False
    if is_users(var.primitive):
        return var.primitive.elementwise and not var.settings
    return (
        var.primitive is PICK or name in _ANY_DTYPE or (name in _FLOATS and var.dtype.kind == "f")
    )


def expression(var: Var, operands: list[str]) -> str:
    name, result = var.primitive.name, type_name(var.dtype)
    if is_users(var.primitive):
        return f"{result}(users_function({', '.join(operands)}))"
    text = (_ANY_DTYPE | _FLOATS)[name].format(*operands, type=result)
    if name == "exp" and var.dtype == np.float32:
        text = f"exp32({operands[0]})"
    if name == "astype" and var.inputs[0].dtype.kind == "f" and var.dtype.kind in "iu":
        text = f"truncate({text})"
    # numba widens small integers, so most results are cast back.
    return text if var.dtype.kind == "f" and name in _KEEP_FLOAT_DTYPE else f"{result}({text})"


def accumulation(var: Var) -> tuple[str, str, str]:
    """The starting value, the function that piles on one more, and the type of a running total."""
    own, real = stored_as(var.dtype), var.dtype.kind == "f"
    if var.primitive not in (reductions.max, reductions.min):
        return f"{own}(0)", "plus", "float64" if real else own
    if real:
        lowest, highest = "-math.inf", "math.inf"
    elif var.dtype.kind == "b":
        lowest, highest = "0", "1"
    else:
        lowest, highest = str(np.iinfo(var.dtype).min), str(np.iinfo(var.dtype).max)
    if var.primitive is reductions.max:
        return f"{own}({lowest})", "largest" if real else "larger", own
    return f"{own}({highest})", "smallest" if real else "smaller", own
