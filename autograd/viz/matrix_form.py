"""The chain rule for a whole array: one equation for each gradient on the way back to it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from autograd.backprop import depending_on
from autograd.tensor import Tensor
from autograd.viz import grids, text
from autograd.viz.explanation import Written
from autograd.viz.notation import PLAIN, Notation, Row
from autograd.viz.rules import Rules, shapes_of
from autograd.viz.survey import Survey, tensor_inputs
from autograd.viz.terms import Binding, Term

_MOST_NODES = 60  # the middle of a longer chain is left out
_MOST_SHARES = 6  # written in one equation
_MOST_DEFINITIONS = 24
_LONGEST_FOLDED = 9  # terms in a gradient that is written in place of its symbol


@dataclass(frozen=True, eq=False)
class Equation:
    """One tensor's gradient, as the sum of what its users send back."""

    target: Term
    shares: list[Term]
    left_out: int = 0  # further shares
    after_gap: int = 0  # tensors before this one that are left out
    shared: bool = False  # with the derivative by another of the tensors given

    def _rows(self, notation: Notation) -> Iterator[Row]:
        if self.after_gap:
            yield "", notation.words(f"… back through {self.after_gap:,} more tensors …")
        left = self.target.written(notation)
        left, sign = notation.marked(left) if self.shared else left, "="
        for share in self.shares:
            written = share.written(notation, Binding.SUM if sign == "=" else Binding.PRODUCT)
            yield left, f"{sign} {written}", notation.words(shapes_of(share))
            left, sign = "", "+"
        if self.left_out:
            yield left, f"{sign} {notation.words(text.counted(self.left_out, 'more term'))}"

    def __str__(self) -> str:
        return " ".join(
            f"{row[0]} {row[1]}".strip() for row in self._rows(PLAIN) if row[1][0] != "…"
        )


@dataclass(frozen=True, eq=False, repr=False)
class MatrixExplanation(Written):
    """The chain rule for the gradient of an array. `total` is that gradient."""

    output: str
    wrt: str
    total: Any
    equations: list[Equation]  # from the output backwards
    definitions: list[tuple[str, Term]]  # of the tensors in them that have no name of their own

    @property
    def rules(self) -> list[str]:
        """Each equation as one line of text."""
        return [str(replace(equation, shared=False)) for equation in self.equations]

    def _parts(self) -> list[Equation]:
        return self.equations

    def _rows(self, notation: Notation) -> Iterator[Row]:
        for equation in self.equations:
            yield from equation._rows(notation)
        total = self.total
        if total.size and total.ndim <= 2 and grids.is_small(total.shape):
            cells = [[*map(notation.number, row)] for row in np.atleast_2d(total)]
            first, *others = notation.matrix(cells)
            yield "", f"= {first}"
            yield from (("", f"  {line}") for line in others)
        else:
            shape = text.dimensions(total.shape)
            yield "", "= " + notation.words(f"an array of shape {shape}: {text.summary(total)}")
        for index, (name, term) in enumerate(self.definitions):
            left = notation.words("where ") * (index == 0) + notation.name(name)
            yield left, f"= {term.written(notation)}", notation.words(shapes_of(term))


def in_matrix_form(survey: Survey, wrt: Tensor) -> MatrixExplanation:
    equations = list(_equations(survey, depending_on([wrt], survey.order)))
    terms = [term for equation in equations for term in (equation.target, *equation.shares)]
    total = np.array(survey.gradients[wrt])
    names = survey.names
    return MatrixExplanation(
        names[survey.output], names[wrt], total, equations, _definitions(survey, terms)
    )


def with_shared_marked(explanations: Sequence[MatrixExplanation]) -> list[MatrixExplanation]:
    uses = Counter(chain.from_iterable(explanation.rules for explanation in explanations))
    return [
        replace(each, equations=[replace(e, shared=uses[str(e)] > 1) for e in each.equations])
        for each in explanations
    ]


def _equations(survey: Survey, nodes: list[Tensor]) -> Iterator[Equation]:
    """`nodes` run from the array to the output."""
    rules, wrt, output = Rules(survey), nodes[0], survey.output
    users: defaultdict[Tensor, list[tuple[Tensor, int]]] = defaultdict(list)
    for node in reversed(nodes):
        for position, parent in tensor_inputs(node):
            users[parent].append((node, position))
    on_way, has_names = set(nodes), any(node.name for node in nodes[1:-1])
    back, half = nodes[-2::-1], _MOST_NODES // 2
    gap = max(len(back) - _MOST_NODES, 0)
    folded = {output: Term(survey.gradients[output])}  # gradients that get no line of their own

    skipped = 0
    for at, node in enumerate(back):
        if half <= at < half + gap:
            skipped += 1
            continue
        senders = users[node][:_MOST_SHARES]
        upstreams = [folded.get(user) or rules.gradient(user) for user, _ in senders]
        shares = [rules.share(*sender, g) for sender, g in zip(senders, upstreams, strict=True)]
        (first, *others), is_last_before_gap = shares, gap and at == half - 1
        if not (others or node.name or node is wrt or is_last_before_gap):
            is_used_once = sum(x in on_way for _, x in tensor_inputs(node)) == 1
            is_minor = has_names or survey.symbol(node).swaps_last_axes
            is_short = is_minor and is_used_once and first.length <= _LONGEST_FOLDED
            if is_short or not first.operands:  # the latter is a factor of 1
                folded[node] = first
                continue
        yield Equation(rules.gradient(node), shares, len(users[node]) - len(shares), skipped)
        skipped = 0


def _definitions(survey: Survey, terms: list[Term]) -> list[tuple[str, Term]]:
    """Say what each v₁ in these terms is, and then each in what was said."""
    unnamed = {survey.names[x]: x for x in survey.order if not (x.name or x.is_leaf)}
    found: dict[Tensor, Term] = {}
    terms = [*terms, survey.symbol(survey.output)]
    for term in terms:  # it grows
        for part in term.parts():
            node = None if part.operands else unnamed.get(part.name)
            if node is not None and node not in found and len(found) < _MOST_DEFINITIONS:
                found[node] = survey.definition(node)
                terms.append(found[node])
    return [(survey.names[node], found[node]) for node in survey.order if node in found]
