"""Numbers, arrays and names as short lines of plain text."""

import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

_MOST_LISTED = 4  # elements; a larger array is shown by its range
_MOST_OPERANDS = 5
_LONGEST_SETTING = 20  # characters

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def number(value: float, digits: int = 4) -> str:
    return f"{float(value) + 0.0:.{digits}g}"  # adding zero turns -0.0 into 0.0


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def lowered(count: int) -> str:
    return str(count).translate(_SUBSCRIPTS)


def dimensions(shape: Sequence[int | str]) -> str:
    return f"({', '.join(map(str, shape))}{',' * (len(shape) == 1)})"


def is_listed(value: Any) -> bool:
    """Whether `summary` shows every element, or only their range."""
    return np.size(value) <= _MOST_LISTED and np.ndim(value) <= 1


def summary(value: Any, digits: int = 4) -> str:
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


def aligned(numbers: Any, digits: int = 4) -> list[str]:
    """Numbers for one grid, with the same decimals where that hides none of them."""
    finite = numbers[np.isfinite(numbers)]
    peak, digits = abs(finite).max(initial=0), max(digits - 1, 1)
    is_plain = peak == 0 or 0.01 <= peak < 10_000
    decimals = max(0, digits - 1 - math.floor(math.log10(peak))) if peak and is_plain else 0
    while decimals and np.allclose(finite.round(decimals - 1), finite, rtol=1e-6, atol=0):
        decimals -= 1

    def write(value: float) -> str:
        if is_plain and abs(value) >= 0.5 * 10.0**-decimals:
            return f"{value:.{decimals}f}"
        short = number(value, 1 if is_plain else max(digits - 1, 1))
        return re.sub(r"e\+?(-?)0*", r"e\1", short)

    return [write(value) for value in numbers.tolist()]


def abridged(items: list[str]) -> list[str]:
    """A long list, such as the parts of a concatenation, by its ends."""
    return items if len(items) <= _MOST_OPERANDS else [*items[:2], "…", items[-1]]


def setting(value: object) -> str:
    """A keyword argument as it was given, if that is short."""
    is_plain = value is None or isinstance(value, int | float | str | tuple | np.number)
    written = printable(repr(value) if isinstance(value, str) else value) if is_plain else "…"
    return written if len(written) <= _LONGEST_SETTING else "…"


def wrapped(line: str, width: int) -> list[str]:
    """Break a formula into even lines: before a sign, and not inside a shape or an index."""
    glued = re.sub(r"(?<=[\d:],) (?=[\d:N])|(?<= [-+−×⊙@/→>]) ", "\0", line)

    def within(width: int) -> list[str]:
        return textwrap.wrap(glued, width, break_long_words=False, break_on_hyphens=False)

    count = len(within(width))
    while count > 1 and width > 8 and len(within(width - 1)) == count:
        width -= 1
    return [piece.replace("\0", " ") for piece in within(width)]


def printable(name: object) -> str:
    """A name on one line, with control characters spelled as Python would."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
