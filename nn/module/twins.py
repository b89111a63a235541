"""A twin of a model: new modules and containers, around the same arrays and other objects."""

import copy
import functools
import gc
from collections import defaultdict, deque
from collections.abc import Callable
from types import CellType, FunctionType, MappingProxyType, MethodType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from autograd import Tensor, trees
from nn.module.base import Module
from nn.module.contents import (
    ATOMS,
    Route,
    captured,
    contents,
    derives_from_ours,
    is_from_library,
    slots,
)
from nn.module.members import MOST_OBJECTS_DEEP, class_attributes, is_parameter, own_items, walk
from nn.module.parameter import Parameter

M = TypeVar("M", bound=Module)


def fresh_leaf(tensor: Tensor) -> Tensor:
    """A tensor of the same kind, name and value, with no gradient yet."""
    kind = Parameter if isinstance(tensor, Parameter) else Tensor
    wanted = tensor.is_leaf and tensor.requires_grad
    return kind(tensor.detach(), wanted, name=tensor.name, dtype=tensor.dtype)


def twin_of(
    model: M, replace: Callable[[Tensor], Tensor] = fresh_leaf, *, share_logs: bool = False
) -> tuple[M, dict[int, Any]]:
    """A twin with `replace(tensor)` for each of its tensors, and the copies by original id.

    With `share_logs`, what the twin's `forward` appends to a list goes to the model's own list.
    """
    found = walk(model)
    modules: list[Module] = [model, *[x.thing for x in found if isinstance(x.thing, Module)]]
    tensors = [x for x in found if isinstance(x.thing, Tensor)]
    copies: dict[int, Any] = {id(x.thing): replace(x.thing) for x in tensors}
    copies |= {id(module): _blank(module) for module in modules}
    stand_ins = frozenset(id(copies[id(x.thing)]) for x in tensors if is_parameter(x))
    fields = [_fields(module) for module in modules]
    values = [value for each in fields for value in each.values()]
    values += [item for module in modules for _, item in own_items(module)]
    copier = _Copier(copies, values, copy_logs=not share_logs)
    for module, attributes in zip(modules, fields, strict=True):
        twin = copies[id(module)]
        for key, item in own_items(module):
            twin[key] = copier.copy(item)
        vars(twin).update({name: copier.copy(value) for name, value in attributes.items()})
        vars(twin)["_stand_ins"] = stand_ins
        for name, _ in slots(module):
            object.__setattr__(twin, name, vars(twin).pop(name))
    return copies[id(model)], copies


def _blank(module: Any) -> Any:
    return copy.copy(module) if isinstance(module, list | dict) else object.__new__(type(module))


def _fields(module: Module) -> dict[str, Any]:
    """A module's attributes, apart from the programs of its compiled methods."""
    own = {name: x for name, x in [*vars(module).items()] if not name.startswith("__compiled")}
    return own | dict(slots(module)) | dict(class_attributes(module))


class _Copier:
    """Copies what leads to one of the `copies`, and the containers that `forward` might add to."""

    def __init__(self, copies: dict[int, Any], values: list[Any], *, copy_logs: bool) -> None:
        self._made = dict(copies)
        self._to_copy: set[int] = set()
        seen: dict[int, Any] = {}  # it keeps them alive, so that their ids stay theirs
        parents = defaultdict(list)
        pending = deque((x, 0, copy_logs, False) for x in values if type(x) not in ATOMS)
        while pending:
            thing, depth, is_log, in_library = pending.popleft()
            if isinstance(thing, Module | Tensor) or id(thing) in seen:
                continue
            seen[id(thing)] = thing
            if (is_library := is_from_library(type(thing))) and in_library:
                continue
            route, items = contents(thing)
            if is_log and isinstance(thing, list | dict | deque | set | SimpleNamespace):
                self._to_copy.add(id(thing))
            elif route is Route.UNNAMED or depth > MOST_OBJECTS_DEEP:
                continue
            holds_logs = is_log and isinstance(thing, dict | SimpleNamespace)
            for item in (part for pair in items for part in pair if type(part) not in ATOMS):
                parents[id(item)].append(id(thing))
                pending.append((item, depth + 1, holds_logs, in_library or is_library))
        queue = [*(key for key, x in copies.items() if id(x) != key), *self._to_copy]
        while queue:
            fresh = set(parents[queue.pop()]) - self._to_copy
            self._to_copy |= fresh
            queue += fresh

    def copy(self, thing: Any) -> Any:
        if id(thing) in self._to_copy and id(thing) not in self._made:
            self._made[id(thing)] = self._rebuilt(thing)
        return self._made.get(id(thing), thing)

    def _rebuilt(self, thing: Any) -> Any:
        if isinstance(thing, FunctionType):
            return self._function(thing)
        if isinstance(thing, MethodType):
            return MethodType(self.copy(thing.__func__), self.copy(thing.__self__))
        if isinstance(thing, functools.partial):
            keywords = {name: self.copy(value) for name, value in thing.keywords.items()}
            return type(thing)(self.copy(thing.func), *map(self.copy, thing.args), **keywords)
        if isinstance(thing, MappingProxyType):
            return MappingProxyType({key: self.copy(item) for key, item in thing.items()})
        if isinstance(thing, set):
            return set(map(self.copy, thing))
        if isinstance(thing, tuple):
            return trees.with_branches(thing, list(map(self.copy, thing)))
        if derives_from_ours(type(thing)):  # a compiled function would compile anew for each twin
            return self.copy(thing.__wrapped__)
        twin = self._made[id(thing)] = copy.copy(thing)  # noted first, as it may hold itself
        for key, item in () if twin is thing else contents(thing)[1]:
            if isinstance(twin, dict) and id(key) in self._made:
                del twin[key]
                twin[self.copy(key)] = self.copy(item)
            elif (new := self.copy(item)) is not item:
                _put(twin, key, new)
        return twin

    def _function(self, function: FunctionType) -> FunctionType:
        cells = tuple(CellType() for _ in function.__closure__ or ())
        names = dict(function.__globals__)
        twin = FunctionType(function.__code__, names, function.__name__, None, cells)
        self._made[id(function)] = twin
        vars(twin).update(vars(function))
        for name, value in captured(function).items():
            if name in names and names[name] is value:
                names[name] = self.copy(value)
        for new, old in zip(cells, function.__closure__ or (), strict=True):
            for value in gc.get_referents(old):  # none, if the cell is empty
                new.cell_contents = self.copy(value)
        twin.__defaults__ = tuple(map(self.copy, function.__defaults__ or ()))
        twin.__kwdefaults__ = {k: self.copy(x) for k, x in (function.__kwdefaults__ or {}).items()}
        return twin


def _put(holder: Any, key: Any, item: Any) -> None:
    if isinstance(holder, list | dict | deque):
        holder[key] = item
    elif isinstance(holder, np.ndarray):
        holder[np.unravel_index(key, holder.shape)] = item
    else:
        object.__setattr__(holder, key, item)
