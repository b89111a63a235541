"""Checks on what optimizers and schedules are given."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from autograd import Tensor


def in_range(name: str, value: float, below: float = math.inf) -> float:
    """`value` as a Python float, which leaves float32 arithmetic in float32."""
    if not 0 <= value < below:
        limit = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"{name} must be at least 0 and {limit}, not {value}")
    return float(value)


def whole_and_positive(name: str, value: int) -> int:
    if value < 1 or value != int(value):
        raise ValueError(f"{name} must be a whole number of steps, at least 1, not {value}")
    return int(value)


def distinct_leaves(parameters: Iterable[Tensor] | Tensor) -> list[Tensor]:
    """The tensors in order, each once."""
    if hasattr(parameters, "parameters"):
        raise TypeError("pass model.parameters(), not the model itself")
    found = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    for tensor in found:
        if not isinstance(tensor, Tensor):
            raise TypeError(
                f"parameters are tensors, as from model.parameters(), not {type(tensor).__name__}. "
                "For several learning rates, make one optimizer for each group"
            )
        if not tensor.is_leaf:
            raise ValueError(
                "a parameter must be a leaf, and this one was computed from other tensors. "
                "Make it with Tensor(x.detach(), requires_grad=True)"
            )
    return list(dict.fromkeys(found))


def refuse_mismatch(own: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Raise unless `given` is the state of the same kind of thing as `own`, in the same shapes."""
    if given.get("kind") != own["kind"]:
        raise ValueError(f"{own['kind']} cannot load the state of {given.get('kind')}")
    problems = [f"{key} is unexpected" for key in given if key not in own]
    for key, value in own.items():
        if key not in given:
            problems.append(f"{key} is missing")
        elif np.shape(given[key]) != np.shape(value):
            problems.append(f"{key} has shape {np.shape(given[key])}, not {np.shape(value)}")
        elif isinstance(value, str):
            if given[key] != value:
                problems.append(f"{key} is {given[key]}, not {value}")
        elif np.asarray(given[key]).dtype.kind not in "fiub":
            problems.append(f"{key} does not hold numbers")
    if problems:
        raise ValueError(f"the state does not fit this {own['kind']}: {'; '.join(problems)}")


def plain(value: Any) -> Any:
    """A setting as a Python number, or a tuple of them, however it was stored."""
    value = np.asarray(value).tolist()
    return tuple(value) if isinstance(value, list) else value
