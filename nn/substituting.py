"""Running a model with other tensors in the place of its own.

The model is never changed, not even for a moment. A twin of it runs instead: new modules and
containers, around the same arrays and other objects.
"""

import copy
import gc
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from types import CellType, FunctionType, SimpleNamespace
from typing import Any, TypeVar

import autograd
from autograd import ShapeError, Tensor, as_tensor
from nn.module import Module, Parameter, observing
from nn.module.contents import ATOMS, Route, captured, contents, is_from_library, is_ours, slots
from nn.module.members import MOST_OBJECTS_DEEP, Member, class_attributes, is_parameter, walk
from nn.module.state import listed, named_state

M = TypeVar("M", bound=Module)


def functional_call(
    model: Module, parameters: Mapping[str, Any], /, *inputs: Any, **keywords: Any
) -> Any:
    """Run the model with the tensors of this dict, by state key, and leave the model as it was.

    Parameters that the dict lacks are the model's own. So are buffers, but what the call would
    change in those, such as a running mean, is dropped. Tied weights need just one of their keys.

    >>> import nn
    >>> functional_call(nn.Linear(2, 1), {"weight": [[2, 3]], "bias": [1]}, [10, 100])
    Tensor([321.])
    """
    if not isinstance(model, Module) or not isinstance(parameters, Mapping):
        raise TypeError(
            "write nn.functional_call(model, parameters, *inputs), with a Module and a dict such "
            f"as dict(model.named_parameters()), not a {type(model).__name__} and a "
            f"{type(parameters).__name__}"
        )
    own = named_state(model)
    given = _substitutes(model, own, parameters)
    learned = {id(member.thing) for member in own.values() if is_parameter(member)}

    def replace(tensor: Tensor) -> Tensor:
        if (value := given.get(id(tensor))) is None:
            return tensor if id(tensor) in learned else tensor.detach()
        # Plain numbers become a frozen parameter, so that `+=` in `forward` means what it did.
        is_plain = id(tensor) in learned and not value.requires_grad
        return Parameter(value, requires_grad=False) if is_plain else value

    def refuse_original(module: Module, output: Any) -> None:
        if id(module) in copies and any(id(x) in given for x in module.parameters()):
            raise RuntimeError(
                f"functional_call cannot give this {type(module).__name__} other tensors, as "
                "forward reaches it through a global or a weak reference; reach it through self"
            )

    twin, copies = twin_of(model, replace)
    with observing(refuse_original):
        return twin(*inputs, **keywords)


def _substitutes(
    model: Module, own: dict[str, Member], parameters: Mapping[str, Any]
) -> dict[int, Tensor]:
    """What stands in for each of the model's tensors, by its id."""
    if unknown := [repr(name) for name in parameters if name not in own]:
        raise KeyError(
            f"this {type(model).__name__} has no {', '.join(unknown)}; use the keys of its "
            f"state_dict(), such as {', '.join(list(own)[:3]) or 'none'}"
        )
    given: dict[int, Tensor] = {}
    names: dict[int, str] = {}
    problems = []
    for name, data in parameters.items():
        tensor, value = own[name].thing, as_tensor(data)
        first, other = given.setdefault(id(tensor), value), names.setdefault(id(tensor), name)
        if value.shape != tensor.shape or first.shape != tensor.shape:
            problems.append(f"{name} has shape {value.shape}, and needs {tensor.shape}")
        elif first is not value:
            message = f"{other} and {name} are one tied tensor, so give only one of them"
            if first.requires_grad or value.requires_grad:
                raise ValueError(f"{message}, as dict(model.named_parameters()) does")
            autograd.require(first == value, f"{message}; their values differ")
    if problems:
        raise ShapeError(f"the tensors do not fit this {type(model).__name__}:{listed(problems)}")
    return given


def fresh_leaf(tensor: Tensor) -> Tensor:
    """A tensor of the same kind, name and value, with no gradient yet."""
    kind = Parameter if isinstance(tensor, Parameter) else Tensor
    wanted = tensor.is_leaf and tensor.requires_grad
    return kind(tensor.detach(), wanted, name=tensor.name, dtype=tensor.dtype)


