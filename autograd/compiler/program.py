"""The flat program that a trace produces: a list of variables, each defined once."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.primitives import PRIMITIVES, Primitive, Settings, Shape, gathering, shapes

Array = NDArray[Any]


def _no_forward(*operands: Any, **settings: Any) -> Any:
    raise NotImplementedError("this operation exists only inside compiled programs")


INPUT = Primitive("input", _no_forward)  # settings: label
CONSTANT = Primitive("constant", _no_forward)  # settings: value
COPY = Primitive("copy", lambda x: x.copy(), elementwise=True)

# These compute nothing. They give another way to look at their input's memory.
VIEWS = frozenset(
    {shapes.reshape, shapes.transpose, shapes.broadcast_to, shapes.select, gathering.windows}
)


def is_users(primitive: Primitive) -> bool:
    ours = primitive in (INPUT, CONSTANT, COPY)
    return not ours and PRIMITIVES.get(primitive.name) is not primitive


class Var:
    """One line of a program: a primitive applied to earlier variables."""

    __slots__ = ("dtype", "inputs", "primitive", "settings", "shape")

    def __init__(
        self,
        primitive: Primitive,
        inputs: tuple[Var, ...],
        settings: Settings,
        shape: Shape,
        dtype: np.dtype[Any],
    ) -> None:
        self.primitive = primitive
        self.inputs = inputs
        self.settings = settings
        self.shape = shape
        self.dtype = dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def owner(self) -> Var:
        """The variable whose memory this one occupies: itself, unless it is a view."""
        var = self
        while var.primitive in VIEWS:
            var = var.inputs[0]
        return var

    @property
    def is_computed(self) -> bool:
        return bool(self.inputs) and self.primitive not in VIEWS

    def copy(self) -> Var:
        return Var(COPY, (self,), {}, self.shape, self.dtype)


@dataclass
class Program:
    """`body` computes `results` from `inputs`, and a new value for each key of `updates`.

    The keys of `updates` are among the inputs. They are overwritten only if nothing fails.
    """

    inputs: list[Var]
    body: list[Var]
    results: list[Var]
    updates: dict[Var, Var]

    def names(self) -> dict[Var, str]:
        found = {var: f"in{index}" for index, var in enumerate(self.inputs)}
        return found | {var: f"v{index}" for index, var in enumerate(self.body)}

    def __str__(self) -> str:
        names = self.names()
        lines = [_line(var, names) for var in self.inputs + self.body]
        lines += [f"{names[target]} <- {names[new]}" for target, new in self.updates.items()]
        lines.append(f"return {', '.join(names[var] for var in self.results)}".rstrip())
        return "\n".join(lines)

    __repr__ = __str__


def _line(var: Var, names: dict[Var, str]) -> str:
    declared = f"{names[var]}: {var.dtype}[{', '.join(map(str, var.shape))}]"
    if var.primitive is INPUT:
        return f"{declared} = {var.settings['label']}"
    if var.primitive is CONSTANT:
        return f"{declared} = {'constant' if var.shape else var.settings['value']!s}"
    return f"{declared} = {call_text(var, names)}"


def call_text(var: Var, names: dict[Var, str]) -> str:
    arguments = [names[source] for source in var.inputs]
    arguments += [f"{name}={describe(value)}" for name, value in var.settings.items()]
    return f"{var.primitive.name}({', '.join(arguments)})"


def describe(setting: Any) -> str:
    if isinstance(setting, type):
        return setting.__name__
    return repr(setting) if isinstance(setting, str) else str(setting)


def needed_for(roots: Iterable[Var], in_order: list[Var]) -> list[Var]:
    """Drop the variables that no root depends on, and the inputs, which are listed apart."""
    needed = set(roots)
    for var in reversed(in_order):
        if var in needed:
            needed.update(var.inputs)
    return [var for var in in_order if var in needed and var.primitive is not INPUT]
