"""Backward rules as text. The engine's own rule is run, and what it does is written down."""

import contextlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from autograd.backprop import shaped_like
from autograd.mode import Interpreter, changed_mode
from autograd.primitives.slices import written_out
from autograd.tensor import Tensor, wrap
from autograd.values import Value
from autograd.viz import text
from autograd.viz.survey import Survey, apply_rule, as_term, tensor_inputs
from autograd.viz.terms import Term
from autograd.viz.tidying import tidied

_LONGEST_RULE = 48  # terms; a longer one is written as a call


@dataclass(frozen=True, eq=False)
class Rule:
    """What one operation sends back to one of its inputs."""

    target: Term  # the gradient at that input
    term: Term
    adds: bool = False  # to what other operations send

    @property
    def left(self) -> str:
        return f"{self.target.written()} {'+=' if self.adds else '='}"

    @property
    def shapes(self) -> str:
        return shapes_of(self.term)

    def __str__(self) -> str:
        return f"{self.left} {self.term.written()}"


def shapes_of(term: Term) -> str:
    """The shapes that the last operation takes and gives, such as (3, 2) @ (2, 4) → (3, 4)."""
    result = text.dimensions(term.shape) if term.shape else "one number"
    counts_axes = term.operation in ("matmul", "affine", "sum")
    given = [text.dimensions(x.shape) for x in term.operands if counts_axes or not x.is_single]
    if term.operation == "affine":
        given[1] = text.dimensions(term.operands[1].shape[::-1])
        return f"{given[0]} @ {' + '.join(given[1:])} → {result}"
    if term.operation == "sum":
        return f"{given[0]} summed to {result}"
    if term.operation != "matmul" and all(shape == result for shape in given):
        return result if term.shape else ""
    between = f" {term.sign} " if term.sign else ", "
    return f"{between.join(text.abridged(given))} → {result}"


class Rules:
    """The rules along the arrows of one graph."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self._on_arrows: dict[tuple[Tensor, int], Rule] = {}

    @cached_property
    def uses(self) -> Counter[Tensor]:
        """How many arrows bring each tensor a gradient."""
        return Counter(x for node in self.survey.gradients for _, x in tensor_inputs(node))

    def gradient(self, node: Tensor) -> Term:
        """The symbol ∂L/∂node."""
        survey = self.survey
        name, value = survey.names[node], survey.gradients[node]
        return Term(value, name=name, gradient_of=survey.differentiated)

    def on_arrow(self, node: Tensor, position: int) -> Rule:
        if (node, position) not in self._on_arrows:
            adds = self.uses[node.inputs[position]] > 1
            self._on_arrows[node, position] = self.rule(node, position, adds)
        return self._on_arrows[node, position]

    def rule(self, node: Tensor, position: int, adds: bool) -> Rule:
        share = self.share(node, position, self.gradient(node))
        return Rule(self.gradient(node.inputs[position]), share, adds)

    def share(self, node: Tensor, position: int, upstream: Term) -> Term:
        """One input's share of the gradient `upstream`, summed over any broadcast."""
        assert node.primitive is not None
        operands = self.survey.operands(node)
        # A user's rule may work on bare numbers, and so fail in any way when it is followed.
        with contextlib.suppress(Exception):
            term = _followed(node, position, [upstream, self.survey.symbol(node), *operands])
            if term is not None and term.length <= _LONGEST_RULE:
                return term
        value = shaped_like(node.saved[position], apply_rule(node, position, upstream.value))
        name = f"{text.printable(node.primitive.name)}_rule"
        return Term(value, operands=[upstream, *operands], name=name)


@np.errstate(all="ignore")
def _followed(node: Tensor, position: int, arguments: list[Term]) -> Term | None:
    """What a rule does with its arguments, or None if its result does not come from `g`."""
    assert node.primitive is not None
    rule: Any = node.primitive.derivatives[position]
    scribe = _Scribe()
    with changed_mode(interpreter=scribe, grad_enabled=True):
        g, *others = map(scribe.tensor_for, arguments)
        g.requires_grad = True
        share = shaped_like(node.saved[position], written_out(rule(g, *others, **node.settings)))
        return scribe.term_of(share) if share.requires_grad else None


class _Scribe(Interpreter):
    """Computes as usual, and keeps for each tensor the term that it stands for."""

    def __init__(self) -> None:
        super().__init__()
        self.terms: dict[Tensor, Term] = {}

    def tensor_for(self, term: Term) -> Any:
        if not isinstance(term.value, np.ndarray | np.generic):
            return term.value  # rules get plain numbers as they are
        tensor = wrap(term.value)
        self.terms[tensor] = term
        return tensor

    def term_of(self, operand: Any) -> Term:
        if isinstance(operand, Tensor):
            return self.terms.get(operand) or Term(operand._value)
        return Term(operand)

    def evaluate(self, node: Any) -> Value:
        value = super().evaluate(node)
        term = as_term(node, value, [*map(self.term_of, node.inputs)])
        self.terms[node] = tidied(term, broadcasts=node.primitive.elementwise)
        return value
