"""Running a model with other tensors in the place of its own.

The model is never changed, not even for a moment. A twin of it runs instead.
"""

from collections.abc import Mapping
from typing import Any

import autograd
from autograd import ShapeError, Tensor, as_tensor
from nn.module import Module, Parameter, observing
from nn.module.members import Member, is_parameter
from nn.module.state import listed, named_state
from nn.module.twins import twin_of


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
