"""A module's tensors by name: reading them out, and putting values back."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import Tensor, as_tensor
from nn.module.contents import Route
from nn.module.members import Member, Owner, holds_state, is_parameter, walk
from nn.module.reading import carries, names_written

_MOST_PROBLEMS_SHOWN = 40


class SetByForward(np.ndarray[Any, Any]):
    """The value of a buffer that `forward` made, and that a fresh model does not have yet."""


def named_state(module: Owner) -> dict[str, Member]:
    """Each parameter and buffer, under each of its names."""
    named: dict[str, Member] = {}
    for member in walk(module, repeats=True):
        is_tensor = isinstance(member.thing, Tensor)
        if is_tensor and _is_late(member):
            member.path = _with_quoted_key(member)
        if is_tensor and named.setdefault(member.path, member).thing is not member.thing:
            raise ValueError(
                f"two tensors of this {type(module).__name__} would both be saved as "
                f'{member.path}, as with the dict keys 1 and "1"; give them keys that read apart'
            )
    return named


def _with_quoted_key(member: Member) -> str:
    """Loading makes a late buffer's dict key from its path, so "1" must not read as 1."""
    holder = vars(member.owner).get(member.attribute)
    start, _, text = member.path.rpartition(".")
    is_text = isinstance(holder, dict) and holder.get(text) is member.thing
    return f"{start}.{text!r}" if is_text and _key(text) != text else member.path


def _key(text: str) -> Any:
    """A number or a tuple, if it reads so."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def read_state(module: Owner) -> dict[str, NDArray[Any]]:
    return {
        name: member.thing.numpy().view(SetByForward) if _is_late(member) else member.thing.numpy()
        for name, member in named_state(module).items()
    }


def _is_late(member: Member) -> bool:
    is_left = member.attribute in member.owner._left_by_forward
    return is_left and not is_parameter(member)


def load_state(module: Owner, state: Mapping[str, Any], strict: bool) -> None:
    """Check every value, and only then change the module."""
    problems, assigned, made = _plan(module, state, strict)
    if problems:
        raise ValueError(f"the state does not fit this {type(module).__name__}:{listed(problems)}")
    for tensor, value in assigned.items():
        tensor.detach().assign(value)  # a trial, so that whatever `assign` refuses changes nothing
    for tensor, value in assigned.items():
        tensor.assign(value)
    for owner, path, value in made:
        _put(owner, path, value)


def state_problems(module: Owner, state: Mapping[str, Any]) -> list[str]:
    """Each reason why `load_state` would refuse."""
    return _plan(module, state, strict=True)[0]


def _plan(
    module: Owner, state: Mapping[str, Any], strict: bool
) -> tuple[list[str], dict[Tensor, Tensor], list[tuple[Owner, str, Tensor]]]:
    """The problems, the value for each tensor, and the buffers to make."""
    own = named_state(module)
    given = {id(member.thing) for name, member in own.items() if name in state}
    problems = [
        f"{name} is missing"
        for name, member in own.items()
        if strict and id(member.thing) not in given and not _may_be_missing(member)
    ]
    assigned: dict[Tensor, Tensor] = {}
    made: list[tuple[Owner, str, Tensor]] = []
    for name in sorted(state, key=own.__contains__):  # the unexpected ones first
        member = own.get(name)
        is_fixed = member is not None and member.thing.is_leaf and not _is_late(member)
        if not is_fixed and (place := _late_place(module, name, state[name], member)):
            made.append((*place, Tensor(as_tensor(state[name]))))
            continue
        if member is None:
            problems += [f"{name} is unexpected"] * strict
            continue
        value = as_tensor(state[name])
        first = assigned.setdefault(member.thing, value)
        if problem := _problem(member.thing, value, first):
            problems.append(f"{name} {problem}")
    return problems, assigned, made


def listed(problems: list[str]) -> str:
    more = len(problems) - _MOST_PROBLEMS_SHOWN
    lines = problems[:_MOST_PROBLEMS_SHOWN] + [f"and {more} more"] * (more > 0)
    return "".join(f"\n  {line}" for line in lines)


def _may_be_missing(member: Member) -> bool:
    """Buffers that files from other writers leave out."""
    if is_parameter(member):
        return False
    is_aside = member.route > Route.PLAIN and not isinstance(
        vars(member.owner).get(member.attribute), Tensor
    )
    return is_aside or _is_late(member) or member.attribute == "num_batches_tracked"


def _problem(tensor: Tensor, value: Tensor, first: Tensor) -> str | None:
    """Why `value` cannot go into `tensor`, which has also been given `first`."""
    if value.shape != tensor.shape:
        return f"has shape {value.shape}, and needs {tensor.shape}"
    if first is not value and not np.array_equal(first.data, value.data, equal_nan=True):
        return "is shared with another layer, but their values differ"
    if np.can_cast(value.dtype, tensor.dtype) or isinstance(values := value.data, Tensor):
        return None
    with np.errstate(all="ignore"):
        cast = np.asarray(values).astype(tensor.dtype)
    lost = np.isinf(cast) & np.isfinite(values) if tensor.dtype.kind == "f" else cast != values
    if lost.any():
        return f"holds {np.asarray(values)[lost][0]:g}, which {tensor.dtype} cannot hold"
    return None


def _late_place(
    module: Owner, name: str, value: Any, member: Member | None
) -> tuple[Owner, str] | None:
    """The module whose `forward` would set the buffer `name`, and the path from there."""
    if member is None and not isinstance(value, SetByForward):
        return None
    layers = {f"{x.path}.": x.thing for x in walk(module, tensors=False, repeats=True)}
    prefix = max((path for path in layers if name.startswith(path)), key=len, default="")
    owner, path = layers.get(prefix, module), name[len(prefix) :]
    attribute, *keys = path.split(".")
    now = vars(owner).get(attribute)
    if keys:
        fits = len(keys) == 1 and isinstance(now, list | dict) and carries(type(owner), attribute)
    else:
        fits = carries(type(owner), attribute) or attribute in names_written(type(owner))
    is_free = member is not None or attribute in owner._left_by_forward or not holds_state(now)
    return (owner, path) if fits and is_free else None


def _put(owner: Owner, path: str, value: Tensor) -> None:
    attribute, _, text = path.partition(".")
    if not holds_state(holder := vars(owner).get(attribute)) and not isinstance(holder, Tensor):
        vars(owner)["_left_by_forward"] = owner._left_by_forward | {attribute}
    if not text:
        vars(owner)[attribute] = value
    elif isinstance(holder, list):
        holder += [None] * (int(text) + 1 - len(holder))
        holder[int(text)] = value
    elif isinstance(holder, dict):
        is_plain_key = text in holder and attribute not in owner._left_by_forward
        holder[text if is_plain_key else _key(text)] = value
