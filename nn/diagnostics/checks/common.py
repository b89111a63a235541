"""What several checks need."""

from collections.abc import Iterator
from typing import TypeAlias

from autograd import Tensor
from nn.diagnostics.graphs import operation, parents, source
from nn.diagnostics.probing import Probe
from nn.diagnostics.report import Finding

Findings: TypeAlias = Iterator[Finding]

SQUASHES = ("softmax", "log_softmax", "sigmoid")


def listed(items: list[str], most: int = 4) -> str:
    return "; ".join(items[:most]) + (f"; and {len(items) - most} more" if items[most:] else "")


def taken_for_logits(seen: Probe) -> list[Tensor]:
    """The model's outputs that the loss turns into probabilities."""
    in_loss, found = set(seen.loss_nodes), set()
    for node in seen.loss_nodes:
        if operation(node) in ("softmax", "log_softmax", "logsumexp", "softplus"):
            while node in in_loss and parents(node):
                node = parents(node)[0]
            found.add(node)
    return [output for output in seen.outputs if output in found]


def logits(seen: Probe) -> dict[Tensor, Tensor]:
    """The logits behind each output that has any, whether the loss or the model squashes them."""
    found = {output: output for output in taken_for_logits(seen)}
    for output in seen.outputs:
        if operation(source(output)) in SQUASHES:
            found[output] = source(output).inputs[0]
    return found


def regressions(seen: Probe) -> Iterator[tuple[Tensor, Tensor]]:
    """Each output from which the loss subtracts targets, with those targets."""
    outputs = set() if logits(seen) else {source(output) for output in seen.outputs}
    for node in seen.loss_nodes:
        if operation(node) == "subtract" and all(isinstance(x, Tensor) for x in node.inputs):
            for output, targets in (node.inputs, node.inputs[::-1]):
                is_target = not targets.requires_grad and targets.size > 1
                if source(output) in outputs and is_target and output.shape == targets.shape:
                    yield output, targets
