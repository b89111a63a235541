"""Measuring a model without changing it, by reading the graph that one pass leaves behind.

The graph shows an activation written as `x.relu()` just as it shows a `ReLU` layer.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

import autograd
from autograd import Tensor
from nn.data import Array, checked_array, checked_pair, shaped_like, take_rows
from nn.diagnostics.report import LayerStats
from nn.layers.activations import ACTIVATIONS
from nn.layers.dropout import Dropout
from nn.layers.images import Flatten
from nn.module import Module
from nn.penalties import is_bias

_ACTIVATION_OPERATIONS = ("relu", "sigmoid", "tanh", "softplus")
_FLAT = 0.98  # beyond this, tanh has under 4% of its steepest slope


def operation(node: Tensor) -> str | None:
    return None if node.primitive is None else node.primitive.name


def wide(tensor: Tensor) -> Array:
    """The value in float64, where squaring a large float32 does not overflow."""
    return np.asarray(tensor.data, np.float64)


def length(gradients: list[Tensor | None]) -> float | None:
    norms = [np.linalg.norm(wide(g)) for g in gradients if g is not None]
    return float(np.linalg.norm(norms)) if norms else None


@dataclass
class Layer:
    """One call of a layer, or one activation function that a `forward` applied itself."""

    name: str
    module: Module | None
    output: Tensor
    gradient: float | None
    weight_gradient: float | None

    @property
    def kind(self) -> str:
        return str(operation(self.output)) if self.module is None else type(self.module).__name__

    @property
    def is_activation(self) -> bool:
        return self.module is None or isinstance(self.module, tuple(ACTIVATIONS.values()))

    def __str__(self) -> str:
        return f"layer {self.name} ({self.kind})" if self.name else self.kind

    def silent_units(self) -> Array:
        """For each unit, or each channel of an image, whether it is zero on every row."""
        values = np.atleast_2d(self.output.data)
        values = values.T if self.output.ndim == 1 else values
        by_unit = np.moveaxis(values, 1 if values.ndim == 4 else -1, 0)
        return np.asarray(~by_unit.any(axis=tuple(range(1, by_unit.ndim))))

    def stats(self) -> LayerStats:
        values, made_by = wide(self.output), operation(self.output)
        as_tanh = 2 * values - 1 if made_by == "sigmoid" else values
        return LayerStats(
            self.name,
            self.kind,
            values.shape,
            float(values.mean()),
            float(values.std()),
            self.gradient,
            self.weight_gradient,
            float(self.silent_units().mean()) if made_by == "relu" else None,
            float((abs(as_tanh) > _FLAT).mean()) if made_by in ("sigmoid", "tanh") else None,
        )


@dataclass
class Probe:
    """All that one pass showed."""

    model: Module
    x: Array
    y: Array
    output: Tensor
    loss: float
    shuffled_loss: float  # with the targets dealt to the wrong rows: what guessing costs
    nodes: list[Tensor]  # the graph of the loss, in the order it was made
    layers: list[Layer]


@contextmanager
def borrowed(model: Module) -> Iterator[None]:
    """Lend the model out with dropout off and no gradients, then put everything back."""
    if not isinstance(model, Module):
        raise TypeError(f"this needs an nn.Module, not {type(model).__name__}")
    attributes = [(module, dict(vars(module))) for module in model.modules()]
    tensors = [*model.parameters(), *model.buffers()]
    saved = [(tensor.detach(), tensor.grad, tensor.requires_grad) for tensor in tensors]
    try:
        for module in model.modules():
            module.training = not isinstance(module, Dropout)
        for parameter in model.parameters():
            parameter.grad = None
            parameter.requires_grad = True  # so that frozen layers show in the graph too
        with autograd.random.seeded(0), autograd.enable_grad():
            yield
    finally:
        for module, before in attributes:
            vars(module).clear()
            vars(module).update(before)
        for tensor, (value, grad, requires_grad) in zip(tensors, saved, strict=True):
            tensor.assign(value)
            tensor.grad, tensor.requires_grad = grad, requires_grad


def probe(model: Module, x: Any, y: Any, loss: Callable[..., Tensor], max_rows: int) -> Probe:
    """Run forward and backward on a sample of the rows."""
    x, y = (_sample(array, max_rows) for array in checked_pair(x, y))
    with borrowed(model):
        output = _output(model, x)
        y = shaped_like(y, output)
        total = loss(output, Tensor(y))
        if not isinstance(total, Tensor) or total.size != 1:
            raise TypeError("loss(prediction, target) must return a tensor of one number")
        nodes = graph(total)
        leaves = {node: node.grad for node in nodes if node.is_leaf}  # the loss may have its own
        if total.requires_grad:
            total.backward()
        layers = layers_behind(model, output)
        for leaf, grad in leaves.items():
            leaf.grad = grad
        shuffled = loss(output, Tensor(y[autograd.random.permutation(len(y))]))
        return Probe(model, x, y, output, total.item(), shuffled.item(), nodes, layers)


def forward_layers(model: Module, x: Any, max_rows: int) -> list[Layer]:
    """The layers' outputs alone, which need no targets."""
    with borrowed(model):
        return layers_behind(model, _output(model, _sample(checked_array(x), max_rows)))


def _sample(array: Array, max_rows: int) -> Array:
    if max_rows < 2:
        raise ValueError(f"max_rows must be at least 2, not {max_rows}")
    return take_rows(array, np.linspace(0, len(array) - 1, min(len(array), max_rows)).astype(int))


def _output(model: Module, x: Array) -> Tensor:
    output = model(Tensor(x))
    if not isinstance(output, Tensor):
        raise TypeError(f"the model must return one tensor, not {type(output).__name__}")
    return output


def graph(output: Tensor) -> list[Tensor]:
    found, waiting = {output}, [output]
    while waiting:
        new = {x for x in waiting.pop().inputs if isinstance(x, Tensor) and x.requires_grad} - found
        found |= new
        waiting += new
    return sorted(found, key=lambda node: node.serial)


def _own_parameters(module: Module) -> list[tuple[str, Tensor]]:
    inner = {w for child in module.children() for w in child.parameters()}
    return [(name, w) for name, w in module.named_parameters() if w not in inner]


def layers_behind(model: Module, output: Tensor) -> list[Layer]:
    names = {id(module): name for name, module in model.named_modules()}
    # Containers have no row: their outputs are those of the layers inside.
    weights = {
        id(module): [w for name, w in own if not is_bias(name)] or [w for _, w in own]
        for module in model.modules()
        if not isinstance(module, Dropout | Flatten)
        and ((own := _own_parameters(module)) or not module.children())
    }
    nodes = graph(output)
    last_in_scope = {node.scope: node for node in nodes}
    layers = []
    for node in nodes:
        owner: Any = None if node.scope is None else node.scope.owner
        if id(owner) in weights and last_in_scope[node.scope] is node:
            weight_gradient = length([w.grad for w in weights[id(owner)]])
        elif operation(node) in _ACTIVATION_OPERATIONS:
            weight_gradient, owner = None, None
        else:
            continue
        name = names.get(id(getattr(node.scope, "owner", None)), "")
        layers.append(Layer(name, owner, node, length([node.grad]), weight_gradient))
    return layers
