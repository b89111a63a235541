"""A quick check, made on every call, that the places which a trace read still hold the same."""

from collections.abc import Callable, Iterable
from typing import Any

from autograd.compiler.capture.places import Contents, Dice, Place, Variable
from autograd.mode import next_serial
from autograd.tensor import Tensor

_MANY = 200  # items in all, from which lists are compared in one go


def build_guard(places: Iterable[Place], kept: Iterable[Variable]) -> Callable[[], bool]:
    """One generated function with a line for each place.

    The places `kept` are set by the function, so they need only hold the same kind of thing.
    """
    scope: dict[str, Any] = {}

    def name(thing: Any) -> str:
        scope[f"_{id(thing)}"] = thing
        return f"_{id(thing)}"

    # A trace that drew from a generator was refused, so others may draw from it freely.
    places = [place for place in places if not isinstance(place, Dice)]
    lists = {place for place in places if _compares_by_identity(place)}
    if sum(len(place.value) for place in lists) < _MANY:
        lists = set()
    tests = [
        " or ".join(filter(None, [place.shortcut(name), f"{name(place)}.holds()"]))
        for place in places
        if place not in lists
    ]
    tests += [f"{name(_all_hold(lists))}()"] if lists else []
    tests += [f"type({name(x)}.now()) in {name({type(x.value), type(x.now())})}" for x in kept]
    lines = "".join(f"\n  if not ({test}): return False" for test in tests)
    exec(f"def holds():\n try:{lines}\n  return True\n except Exception: return False", scope)
    return scope.pop("holds")  # type: ignore[no-any-return]


def _compares_by_identity(place: Place) -> bool:
    is_list = isinstance(place, Contents) and type(place.owner) is list
    return is_list and _are_unique(place.value, depth=4)


def _are_unique(items: Any, depth: int) -> bool:
    """Whether `==` cannot mistake another object for any of these, as it does 1.0 for 1."""
    for item in items:
        if type(item) in (list, tuple):
            if not (depth and _are_unique(item, depth - 1)):
                return False
        elif type(item).__eq__ not in (object.__eq__, Tensor.__eq__):
            return False
    return True


def _all_hold(places: set[Place]) -> Callable[[], bool]:
    """Check thousands of parameters in a few microseconds, by comparing lists with copies.

    `==` on lists skips identical items without a call. If it does compare two tensors, it makes a
    third, and the serial numbers show that.
    """
    lists, copies = [x.owner for x in places], [list(x.value) for x in places]

    def holds() -> bool:
        serial = next_serial()
        if lists != copies:
            return False
        return next_serial() == serial + 1 or all(place.holds() for place in places)

    return holds
