"""The closest view: a card for every tensor, and local derivatives or rules on the arrows."""

from collections.abc import Collection
from functools import cached_property

from autograd.tensor import Tensor
from autograd.viz import style, text
from autograd.viz.cards import Card
from autograd.viz.cutting import Arrow
from autograd.viz.flowchart import Flowchart
from autograd.viz.rules import Rules
from autograd.viz.style import Beside, Block, Line, Phrase
from autograd.viz.survey import local_derivative, tensor_inputs

_RULE_WIDTH = {"right": 22, "down": 34}  # characters to a line
_WIDEST_PAIR = 300  # points, of a value and a gradient side by side


class Operations(Flowchart):
    @cached_property
    def rules(self) -> Rules:
        return Rules(self.survey)

    def find_arrows(self) -> dict[Tensor, list[Arrow]]:
        return {
            node: [Arrow(parent, position) for position, parent in tensor_inputs(node)]
            for node in self.survey.order
        }

    def card(self, node: Tensor, direction: str) -> Card:
        survey = self.survey
        title = style.title(survey.names[node])
        shape = style.detail(text.dimensions(node.shape))
        blocks: list[Block] = [Phrase([title, shape]) if node.ndim else title]
        if node.primitive is survey.BUNDLE:
            return Card([blocks])
        if not node.is_leaf:
            width = 44 if node.size > 1 and direction == "down" else 26
            blocks += map(style.detail, text.wrapped(survey.formula(node), width))
        elif not node.name and (path := survey.parameters.get(node, title.text)) != title.text:
            blocks.append(style.detail(path))
        numbers = self.numbers(node)
        # A picture that runs down has room across, and the other way round.
        is_paired = node.size > 1 and direction == "down" and Beside(numbers).width <= _WIDEST_PAIR
        blocks += [Beside(numbers)] if is_paired else numbers
        if part := self.part_shown(node):
            blocks.append(style.detail(part))
        blocks += self.highlighted_numbers(node)
        return Card([[block] for block in blocks], fill(node))

    def _carries_gradient(self, arrow: Arrow) -> bool:
        return self.gradients and arrow.source in self.survey.gradients

    def arrow_label(self, node: Tensor, arrow: Arrow, direction: str) -> list[Line]:
        if not self._carries_gradient(arrow):
            return []
        if node.size == arrow.source.size == 1:
            local = local_derivative(node, arrow.position)
            return [Line(text.summary(local, self.digits), style.SLATE, size=12)]
        rule, width = self.rules.on_arrow(node, arrow.position), _RULE_WIDTH[direction]
        lines = [str(rule)]
        if len(lines[0]) > width:
            lines = [rule.left, *text.wrapped(rule.term.written(), width)]
        shapes = text.wrapped(rule.shapes, width + 4)
        return [*(Line(line, style.SLATE, size=12) for line in lines), *map(style.faint, shapes)]

    def arrow_key(self, shown: Collection[Tensor]) -> list[Line]:
        kinds = {
            "local derivative" if node.size == arrow.source.size == 1 else "backward rule"
            for node in shown
            for arrow in self.arrows[node]
            if self._carries_gradient(arrow)
        }
        return [Line(f"→ {' or '.join(sorted(kinds))}", style.SLATE)] * bool(kinds)


def fill(node: Tensor) -> str:
    """Leaves that learn are blue, constants grey, and results white."""
    if not node.is_leaf:
        return style.PAPER
    return style.BLUE_TINT if node.requires_grad else style.GREY_TINT