def twin_of(model: M, replace: Callable[[Tensor], Tensor] = fresh_leaf) -> tuple[M, dict[int, Any]]:
    """A twin with `replace(tensor)` for each of its tensors, and the copies by original id."""
    found = walk(model)
    modules: list[Module] = [model, *[x.thing for x in found if isinstance(x.thing, Module)]]
    tensors = [x for x in found if isinstance(x.thing, Tensor)]
    copies: dict[int, Any] = {id(x.thing): replace(x.thing) for x in tensors}
    copies |= {id(module): object.__new__(type(module)) for module in modules}
    stand_ins = frozenset(id(copies[id(x.thing)]) for x in tensors if is_parameter(x))

    # `deepcopy` copies nothing that its memo holds, so the memo starts with all that is shared.
    shared, holders = _sorted_out(modules, copies)
    memo = shared | copies
    functions = [thing for thing in holders if isinstance(thing, FunctionType)]
    memo |= {id(function): _blank_function(function) for function in functions}
    for thing in holders:
        if is_ours(type(thing)):  # a compiled function would be compiled anew for every twin
            memo[id(thing)] = copy.deepcopy(thing.__wrapped__, memo)
    for function in functions:
        _fill_function(memo[id(function)], function, memo)
    for module in modules:
        twin = copies[id(module)]
        for name, value in _fields(module).items():
            place = vars(twin).__setitem__ if name in vars(module) else _setter(twin)
            place(name, value if type(value) in ATOMS else copy.deepcopy(value, memo))
        vars(twin)["_stand_ins"] = stand_ins
    return copies[id(model)], copies


def _setter(module: Module) -> Callable[[str, Any], None]:
    return lambda name, value: object.__setattr__(module, name, value)


def _fields(module: Module) -> dict[str, Any]:
    """A module's attributes, apart from the programs of its compiled methods."""
    own = {name: x for name, x in vars(module).items() if not name.startswith("__compiled")}
    return own | dict(slots(module)) | dict(class_attributes(module))


def _sorted_out(modules: list[Module], copies: dict[int, Any]) -> tuple[dict[int, Any], list[Any]]:
    """What a twin takes for each object that needs no deep copy, by id, and those that need one."""
    things: dict[int, Any] = {}
    parents = defaultdict(list)
    logs = {}  # the modules' own containers, which `forward` might add to
    pending = deque((x, 0, True, False) for m in modules for x in _fields(m).values())
    while pending:
        thing, depth, is_own, in_library = pending.popleft()
        if type(thing) in ATOMS or id(thing) in copies or id(thing) in things:
            continue
        things[id(thing)] = thing
        is_library = is_from_library(type(thing))
        if isinstance(thing, Module | Tensor) or (is_library and in_library):
            continue
        is_own = is_own and isinstance(thing, list | dict | deque | set | SimpleNamespace)
        route, items = contents(thing)
        if not is_own and (route is Route.UNNAMED or depth > MOST_OBJECTS_DEEP):
            continue
        if is_own:
            logs[id(thing)] = thing
        is_own = is_own and type(thing) in (dict, defaultdict, SimpleNamespace)  # of logs, by name
        for item in (part for pair in items for part in pair if type(part) not in ATOMS):
            parents[id(item)].append(id(thing))
            pending.append((item, depth + 1, is_own, in_library or is_library))
    leading: set[int] = set()
    queue = [*copies, *logs]
    while queue:
        fresh = set(parents[queue.pop()]) - leading
        leading |= fresh
        queue += fresh
    taken = things | {key: copy.copy(log) for key, log in logs.items()}
    shared = {key: taken[key] for key in things.keys() - leading}
    return shared, [things[key] for key in reversed(things) if key in leading]


def _blank_function(function: FunctionType) -> FunctionType:
    cells = tuple(CellType() for _ in function.__closure__ or ())
    twin = FunctionType(function.__code__, dict(function.__globals__), function.__name__, (), cells)
    vars(twin).update(vars(function))
    return twin


def _fill_function(twin: FunctionType, function: FunctionType, memo: dict[int, Any]) -> None:
    values = copy.deepcopy(captured(function), memo)
    for name, value in captured(function).items():
        if name in function.__globals__ and function.__globals__[name] is value:
            twin.__globals__[name] = values[name]
    for new, old in zip(twin.__closure__ or (), function.__closure__ or (), strict=True):
        for value in gc.get_referents(old):  # none, if the cell is empty
            new.cell_contents = copy.deepcopy(value, memo)
    twin.__defaults__ = copy.deepcopy(function.__defaults__, memo)
    twin.__kwdefaults__ = copy.deepcopy(function.__kwdefaults__, memo)
