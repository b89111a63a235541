"""What a primitive is: a forward function, and one derivative rule for each input.

A rule is called as `rule(g, out, *inputs, **settings)`. It gets `g`, the gradient of the loss with
respect to the output, and returns that input's share of it. Rules use only operators and other
primitives, so the same rule runs on NumPy values and on tensors. A rule may ignore broadcasting
and dtypes: the walk in `backprop.py` restores both.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, overload

from autograd.values import Value

V = TypeVar("V")
Rule: TypeAlias = Callable[..., Value]
PRIMITIVES: dict[str, "Primitive"] = {}  # those that are built in


@dataclass(eq=False, repr=False)
class Primitive:
    """An operation that the engine differentiates by rule. Everything else is composed of these."""

    name: str
    forward: Callable[..., Value]
    derivatives: Sequence[Rule | None] = ()  # none for a comparison, which has no gradient
    elementwise: bool = False  # each output element depends only on the matching input elements
    expands: bool = False  # `forward` is itself written in primitives

    @overload
    def __call__(self, first: V, /, *others: Any, **settings: Any) -> V: ...
    @overload
    def __call__(self, /, *operands: Any, **settings: Any) -> Any: ...
    def __call__(self, /, *operands: Any, **settings: Any) -> Any:
        """With a tensor among the operands, record the operation. On bare values, just compute."""
        for operand in operands:
            if hasattr(operand, "_record"):
                return operand._record(self, operands, settings)
        return self.forward(*operands, **settings)

    def __repr__(self) -> str:
        return f"<primitive {self.name}>"


def define(
    name: str, forward: Callable[..., Value], *rules: Rule | None, **traits: bool
) -> Primitive:
    """Add a primitive to the table of those that are built in."""
    PRIMITIVES[name] = Primitive(name, forward, rules, **traits)
    return PRIMITIVES[name]
