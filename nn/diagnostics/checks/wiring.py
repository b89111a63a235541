"""Faults in how the model is put together."""

from collections import defaultdict

import numpy as np

from autograd import Tensor
from nn.diagnostics.checks.common import Findings, listed, logits, regressions, taken_for_logits
from nn.diagnostics.graphs import operation, owner, parents, source
from nn.diagnostics.probing import Probe
from nn.diagnostics.report import Finding
from nn.layers.attention import MultiheadAttention
from nn.layers.linear import Linear
from nn.layers.normalization import BatchNorm


def layer_made_in_forward(seen: Probe) -> Findings:
    if made := seen.made_afresh:
        shapes = listed([str(parameter.shape) for parameter in made])
        yield Finding(
            "layer_made_in_forward",
            f"Each call of forward makes new parameters, of shape {shapes}. They start afresh "
            "every time, and no optimizer has them.",
            "Make the layer once, in __init__, and store it on self.",
        )


def unused_parameters(seen: Probe) -> Findings:
    # Through a global, `forward` reaches the model's own parameter and not its twin's.
    used = [seen.twin.copies.get(id(node), node) for node in seen.nodes]
    excused = {*used, *seen.twin.frozen, *seen.made_afresh}
    if unused := [name for name, w in seen.twin.model.named_parameters() if w not in excused]:
        yield Finding(
            "unused_parameters",
            f"The loss does not depend on {listed(unused)}.",
            "Use them in forward, or remove them. Look for .detach(), .data or no_grad() on the "
            "way to the loss.",
        )


def double_softmax(seen: Probe) -> Findings:
    softmaxes = [node for node in seen.nodes if operation(node) in ("softmax", "log_softmax")]
    names = [_squashed_by(output, or_sigmoid=True) for output in taken_for_logits(seen)]
    names += [_squashed_by(node.inputs[0], or_sigmoid=False) for node in softmaxes]
    if name := next(filter(None, names), None):
        yield Finding(
            "double_softmax",
            f"The probabilities from a {name} are then treated as logits, and squashed again. "
            "The loss cannot come near zero, and its gradient is weak.",
            f"Remove the model's final {name}. Apply it only when you want probabilities.",
        )


def _squashed_by(node: Tensor, or_sigmoid: bool) -> str | None:
    node = source(node)
    if operation(node) == "sigmoid":
        return "sigmoid" if or_sigmoid else None
    by_hand = operation(node) == "divide" and np.allclose(np.atleast_1d(node.data).sum(-1), 1)
    from_log = operation(node) == "exp" and operation(node.inputs[0]) == "log_softmax"
    return "softmax" if operation(node) == "softmax" or by_hand or from_log else None


def relu_on_logits(seen: Probe) -> Findings:
    if any(operation(source(x)) == "relu" for x in logits(seen).values()):
        harm = "No logit can be negative, and one that is zero gets no gradient."
    elif any(operation(source(x)) == "relu" and y.data.min() < 0 for x, y in regressions(seen)):
        harm = "No output can be negative, but some targets are."
    else:
        return
    yield Finding(
        "relu_on_logits",
        f"A ReLU follows the last layer. {harm}",
        "Remove that ReLU. Activations belong between layers.",
    )


def missing_activation(seen: Probe) -> Findings:
    linears = {x: row for row in seen.layers if isinstance(row.module, Linear) for x in row.outputs}
    users = defaultdict(set)
    for node in seen.nodes:
        if source(node) is node:
            for parent in parents(node):
                users[source(parent)].add(node.scope)
    found: dict[str, None] = {}  # a set that keeps its order
    for output, second in linears.items():
        fed = _before_linear_steps(output.inputs[0]) if output.inputs else output
        if (first := linears.get(fed)) is None or first is second or len(users[fed]) > 1:
            continue
        (width, inputs), outputs = first.weights[0].shape, second.weights[0].shape[0]
        # A narrow waist is a map of low rank, and a frozen or built-in projection is a given.
        within = getattr(getattr(fed.scope, "parent", None), "owner", None)
        is_given = first.weights[0] in seen.twin.frozen or isinstance(within, MultiheadAttention)
        if width >= min(inputs, outputs) and not is_given:
            found[f"{first} and {second}"] = None
    if found:
        yield Finding(
            "missing_activation",
            f"Nothing but linear steps lie between {listed(list(found))}. Two linear layers in a "
            "row can compute no more than one.",
            "Put an activation, such as nn.ReLU(), between them.",
        )


def _before_linear_steps(node: Tensor) -> Tensor:
    while isinstance(owner(node := source(node)), BatchNorm):
        node = parents(node)[0]
    return node
