"""The closest view: a card for every tensor, and local derivatives on the arrows."""

from autograd.tensor import Tensor
from autograd.viz import style, text
from autograd.viz.flowchart import Arrow, Card, Flowchart
from autograd.viz.survey import local_derivative, tensor_inputs


class Operations(Flowchart):
    def find_arrows(self) -> dict[Tensor, list[Arrow]]:
        return {
            node: [Arrow(parent, position) for position, parent in tensor_inputs(node)]
            for node in self.survey.order
        }

    def card(self, node: Tensor) -> Card:
        lines = [style.title(self.survey.names[node])]
        if not node.is_leaf:
            lines.append(style.detail(self.survey.formulas[node]))
        elif not node.name and not node.ndim and node in self.survey.parameters:
            path = text.printable(self.survey.parameters[node])
            lines += [style.detail(path)] if path != lines[0].text else []
        if node.ndim:
            lines.append(style.detail(text.dimensions(node.shape)))
        return Card([[line] for line in lines + self.numbers(node)], fill(node))

    def arrow_label(self, node: Tensor, arrow: Arrow) -> str:
        if not self.gradients or arrow.source not in self.survey.gradients:
            return ""
        local = local_derivative(node, arrow.position)
        return "" if local is None else text.summary(local, self.digits)


def fill(node: Tensor) -> str:
    """Leaves that learn are blue, constants grey, and results white."""
    if not node.is_leaf:
        return style.PAPER
    return style.BLUE_TINT if node.requires_grad else style.GREY_TINT
