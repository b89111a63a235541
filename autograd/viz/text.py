"""Numbers, arrays and operations as short lines of plain text."""

from collections.abc import Sequence

import numpy as np

from autograd.primitives import Settings, Value

_MOST_LISTED = 4  # elements; a larger array is shown by its range
_LONGEST_FORMULA = 24  # characters

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_FORMULAS = {
    "add": "{} + {}",
    "subtract": "{} − {}",
    "multiply": "{} × {}",
    "divide": "{} / {}",
    "power": "{} ^ {}",
    "remainder": "{} % {}",
    "matmul": "{} @ {}",
    "affine": "{} @ {}ᵀ + {}",
    "negative": "−{}",
    "transpose": "{}ᵀ",
    "sigmoid": "σ({})",
    "abs": "|{}|",
}


def number(value: float, digits: int = 4) -> str:
    return f"{float(value) + 0.0:.{digits}g}"  # adding zero turns -0.0 into 0.0


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def lowered(count: int) -> str:
    return str(count).translate(_SUBSCRIPTS)


def dimensions(shape: Sequence[int | str]) -> str:
    return f"({', '.join(map(str, shape))}{',' * (len(shape) == 1)})"


def is_listed(value: Value) -> bool:
    """Whether `summary` shows every element, or only their range."""
    return np.size(value) <= _MOST_LISTED and np.ndim(value) <= 1


def summary(value: Value, digits: int = 4) -> str:
    """A number, the elements of a short vector, or the range of a larger array."""
    array = np.asarray(value)
    if array.ndim == 0 or array.size == 1:
        return number(array.item(), digits)
    digits = max(digits - 1, 1)
    if is_listed(array) or not array.size:
        return f"[{', '.join(number(element, digits) for element in array.flat)}]"
    missing = int(np.isnan(array).sum())
    if missing == array.size:
        return "all nan"
    low, high = number(np.nanmin(array), digits), number(np.nanmax(array), digits)
    span = f"all {low}" if low == high else f"{low} … {high}"
    return f"{span}, {missing:,} nan" if missing else span


def subscript(key: Sequence[object]) -> str:
    """An index as Python spells it, such as [0, 1:3]."""

    def spell(entry: object) -> str:
        if not isinstance(entry, slice):
            return "..." if entry is Ellipsis else str(entry)
        ends = ["" if end is None else str(end) for end in (entry.start, entry.stop, entry.step)]
        return ":".join(ends if ends[2] else ends[:2])

    return f"[{', '.join(map(spell, key))}]"


def formula(operation: str, operands: Sequence[str], settings: Settings) -> str:
    """An operation on its operands, or only its name if that would be long."""
    if operation == "select" and "key" in settings:
        written = operands[0] + subscript(settings["key"])
    elif operation == "pick_sum" and "divisor" in settings:
        written = f"Σ {operands[0]}[i, {operands[1]}[i]] / {number(settings['divisor'])}"
    elif _FORMULAS.get(operation, "").count("{}") == len(operands):
        signed = [f"({text})" if text.startswith("-") else text for text in operands]
        written = _FORMULAS[operation].format(*(operands if operation == "sigmoid" else signed))
    else:
        written = f"{operation}({', '.join(operands)})"
    return written if len(written) <= _LONGEST_FORMULA else operation


def printable(name: object) -> str:
    """A name on one line, with control characters spelled as Python would."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
