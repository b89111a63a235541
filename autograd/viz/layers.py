"""The middle view: one card for each call of a layer, listing its parameters and its output."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from autograd.mode import Scope
from autograd.tensor import Tensor
from autograd.viz import style, text
from autograd.viz.flowchart import Arrow, Card, Flowchart
from autograd.viz.style import Line
from autograd.viz.survey import is_module, nesting, tensor_inputs

_MOST_ROWS = 6  # of parameters on one card


@dataclass
class Layers(Flowchart):
    """A card belongs to the last tensor of a layer, or of a run of operations between layers."""

    preferred_direction = "down"

    depth: int | None = None  # layers nested this deep are not opened
    shapes_only: bool = False  # the numbers come from a made-up input

    def find_arrows(self) -> dict[Tensor, list[Arrow]]:
        self.layers = {scope: self._layer(scope) for scope in self.survey.scopes}
        heads = self._heads()
        self.members: defaultdict[Tensor, list[Tensor]] = defaultdict(list)
        self.parameters: defaultdict[Tensor, dict[Tensor, None]] = defaultdict(dict)
        sources: defaultdict[Tensor, dict[Tensor, None]] = defaultdict(dict)
        for node in self.survey.order:
            head = heads.get(node, node)
            self.members[head].append(node)
            for _, parent in tensor_inputs(node):
                if parent in self.survey.parameters:
                    self.parameters[head][parent] = None
                elif heads.get(parent, parent) is not head:
                    sources[head][heads.get(parent, parent)] = None

        # A constant that only joins a flow, such as a dropout mask, is part of its layer.
        shown = {self.survey.output, *heads.values()}
        for found in sources.values():
            flowing = {source for source in found if source.requires_grad}
            shown.update(source for source in found if source.name or source in (flowing or found))
        return {
            node: [Arrow(source, at) for at, source in enumerate(sources[node]) if source in shown]
            for node in self.survey.order
            if node in shown
        }

    def _layer(self, scope: Scope | None) -> Scope | None:
        """The scope to fold into one card, or None for operations between layers."""
        scopes = nesting(scope)
        for level, each in enumerate(scopes):
            if level == self.depth or not _is_container(each.owner):
                return each
        return None

    def _heads(self) -> dict[Tensor, Tensor]:
        """For each operation, the tensor whose card it folds into."""
        heads: dict[Tensor, Tensor] = {}
        last: dict[Scope, Tensor] = {}
        users: defaultdict[Tensor, set[Tensor]] = defaultdict(set)
        for node in reversed(self.survey.order):
            if node.is_leaf:
                continue
            head, layer = node, self.layers[node.scope]
            if layer is not None:
                head = last.setdefault(layer, node)
            elif len(users[node]) == 1 and not node.name:
                (user,) = users[node]
                head = user if user.scope is node.scope else node
            heads[node] = head
            for _, parent in tensor_inputs(node):
                users[parent].add(head)
        self.on_path |= {heads[node] for node in self.on_path if node in heads}
        return heads

    @cached_property
    def paths(self) -> dict[int, str]:
        """Where each module sits in its model, by id."""
        models = self.survey.models
        return {id(module): path for model in models for path, module in model.named_modules()}

    def _title(self, scope: Scope) -> str:
        path = self.paths.get(id(scope.owner))
        return text.printable(f"{path}: {scope.label}" if path else scope.label)

    def _row(self, label: Line, node: Tensor, shape: str) -> list[Line]:
        return [label, style.detail(shape), *([] if self.shapes_only else self.numbers(node))]

    def _output_row(self, label: Line, node: Tensor) -> list[Line]:
        batched = self.shapes_only and node.ndim > 1  # the made-up batch size says nothing
        shape = text.dimensions(("n", *node.shape[1:]) if batched else node.shape)
        return self._row(label, node, shape if node.ndim else "")

    def card(self, node: Tensor) -> Card:
        name = self.survey.names[node]
        if node.is_leaf:
            label = style.title(self.survey.parameters.get(node, name if node.name else "input"))
            return Card([self._output_row(label, node)], style.GREY_TINT)

        layer = self.layers[node.scope]
        rows = self._operations(node) if layer is None else [[style.title(self._title(layer))]]
        parameters = list(self.parameters[node])
        for parameter in parameters[:_MOST_ROWS]:
            label = Line(text.printable(self.survey.parameters[parameter]))
            rows.append(self._row(label, parameter, _shape(parameter)))
        if len(parameters) > _MOST_ROWS:
            rows.append([style.detail(f"and {len(parameters) - _MOST_ROWS:,} more parameters")])
        named = node.name or (node is self.survey.output and self.gradients)
        rows.append(self._output_row(Line(name if named else "output"), node))
        fill = style.BLUE_TINT if parameters and layer is not None else style.PAPER
        return Card(rows, fill, self._frame(node))

    def _operations(self, head: Tensor) -> list[list[Line]]:
        """The heading of a run of operations that belongs to no layer."""
        kinds = [node.primitive.name for node in self.members[head] if node.primitive]
        if len(kinds) == 1:
            return [[style.title(kinds[0])]]
        distinct = list(dict.fromkeys(kinds))
        listed = ", ".join(distinct[:4]) + ", …" * (len(distinct) > 4)
        return [[style.title(text.counted(len(kinds), "operation"))], [style.detail(listed)]]

    @cached_property
    def _lengths(self) -> dict[Tensor, int]:
        """The number of cards on the longest way to each card."""
        lengths: dict[Tensor, int] = {}
        for node, arrows in self.arrows.items():
            lengths[node] = 1 + max((lengths[source] for source, _ in arrows), default=0)
        return lengths

    def is_straight(self, node: Tensor, arrow: Arrow) -> bool:
        return self._lengths[node] == self._lengths[arrow.source] + 1

    @cached_property
    def _framed(self) -> set[Scope | None]:
        """Inner modules that do more than call their layers, as a residual block does."""
        return {s for s, layer in self.layers.items() if s and s.parent and layer is None}

    def _frame(self, node: Tensor) -> str | None:
        around = [scope for scope in nesting(node.scope) if scope in self._framed]
        return self._title(around[-1]) if around else None

    def key(self, shown: Any) -> list[Line]:
        return [] if self.shapes_only else super().key(shown)


def _shape(parameter: Tensor) -> str:
    return text.dimensions(parameter.shape) if parameter.ndim else ""


def _is_container(owner: Any) -> bool:
    """Whether a module is worth opening. A neuron is not: its only child is its activation."""
    if not is_module(owner):
        return False
    children = [child for _, child in owner.named_children()]
    learns_inside = any(child.named_parameters() for child in children)
    return learns_inside or (bool(children) and not owner.named_parameters())
