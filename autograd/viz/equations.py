"""A step as the pieces of an equation, each with a caption, for the player and for `print`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from autograd.viz import text
from autograd.viz.terms import Term

if TYPE_CHECKING:
    from autograd.viz.stepping import Step


class Piece(NamedTuple):
    kind: str  # the player's style sheet gives each its look
    caption: str
    shown: Any  # text, a number or an array

    def __str__(self) -> str:
        return self.shown if isinstance(self.shown, str) else text.summary(self.shown)


def _sign(sign: str) -> Piece:
    return Piece("sign", "", sign)


def in_numbers(step: Step) -> list[Piece]:
    """A step between single numbers."""
    if step.phase == "forward":
        name, formula = Piece("name", "", step.name), Piece("formula", "", step.formula)
        return [name, _sign("="), formula, _sign("="), Piece("value", "value", step.value)]
    if step.sender is None:
        return [Piece("contribution", "gradient", step.contribution)]
    return [
        Piece("upstream", "upstream gradient", step.upstream),
        _sign("×"),
        Piece("local", "local derivative", step.local),
        _sign("="),
        Piece("contribution", "contribution", step.contribution),
    ]


def in_arrays(term: Term, result: Piece) -> list[Piece]:
    """The last operation of a formula or a rule, with the arrays that go in and come out."""
    operands = [x for x in term.operands if x.name or x.operands or term.sign]
    if not 1 <= len(operands) <= 3:
        return [result]
    pieces = [Piece(_kind(x), x.written(), x.value) for x in operands]
    if term.sign:
        return [pieces[0], _sign(term.sign), pieces[1], _sign("="), result]
    return [*pieces, Piece("sign", term.description(), "→"), result]


def _kind(term: Term) -> str:
    return "upstream" if any(part.gradient_of for part in term.parts()) else "operand"


def running_sum(step: Step) -> list[Piece]:
    """Where paths meet, the addition. Elsewhere, nothing."""
    if step.earlier_sum is None:
        return []
    return [
        Piece("earlier", "earlier paths", step.earlier_sum),
        _sign("+"),
        Piece("added", "this path", step.contribution),
        _sign("="),
        Piece("total", "running sum", step.running_sum),
    ]


def has_arrays(step: Step) -> bool:
    node = step.tensor if step.sender is None else step.sender
    others = node.saved if step.phase == "forward" else (step.value,)
    return any(np.size(value) != 1 for value in (node._value, *others))
