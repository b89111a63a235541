"""The Python values that a trace depended on, and a quick check that they still hold."""

import contextlib
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

VALUES = (int, float, complex, str, bytes, type(None), np.generic)  # these compare by value


def _same(now: Any, then: Any) -> bool:
    if now is then:
        return True
    if type(now) is type(then) is tuple:
        return _same_items(now, then)
    return type(now) is type(then) and isinstance(then, VALUES) and repr(now) == repr(then)


def _same_items(now: Any, then: Any) -> bool:
    if len(now) != len(then):
        return False
    return all(map(operator.is_, now, then)) or all(map(_same, now, then))


def contents(table: Any) -> tuple[Any, ...]:
    array = np.asarray(table)
    elements = array.tolist() if array.dtype.hasobject else array.tobytes()
    return array.shape, array.dtype, elements, list(getattr(table, "columns", ()))


@dataclass(frozen=True)
class Expected:
    """The value found at a place, which is a Python expression such as `_1234['rate']`."""

    place: str
    value: Any
    label: Any  # the variable, attribute or key, as the user wrote it


class Guard:
    """Tests, as Python source. After `finish`, `holds()` runs them all as one function."""

    holds: Callable[[], bool]
    replay: Callable[[], None] | None = None  # sets the switches that the function sets

    def __init__(self) -> None:
        self.scope: dict[str, Any] = {"same": _same, "items": _same_items, "contents": contents}
        self.tests: dict[str, Expected | None] = {}

    def name(self, thing: Any) -> str:
        """A name by which tests can refer to this object."""
        self.scope[f"_{id(thing)}"] = thing
        return f"_{id(thing)}"

    def require(self, test: str) -> None:
        self.tests[test] = None

    def expect(self, place: str, value: Any, label: Any = None) -> None:
        test = f"{place} is {self.name(value)}"
        if isinstance(value, (*VALUES, tuple)):
            test += f" or same({place}, {self.name(value)})"
        self.tests[test] = Expected(place, value, label)

    def failing(self) -> dict[str, Expected | None]:
        def passes(test: str) -> bool:
            with contextlib.suppress(Exception):
                return bool(eval(test, self.scope))
            return False

        return {test: expected for test, expected in self.tests.items() if not passes(test)}

    def restore(self) -> None:
        """Put back the variables, attributes and items that have been rebound since."""
        for expected in filter(None, self.failing().values()):
            with contextlib.suppress(Exception):  # not every place can be assigned to
                exec(f"{expected.place} = {self.name(expected.value)}", self.scope)

    def finish(self, ignored: Iterable[str], switches: set[str]) -> None:
        """`switches` are places of booleans that the function sets, as `model.train()` does.

        Either setting is good on entry, and `replay` leaves each as the function would.
        """
        ignored = set(ignored)
        tests, settings = [], []
        for test, expected in self.tests.items():
            if expected is not None and expected.place in switches:
                settings.append(f"\n {expected.place} = {self.name(expected.value)}")
            elif test not in ignored:
                tests.append(f"\n  if not ({test}): return False")
        source = (
            f"def holds():\n try:{''.join(tests)}\n  return True\n except Exception: return False"
        )
        exec(f"{source}\ndef replay():\n pass{''.join(settings)}", self.scope)
        self.holds = self.scope.pop("holds")
        replay = self.scope.pop("replay")
        self.replay = replay if settings else None
