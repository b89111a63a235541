"""The middle view: one card for each call of a layer, listing its parameters and its output."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from autograd.backprop import depending_on
from autograd.mode import Scope
from autograd.tensor import Tensor
from autograd.viz import style, text
from autograd.viz.cards import Card
from autograd.viz.cutting import Arrow
from autograd.viz.flowchart import Flowchart
from autograd.viz.style import Above, Beside, Block, Line
from autograd.viz.survey import is_module, nesting, tensor_inputs

_MOST_ROWS = 6  # of parameters on one card
_MOST_OUTPUTS = 4


@dataclass
class Layers(Flowchart):
    """A card belongs to the last tensor of a layer, or of a run of operations between layers."""

    preferred_direction = "down"
    heat_map_extent = 56

    depth: int | None = None  # layers nested this deep are not opened
    shapes_only: bool = False  # the numbers come from a made-up input

    def find_arrows(self) -> dict[Tensor, list[Arrow]]:
        self.layers = {scope: self._layer(scope) for scope in self.survey.scopes}
        heads = self.heads = self._heads()
        self.members: defaultdict[Tensor, list[Tensor]] = defaultdict(list)
        self.parameters: defaultdict[Tensor, dict[Tensor, None]] = defaultdict(dict)
        self.outputs: defaultdict[Tensor, dict[Tensor, None]] = defaultdict(dict)
        sources: defaultdict[Tensor, dict[Tensor, None]] = defaultdict(dict)
        for node in self.survey.order:
            head = heads.get(node, node)
            self.members[head].append(node)
            for _, parent in tensor_inputs(node):
                if parent in self.survey.parameters:
                    self.parameters[head][parent] = None
                elif heads.get(parent, parent) is not head:
                    sources[head][heads.get(parent, parent)] = None
                    self.outputs[heads.get(parent, parent)][parent] = None

        shown, starts = {self.survey.output, *heads.values()}, self._starts()
        for found in sources.values():
            shown.update(source for source in found if source.name or source.requires_grad)
            if not any(source.requires_grad for source in found):
                shown.update(self._distinct([source for source in found if source in starts]))
        if self.highlighted is not None:
            shown.add(self.home(self.highlighted.node))
        return {
            node: [Arrow(source, at) for at, source in enumerate(sources[node]) if source in shown]
            for node in self.survey.order
            if node in shown
        }

    def _starts(self) -> set[Tensor]:
        """Constants at which data enters. One that joins a flow, as a dropout mask does, is not."""
        order, starts = self.survey.order, set[Tensor]()
        data = [x for x in order if x.is_leaf and x not in self.survey.parameters]
        flowing = set(depending_on(data, order)).difference(data)
        for node in order:
            if flowing.isdisjoint(node.inputs):
                starts.update(parent for _, parent in tensor_inputs(node))
        return starts

    def _distinct(self, constants: list[Tensor]) -> list[Tensor]:
        """One of each value. Self-attention makes three copies of its input."""
        return list({np.asarray(self.survey.values[x]).tobytes(): x for x in constants}.values())

    def home(self, tensor: Tensor) -> Tensor:
        holders = (head for head, parameters in self.parameters.items() if tensor in parameters)
        return next(holders, self.heads.get(tensor, tensor))

    def _listed_parameters(self, node: Tensor) -> list[Tensor]:
        return self._first(sorted(self.parameters[node], key=lambda x: x.serial), _MOST_ROWS)

    def _listed_outputs(self, node: Tensor) -> list[Tensor]:
        """What leaves a card. An LSTM's has its output and two states."""
        wanted = {node, *self.outputs[node], self.highlighted and self.highlighted.node}
        used = [x for x in self.members[node] if x in wanted]
        return self._first(used[::-1], _MOST_OUTPUTS)[::-1]

    def _first(self, tensors: list[Tensor], count: int) -> list[Tensor]:
        """The first few, and the highlighted one wherever it stands."""
        wanted = self.highlighted and self.highlighted.node
        return [x for at, x in enumerate(tensors) if at < count or x is wanted]

    def listed(self, node: Tensor) -> list[Tensor]:
        return (
            [] if self.shapes_only else self._listed_parameters(node) + self._listed_outputs(node)
        )

    def _layer(self, scope: Scope | None) -> Scope | None:
        """The scope to fold into one card, or None for operations between layers."""
        scopes = nesting(scope)
        for level, each in enumerate(scopes):
            if level == self.depth or not _is_container(each.owner, is_outermost=level == 0):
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
                head = user if user.scope is node.scope and node not in self.survey.labels else node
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

    def _rows(self, label: Line, node: Tensor) -> list[list[Block]]:
        """A tensor's row, and another for the part of it that is highlighted."""
        is_parameter = node in self.survey.parameters
        batched = self.shapes_only and node.ndim > 1 and not is_parameter  # its size is made up
        shape = text.dimensions(("n", *node.shape[1:]) if batched else node.shape)
        if self.highlighted and self.highlighted.node is node and self.highlighted.is_whole:
            label = Line(self.highlighted.name(self.survey), bold=True)
        if self.shapes_only:
            return [[label, style.detail(shape if node.ndim else "")]]
        about = Above([style.detail(shape if node.ndim else "")])
        if part := self.part_shown(node):
            about = Above([*about.blocks, *map(style.faint, text.wrapped(part, 10))])
        rows: list[list[Block]] = [[label, about, *(Beside([x]) for x in self.numbers(node))]]
        if marked := self.highlighted_numbers(node):
            rows.append([marked[0], Line(""), *(Beside([x]) for x in marked[1:])])
        return rows

    def card(self, node: Tensor, direction: str) -> Card:
        survey = self.survey
        if node.primitive is survey.BUNDLE:
            return Card([[style.title(survey.names[node])]])
        if node.is_leaf:
            name = survey.names[node] if node.name or node in survey.labels else "input"
            rows = self._rows(style.title(survey.parameters.get(node, name)), node)
            return Card([[Beside(row)] for row in rows], style.GREY_TINT)

        layer = self.layers[node.scope]
        rows = self._operations(node) if layer is None else [[style.title(self._title(layer))]]
        parameters = self._listed_parameters(node)
        for parameter in parameters:
            rows += self._rows(Line(survey.parameters[parameter]), parameter)
        if more := len(self.parameters[node]) - len(parameters):
            rows.append([style.detail(f"and {text.counted(more, 'more parameter')}")])
        for output in self._listed_outputs(node):
            named = output.name or output in survey.labels
            named = named or (output is survey.output and self.gradients)
            rows += self._rows(Line(survey.names[output] if named else "output"), output)
        fill = style.BLUE_TINT if parameters and layer is not None else style.PAPER
        return Card(rows, fill, self._frame(node))

    def _operations(self, head: Tensor) -> list[list[Block]]:
        """The heading of a run of operations that belongs to no layer."""
        kinds = [node.primitive.name for node in self.members[head] if node.primitive]
        if len(kinds) == 1:
            return [[style.title(self.survey.definition(head).description())]]
        distinct = list(dict.fromkeys(kinds))
        listed = ", ".join(distinct[:4]) + ", …" * (len(distinct) > 4)
        return [[style.title(text.counted(len(kinds), "operation"))], [style.detail(listed)]]

    @cached_property
    def has_spine(self) -> bool:
        return True

    @cached_property
    def _framed(self) -> set[Scope | None]:
        """Inner modules that do more than call their layers, as a residual block does."""
        return {s for s, layer in self.layers.items() if s and s.parent and layer is None}

    def _frame(self, node: Tensor) -> str | None:
        around = [scope for scope in nesting(node.scope) if scope in self._framed]
        return self._title(around[-1]) if around else None

    def key(self, shown: Any) -> list[list[Line]]:
        return [] if self.shapes_only else super().key(shown)


def _is_container(owner: Any, is_outermost: bool) -> bool:
    """Whether a module is worth opening.

    A neuron is not: its only child is its activation. Nor is an inner module that holds most of
    its weights itself, as attention does.
    """
    if not is_module(owner):
        return False
    children = [child for _, child in owner.named_children()]
    every = {x for _, x in owner.named_parameters()}
    inner = {x for child in children for _, x in child.named_parameters()}
    if not inner:
        return bool(children) and not every
    return is_outermost or sum(x.size for x in inner) >= sum(x.size for x in every - inner)
