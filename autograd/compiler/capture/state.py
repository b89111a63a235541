"""The Python state that a function can reach: its places, and what the code does with each."""

from collections import defaultdict, deque
from typing import Any, TypeAlias, TypeVar

from autograd.compiler.capture.naming import Line, Use
from autograd.compiler.capture.places import (
    Attribute,
    Contents,
    Dice,
    Field,
    Numbers,
    Place,
    Source,
    Variable,
)
from autograd.errors import CompileError
from autograd.interop.origins import describe_line

P = TypeVar("P", bound=Place)
_Address: TypeAlias = tuple[type[Variable], Any, str]
GROWING = (list, deque, set)
# Code that names one of these may read an attribute whose name it does not spell out.
_READ_ANY_ATTRIBUTE = {
    *("getattr", "hasattr", "setattr", "vars", "asdict", "astuple", "attrgetter", "methodcaller"),
    *("__dict__", "__getattribute__", "__setattr__"),
}
TESTS_TYPES = {"isinstance", "isscalar", "type", "__class__"}
LOOKS_INSIDE = _READ_ANY_ATTRIBUTE | TESTS_TYPES


def refusal(what: str, source: Source, advice: str) -> CompileError:
    """An error that names the variable, in place of the `{}` in `what`, and the user's line."""
    line = f":\n  {describe_line(*source.line)}\n" if source.line else ". "
    return CompileError(f"the function {what.format(f'`{source.label}`')}{line}{advice}".strip())


class State:
    """`following.py` fills it in.

    Bytecode does not say whose attribute is read, so a name counts on every object that has it.
    """

    def __init__(self) -> None:
        self.places: dict[tuple[Any, ...], Place] = {}
        self.uses: dict[
            str, dict[Use, Line | None]
        ] = {}  # by the name of an attribute or a builtin
        self.identities: set[int] = set()  # of the tensors met, and any integer keys
        self.leads_outside = False  # whether it can reach code whose state we cannot see
        self.unwatched: Source | None = None  # such code, if a call to it might go unnoticed
        self.called_by_name: set[int] = set()  # functions, to which a call would be noticed
        self.queue: deque[tuple[Any, Source]] = deque()  # objects that are yet to be looked into
        self._seen: dict[tuple[int, Any], Any] = {}  # holds the objects, so ids stay theirs
        self._reads_any = False
        self._offered: dict[str, list[tuple[_Address, bool]]] = defaultdict(list)

    def changes(self) -> list[Place]:
        """The places that no longer hold what they did."""
        found: dict[tuple[Any, ...], Place] = {}
        for place in self.places.values():
            for change in place.changes():
                found[change.identity] = change = self.places.get(change.identity, change)
                setting = self.uses.get(change.key, {}).get(Use.SET)
                if setting and isinstance(change, Attribute | Field):  # that is the line to blame
                    change.source = change.source._replace(line=setting)
        return list(found.values())

    def undo(self) -> None:
        for place in self.changes():
            # A library's own bookkeeping is best left alone.
            if not place.source.depth or isinstance(place, Dice):
                place.put(place.value)

    def is_new(self, thing: Any, role: Any) -> bool:
        """True the first time that it is asked about this object in this role."""
        count = len(self._seen)
        self._seen[id(thing), role] = thing
        return len(self._seen) > count

    def has_met(self, array: Any) -> bool:
        return id(array) in self.identities or (Numbers, id(array), None) in self.places

    def note(self, kind: type[P], owner: Any, key: Any, source: Source, use: Use = Use.READ) -> P:
        """Remember what a place holds."""
        place = self.places.get((kind, id(owner), key))
        if place is None:
            place = self.places[kind, id(owner), key] = kind(owner, key)
            place.source = source
        elif source.depth == 0 and (
            place.source.depth or use is not Use.READ or not place.source.line
        ):
            place.source = source  # the best to blame is the user's line that changes it
        place.is_read |= use is Use.READ
        return place  # type: ignore[return-value]

    def follow(
        self, kind: type[Variable], owner: Any, key: Any, source: Source, use: Use = Use.READ
    ) -> None:
        """Remember what a variable holds, and go on into that object if the code does."""
        place = self.note(kind, owner, key, source, use)
        if use is Use.ADD and type(place.value) in GROWING:
            self.note(Contents, place.value, None, source, use)
        elif use is not Use.SET and not (use is Use.COUNT and type(place.value) in (int, float)):
            place.is_read = True
            self.queue.append((place.value, source))

    def offer(self, name: str, attribute: _Address, *, by_any_name: bool) -> None:
        """Follow the attribute if some code uses this name, now or later."""
        by_any_name &= not name.startswith("__")
        self._offered[name].append((attribute, by_any_name))
        for use, line in self.uses.get(name, {}).items():
            self.follow(*attribute, Source(name, line), use)
        if by_any_name and self._reads_any:
            self.follow(*attribute, Source(name))

    def add_use(self, name: str, use: Use, line: Line | None) -> None:
        uses = self.uses.setdefault(name, {})
        if use not in uses:
            uses[use] = line
            for attribute, _ in self._offered.get(name, ()):
                self.follow(*attribute, Source(name, line), use)
        if name in _READ_ANY_ATTRIBUTE and not self._reads_any:
            self._reads_any = True
            for other, offers in self._offered.items():
                for attribute, by_any_name in offers:
                    if by_any_name:
                        self.follow(*attribute, Source(other, line))

    def may_read(self, name: str) -> bool:
        return self._reads_any or Use.READ in self.uses.get(name, ())
