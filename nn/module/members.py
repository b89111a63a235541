"""The search for the layers, parameters and buffers inside a module."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from autograd import Tensor, is_ours
from nn.module.contents import ATOMS, Route, contents, is_from_library, slots
from nn.module.parameter import Parameter
from nn.module.reading import carries, names_written

# Objects within objects. A linked list or a tree of data is not followed to its end.
MOST_OBJECTS_DEEP = 12
_PLAIN = Route.PLAIN


class Owner:
    """What the search needs of a module."""

    _left_by_forward: frozenset[str] = frozenset()  # attributes that `forward` was first to fill
    _stand_ins: frozenset[int] = frozenset()  # ids of tensors in a parameter's place, in a twin

    def _attributes(self) -> Iterable[tuple[str, Any]]:
        return [*vars(self).items(), *[(str(key), item) for key, item in own_items(self)]]


def own_items(module: object) -> Iterable[tuple[Any, Any]]:
    """The items of a module that is also a list or a dict."""
    if isinstance(module, dict):
        return module.items()
    return enumerate(module) if isinstance(module, list) else ()


@dataclass(slots=True)
class Member:
    """A layer or a tensor, and where it was found."""

    path: str
    thing: Any
    route: Route
    owner: Owner
    attribute: str


def is_parameter(member: Member) -> bool:
    tensor, owner = member.thing, member.owner
    if isinstance(tensor, Parameter) or id(tensor) in owner._stand_ins:
        return True
    is_plain_leaf = tensor.is_leaf and member.attribute not in owner._left_by_forward
    return bool(is_plain_leaf and tensor.requires_grad)


def class_attributes(module: Owner) -> Iterator[tuple[str, Any]]:
    """The layers and parameters that a module's class holds."""
    for kind in type(module).__mro__[:-1]:
        if not is_ours(kind):
            for name, value in vars(kind).items():
                if isinstance(value, Owner | Parameter) and name not in vars(module):
                    yield name, value


def unpack(
    path: str,
    value: Any,
    route: Route = Route.PLAIN,
    within: tuple[int, ...] = (),
    opened: set[int] | None = None,
    in_library: bool = False,
) -> Iterator[tuple[str, Any, Route]]:
    """The modules and tensors in an attribute, without looking inside those."""
    if isinstance(value, (Owner, Tensor)):
        yield path, value, route
        return
    opened = set() if opened is None else opened
    if id(value) in within or id(value) in opened or (route and len(within) > MOST_OBJECTS_DEEP):
        return
    # One library's object leads to the next, and from a logger one could reach the whole program.
    is_library = is_from_library(type(value))
    if is_library and in_library:
        return
    step, items = contents(value)
    if route := max(route, step):
        opened.add(id(value))
    for key, item in items:
        if isinstance(key, Owner):
            yield path, key, Route.UNNAMED
        if type(item) not in ATOMS:
            longer = path if key is None else f"{path}.{key}"
            inner = (*within, id(value))
            yield from unpack(longer, item, route, inner, opened, in_library or is_library)


def holds_state(value: Any) -> bool:
    if type(value) in ATOMS:
        return False
    return any(isinstance(x, Owner) or x.is_leaf for _, x, _ in unpack("", value))


def members(module: Owner, tensors: bool = True) -> list[Member]:
    """The modules, and the tensors if wanted, that this module holds itself."""
    is_users = not is_ours(type(module))
    found = []
    for name, value in [*module._attributes(), *(slots(module) if is_users else ())]:
        if type(value) in ATOMS:
            continue
        is_direct = isinstance(value, (Owner, Tensor))
        for path, thing, route in [(name, value, _PLAIN)] if is_direct else unpack(name, value):
            if isinstance(thing, Owner) or (tensors and _is_state(thing, route, module, name)):
                found.append(Member(path, thing, route, module, name))
    for name, value in class_attributes(module) if is_users else ():
        if tensors or isinstance(value, Owner):
            found.append(Member(name, value, Route.HELD, module, name))
    return found


def _is_state(tensor: Tensor, route: Route, module: Owner, attribute: str) -> bool:
    """Whether a tensor belongs to the model, and is not data or a result that `forward` kept."""
    if isinstance(tensor, Parameter) or id(tensor) in module._stand_ins:
        return True
    if route >= Route.CAPTURED:
        return False
    if attribute in module._left_by_forward:
        return carries(type(module), attribute)
    # A running mean that was never detached is still a running mean.
    return tensor.is_leaf or attribute in names_written(type(module))


def walk(root: Owner, *, tensors: bool = True, repeats: bool = False) -> list[Member]:
    """Everything inside, depth first. With `repeats`, what is shared comes under each name.

    A less plain route counts only for what no plainer one leads to. So a closure that uses one of
    the model's layers gives that layer no second name.
    """
    claimed: dict[int, Route] = {}
    for route in Route:
        search = _Search(root, tensors, repeats, route, claimed)
        search.enter(root, "", Route.PLAIN)
        if route is Route.UNNAMED:
            _refuse_unnamed(search.found)
        if not search.passed_over:
            break
        claimed = {id(member.thing): route for member in search.found} | claimed
    return search.found


def _refuse_unnamed(found: list[Member]) -> None:
    for member in found:
        if member.route is Route.UNNAMED:
            holder = type(dict(member.owner._attributes()).get(member.attribute)).__name__
            raise TypeError(
                f"{member.attribute} is a {holder} that holds a {type(member.thing).__name__} "
                "with no name or order to save it by; keep it in a list, or as a dict's value"
            )


class _Search:
    """One pass over a model, by routes up to `limit`."""

    def __init__(
        self, root: Owner, tensors: bool, repeats: bool, limit: Route, claimed: dict[int, Route]
    ) -> None:
        self.root, self.tensors, self.repeats = root, tensors, repeats
        self.limit, self.claimed = limit, claimed
        self.found: list[Member] = []
        self.seen: set[int] = set()
        self.passed_over = False

    def enter(self, module: Owner, prefix: str, route_here: Route) -> None:
        self.seen.add(id(module))
        for member in members(module, self.tensors):
            thing = member.thing
            if id(thing) in self.seen or (member.route and not self._follows(member)):
                continue
            member.path, member.route = prefix + member.path, member.route or route_here
            self.found.append(member)
            if isinstance(thing, Owner):
                self.enter(thing, f"{member.path}.", member.route)
            elif not self.repeats:
                self.seen.add(id(thing))
        if self.repeats:
            self.seen.remove(id(module))

    def _follows(self, member: Member) -> bool:
        """Whether this pass takes a member whose route is not plain."""
        if self.claimed.get(id(member.thing), member.route) < member.route:
            return False
        if member.route > self.limit:
            self.passed_over = True
            return False
        # `lambda x: self.scale * x` does not make `self` a part of its own layer.
        is_captured = member.route >= Route.CAPTURED and isinstance(member.thing, Owner)
        return not (is_captured and self._owns_root(member.thing))

    def _owns_root(self, module: Owner) -> bool:
        search = _Search(module, False, False, Route.HELD, {})
        search.enter(module, "", Route.PLAIN)
        return id(self.root) in search.seen
