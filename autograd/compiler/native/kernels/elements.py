"""What each elementwise operation does to one vector. Most have the name of their primitive."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.native.kernels import functions
from autograd.compiler.native.kernels.ir import BOOL, WORD, DType, Value
from autograd.primitives.noise import scramble


class Line(NamedTuple):
    """One operation of a kernel. Its operands are earlier lines, by number."""

    name: str
    dtype: DType
    operands: tuple[int, ...] = ()
    array: int | None = None  # the array that a "load" or a "take" reads


def convert(x: Value, dtype: DType) -> Value:
    """As NumPy's `astype`."""
    have, want = x.dtype, dtype
    if have == want:
        return x
    if want == BOOL:
        return x.differs(0)
    if have.kind == want.kind == "f":
        return x.cast("fpext" if want.itemsize > have.itemsize else "fptrunc", want)
    if want.kind == "f":
        return x.cast("sitofp" if have.kind == "i" else "uitofp", want)
    if have.kind == "f":  # LLVM leaves the result open for NaN and for huge values
        whole = (abs(x) < 2.0**63).choose(x.cast("fptosi", WORD), -(2**63))
        if want == np.uint64:
            whole = ((x >= 2.0**63) & (x < 2.0**64)).choose(x.cast("fptoui", WORD), whole)
        return convert(whole, want)
    if have == BOOL or want.itemsize > have.itemsize:
        return x.cast("sext" if have.kind == "i" else "zext", want)
    return x.cast("trunc" if want.itemsize < have.itemsize else "bitcast", want)


def _comparison(compare: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def exactly(a: Value, b: Value) -> Value:
        if a.dtype == b.dtype:
            return compare(a, b)
        # An int64 and a uint64. If either has its top bit set, the unsigned one is the larger.
        x, y = convert(a, WORD), convert(b, WORD)
        ranks = [x.like(int(operand.dtype.kind == "u")) for operand in (a, b)]
        is_apart: Value = (x | y) < 0
        return is_apart.choose(compare(*ranks), compare(x, y))

    return exactly


def _sign(x: Value) -> Value:
    is_positive: Value = x > 0
    return is_positive.choose(1, (x < 0).choose(-1, x.equals(0).choose(0, x)))


def _flush(x: Value) -> Value:
    """State that decays would stick just above zero, where arithmetic is many times slower."""
    is_denormal: Value = abs(x) < np.finfo(x.dtype).smallest_normal
    return is_denormal.choose(0, x)


def _locate(index: Value, length: Value, stride: Value) -> Value:
    """How far along an axis an index lies, in bytes. One that is out of range stays inside."""
    is_from_end: Value = index < 0
    row: Value = is_from_end.choose(index + length, index).at_least(0).at_most(length - 1)
    return row * stride


ANY_DTYPE: dict[str, Callable[..., Value]] = {
    "copy": lambda x: x,
    "astype": lambda x: x,  # every result is converted to its line's dtype
    "add": lambda a, b: a | b if a.dtype == BOOL else a + b,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "abs": abs,
    "sign": _sign,
    "maximum": lambda a, b: a.differs(a).choose(a, (a > b).choose(a, b)),  # a NaN wins
    "minimum": lambda a, b: a.differs(a).choose(a, (a < b).choose(a, b)),
    "where": Value.choose,
    "less": _comparison(operator.lt),
    "less_equal": _comparison(operator.le),
    "greater": _comparison(operator.gt),
    "greater_equal": _comparison(operator.ge),
    "equal": _comparison(Value.equals),
    "not_equal": _comparison(Value.differs),
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "isfinite": lambda x: (x - x).equals(0),
    "scramble": scramble.forward,
    "locate": _locate,
}
COSTLY: dict[str, Callable[..., Value]] = {
    "exp": functions.exp,
    "expm1": functions.expm1,
    "log": functions.log,
    "log1p": functions.log1p,
    "tanh": functions.tanh,
    "sin": functions.sin,
    "cos": functions.cos,
    "arctan": functions.from_c("atan"),
    "power": functions.power,
    "divide": operator.truediv,
    "sqrt": lambda x: x.intrinsic("sqrt"),
}
FLOATS: dict[str, Callable[..., Value]] = COSTLY | {
    "chain": lambda a, b: (a.differs(0) & b.differs(0)).choose(a * b, 0),
    "floor": lambda x: x.intrinsic("floor"),
    "flush": _flush,
}
_SYMBOLS = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**"},
    **{"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="},
    **{"equal": "==", "not_equal": "!=", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
}


def is_native(dtype: DType) -> bool:
    return dtype.isnative and dtype.char in "?bBhHiIlLqQfd"


def compute(line: Line, values: Sequence[Any]) -> Value:
    operands = [values[at] for at in line.operands]
    if line.name == "call":  # a user's function, whose address comes first
        address: Value = operands[0]
        return address.code.call_address(address, operands[1:], line.dtype)
    return convert((ANY_DTYPE.get(line.name) or FLOATS[line.name])(*operands), line.dtype)


def spell(line: Line) -> str:
    operands = [f"x{at}" for at in line.operands]
    if line.name in _SYMBOLS:
        return f" {_SYMBOLS[line.name]} ".join(operands)
    return f"{line.dtype if line.name == 'astype' else line.name}({', '.join(operands)})"
