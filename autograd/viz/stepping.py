"""`steps`: the forward pass and then the backward pass, as the engine takes them."""

import os
import pathlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, overload

import numpy as np

from autograd.interop.files import write_whole
from autograd.interop.read_only import read_only
from autograd.tensor import Tensor
from autograd.values import Value
from autograd.viz import equations, text
from autograd.viz.flowchart import check_max_nodes
from autograd.viz.player import Player
from autograd.viz.rules import Rule, Rules, shapes_of
from autograd.viz.survey import Survey, local_derivative


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One node computed, or one gradient passed along one edge. Forward steps have no gradients."""

    phase: Literal["forward", "backward"]
    tensor: Tensor  # what is computed, or what receives the gradient
    name: str
    value: Value
    formula: str = ""  # of the operation that is run, or that the gradient passes through
    sender: Tensor | None = None  # whose gradient is upstream; None as the backward pass starts
    sender_name: str | None = None
    position: int | None = None  # which input of the sender this tensor is
    upstream: Value = None
    local: Value = None  # None where it is a whole Jacobian matrix
    contribution: Value = None
    earlier_sum: Value = None  # None unless another path arrived first
    running_sum: Value = None
    _rules: Rules = field(kw_only=True)

    def _rule(self) -> Rule | None:
        if self.sender is None or self.position is None:
            return None
        return self._rules.rule(self.sender, self.position, adds=self.earlier_sum is not None)

    @property
    def rule(self) -> str:
        """The backward rule in the tensors' names, such as ∂L/∂A = ∂L/∂O @ Vᵀ. Forward, none."""
        return self._texts[0]

    @property
    def shapes(self) -> str:
        """What the rule or the formula takes and gives, such as (3, 2) @ (2, 3) → (3, 3)."""
        return self._texts[1]

    @cached_property
    def _texts(self) -> tuple[str, str]:
        if self.phase == "forward":
            return "", shapes_of(self._rules.survey.definition(self.tensor))
        if rule := self._rule():
            return str(rule), rule.shapes
        shape = text.dimensions(self.tensor.shape) if self.tensor.ndim else ""
        return f"{self._rules.gradient(self.tensor).written()} = 1", shape

    def __repr__(self) -> str:
        if self.phase == "forward":
            return f"forward  {self.name} = {self.formula} = {text.summary(self.value)}"
        if self.sender is None:
            return f"backward {self.name} starts with gradient 1"
        if equations.has_arrays(self):
            product = f"{self.rule} = {text.summary(self.contribution)}; {self.shapes}"
        else:
            product = " ".join(map(str, equations.in_numbers(self)))
        total = " ".join(map(str, equations.running_sum(self)))
        return f"backward {self.sender_name} → {self.name}: {product}" + (
            total and f"; sum {total}"
        )


class Steps(Sequence[Step]):
    """A sequence of steps that shows itself in a notebook as a player."""

    def __init__(self, survey: Survey, max_nodes: int | None) -> None:
        self._survey, self._max_nodes = survey, max_nodes
        rules = Rules(survey)
        self._steps = [*_forward(survey, rules), *_backward(survey, rules)]

    @overload
    def __getitem__(self, index: int) -> Step: ...
    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...
    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        return self._steps[index]

    def __len__(self) -> int:
        return len(self._steps)

    @cached_property
    def _player(self) -> Player:
        return Player(self._survey, self._steps, self._max_nodes)

    @property
    def html(self) -> str:
        """The player as one web page, which needs neither Python nor a network."""
        return self._player.page()

    def save(self, path: str | os.PathLike[str]) -> pathlib.Path:
        """Write the player to an .html file, and return its path."""
        path = pathlib.Path(path)
        if path.suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"cannot save {path.name!r}: end it in .html. For a still, use draw")
        write_whole(path, self.html.encode())
        return path

    def _repr_html_(self) -> str:
        return self._player.frame()

    def _repr_svg_(self) -> str:
        """The finished picture, for viewers that run no scripts."""
        return self._player.picture.svg

    def __repr__(self) -> str:
        shown: list[Any] = self._steps
        if len(shown) > 60:
            shown = [*shown[:20], f"… {len(shown) - 40:,} more steps …", *shown[-20:]]
        return "\n".join(map(str, shown))


def steps(output: Tensor, *, max_nodes: int | None = None) -> Steps:
    """Step through the forward pass to `output`, and then the backward pass from it.

    There is a step for each operation, one to start the backward pass, and one for each edge that
    carries a gradient. The sequence is always whole. The player shows the `max_nodes` nodes
    nearest the output, 150 by default, and says so if there are more. No `.grad` changes.

    >>> x = Tensor(3.0, requires_grad=True, name="x")
    >>> steps(x * x)[-1]
    backward v₁ → x: 1 × 3 = 3; sum 3 + 3 = 6
    """
    survey = Survey(output, "steps")
    check_max_nodes(max_nodes)
    if not output.requires_grad:
        raise ValueError(
            "steps has no backward pass to show: make a leaf with requires_grad=True, and compute "
            "outside no_grad() and outside compiled functions"
        )
    return Steps(survey, max_nodes)


def _forward(survey: Survey, rules: Rules) -> Iterator[Step]:
    for node in survey.order:
        if not node.is_leaf:
            value = read_only(survey.values[node])
            yield Step(
                "forward", node, survey.names[node], value, survey.formula(node), _rules=rules
            )


def _backward(survey: Survey, rules: Rules) -> list[Step]:
    output, names = survey.output, survey.names
    one = read_only(np.ones(output.shape, output.dtype)[()])
    start: Any = dict.fromkeys(("upstream", "local", "contribution", "running_sum"), one)
    start["_rules"] = rules
    found = [Step("backward", output, names[output], read_only(survey.values[output]), **start)]
    sums: dict[Tensor, Value] = {}

    def watch(node: Tensor, position: int, upstream: Value, share: Value, total: Value) -> None:
        parent = node.inputs[position]
        local = local_derivative(node, position)
        found.append(
            Step(
                "backward",
                parent,
                names[parent],
                read_only(node.saved[position]),
                survey.formula(node),
                sender=node,
                sender_name=names[node],
                position=position,
                upstream=read_only(upstream),
                local=read_only(local),
                contribution=read_only(share),
                earlier_sum=sums.get(parent),
                running_sum=read_only(total),
                _rules=rules,
            )
        )
        sums[parent] = found[-1].running_sum

    survey.gradients = survey.backpropagate(watch)
    return found
