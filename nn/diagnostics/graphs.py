"""Reading the graph that a pass leaves behind."""

from typing import Any

import numpy as np

from autograd import Tensor, trees
from nn.data import Array

PRODUCTS = ("matmul", "affine", "convolve", "convolve_transposed")
_REARRANGEMENTS = ("reshape", "transpose", "select", "astype", "identity")
_ACTIVATIONS = ("relu", "sigmoid", "tanh", "softplus")
# These are x times a gate. Each gate is given by its operations, from the last back to x.
_GATED = {"silu": ("sigmoid",), "gelu": ("multiply", "erfc", "multiply")}


def operation(node: Any) -> str | None:
    primitive = getattr(node, "primitive", None)
    return None if primitive is None else str(primitive.name)


def owner(node: Tensor) -> Any:
    """The module that made a node."""
    return None if node.scope is None else node.scope.owner


def parents(node: Tensor) -> list[Tensor]:
    """The inputs that a gradient flows to."""
    return [x for x in node.inputs if isinstance(x, Tensor) and x.requires_grad]


def tensors_in(output: Any) -> list[Tensor]:
    return [leaf for leaf in trees.leaves(output) if isinstance(leaf, Tensor)]


def graph(*outputs: Tensor) -> list[Tensor]:
    """The outputs and all that they have a gradient by, in the order of making."""
    found, waiting = set(outputs), list(outputs)
    while waiting:
        new = set(parents(waiting.pop())) - found
        found |= new
        waiting += new
    return sorted(found, key=lambda node: node.serial)


def source(node: Tensor) -> Tensor:
    """The tensor whose numbers this one only rearranges."""
    while operation(node) in _REARRANGEMENTS:
        node = node.inputs[0]
    return node


def activations(nodes: list[Tensor]) -> dict[Tensor, str]:
    """The nodes that are an activation function's output, with its name."""
    found = {node: str(name) for node in nodes if (name := operation(node)) in _ACTIVATIONS}
    for node in nodes:
        for gated, steps in _GATED.items():
            if operation(node) == "multiply" and _undone(node.inputs[1], steps) is node.inputs[0]:
                found.pop(node.inputs[1], None)
                found[node] = gated
    return found


def _undone(node: Tensor, steps: tuple[str, ...]) -> Tensor | None:
    """What the node was made from, if it was made by these operations."""
    for step in steps:
        if operation(node) != step:
            return None
        node = parents(node)[0]
    return node


def wide(tensor: Tensor) -> Array:
    """The value in float64, where squaring a large float32 does not overflow."""
    return np.asarray(tensor.data, np.float64)


def typical(values: Array, axis: int | None = None) -> Any:
    """The root mean square."""
    return np.sqrt(np.mean(np.square(values, dtype=np.float64), axis))
