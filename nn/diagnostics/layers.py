"""Cutting a pass into layers.

`nn.record` gives each module's output. The graph adds the activations that a `forward` applies
itself, so `x.relu()` shows just as a `ReLU` layer does.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from autograd import Tensor
from nn.data import Array
from nn.diagnostics import graphs
from nn.diagnostics.graphs import operation, owner, wide
from nn.diagnostics.report import LayerStats
from nn.layers.activations import ACTIVATIONS
from nn.layers.cells import Recurrence
from nn.module import Module
from nn.penalties import is_bias
from nn.recording import Recording

Gradients = Mapping[Tensor, Tensor]

_FLAT = 0.98  # beyond this, tanh has under 4% of its steepest slope


@dataclass
class Layer:
    """A module, or an activation function. In a loop, it has an output for each time round."""

    name: str
    kind: str
    module: Module | None
    weights: list[Tensor]
    unit_axis: int
    gradients: Gradients
    outputs: list[Tensor] = field(default_factory=list)

    @property
    def output(self) -> Tensor:
        return self.outputs[-1]

    @property
    def is_activation(self) -> bool:
        return self.module is None or isinstance(self.module, tuple(ACTIVATIONS.values()))

    def __str__(self) -> str:
        return f"layer {self.name} ({self.kind})" if self.name else self.kind

    @cached_property
    def values(self) -> Array:
        return _pooled(self.outputs)

    @cached_property
    def gradient_values(self) -> Array:
        return _pooled([self.gradients[x] for x in self.outputs if x in self.gradients])

    @cached_property
    def gradient(self) -> float | None:
        return _length(self.gradient_values)

    @cached_property
    def weight_gradient(self) -> float | None:
        return _length(_pooled([self.gradients[w] for w in self.weights if w in self.gradients]))

    def silent_units(self) -> Array:
        """For each unit, or each channel of an image, whether it is zero on every row."""
        by_unit = [
            np.moveaxis(x.data, self.unit_axis, 0) if x.ndim > 1 else np.reshape(x.data, (1, -1))
            for x in self.outputs
        ]
        active = [x.any(axis=tuple(range(1, x.ndim))) for x in by_unit]
        return np.asarray(~np.any([x for x in active if x.shape == active[-1].shape], axis=0))

    def stats(self) -> LayerStats:
        made_by = operation(self.output) if self.is_activation else None
        as_tanh = 2 * self.values - 1 if made_by == "sigmoid" else self.values
        return LayerStats(
            self.name,
            self.kind,
            self.output.shape,
            float(self.values.mean()),
            float(self.values.std()),
            self.gradient,
            self.weight_gradient,
            float(self.silent_units().mean()) if made_by == "relu" else None,
            float((abs(as_tanh) > _FLAT).mean()) if made_by in ("sigmoid", "tanh") else None,
        )


def _pooled(tensors: list[Tensor]) -> Array:
    return np.concatenate([[], *(wide(x).ravel() for x in tensors)])


def _length(values: Array) -> float | None:
    return float(np.linalg.norm(values)) if values.size else None


def layers_of(
    model: Module, output: object, recording: Recording, gradients: Gradients
) -> list[Layer]:
    """The layers that lead to the model's output, in the order that they first ran."""
    nodes = graphs.graph(*graphs.tensors_in(output))
    modules = dict(model.named_modules())
    paths = {id(module): path for path, module in modules.items()}
    weights = {path: _own_weights(module) for path, module in modules.items()}
    given_by = _outputs(modules, weights, recording.calls | {"": [output]}, set(nodes))
    activations = graphs.activations(nodes)
    layers: dict[Hashable, Layer] = {}
    for node, place, unit_axis in _places(nodes):
        found: list[tuple[str, str, Module | None]] = [
            (path, type(modules[path]).__name__, modules[path]) for path in given_by.get(node, ())
        ]
        is_covered = any(isinstance(x, tuple(ACTIVATIONS.values())) for *_, x in found)
        if node in activations and not is_covered and not isinstance(owner(node), Recurrence):
            found.append((paths.get(id(owner(node)), ""), activations[node], None))
        for path, kind, module in found:
            own = [] if module is None else weights[path]
            # One ReLU can serve at several depths, so a layer with no weights goes by its place.
            key = (path, kind, None if own else place)
            new = Layer(path, kind, module, own, unit_axis, gradients)
            layers.setdefault(key, new).outputs.append(node)
    return list(layers.values())


def _own_weights(module: Module) -> list[Tensor]:
    """Without its layers' parameters, and without its biases unless it has nothing else."""
    inner = {w for child in module.children() for w in child.parameters()}
    own = [(name, w) for name, w in module.named_parameters() if w not in inner]
    return [w for name, w in own if not is_bias(name)] or [w for _, w in own]


def _outputs(
    modules: dict[str, Module],
    weights: dict[str, list[Tensor]],
    calls: dict[str, list[object]],
    used: set[Tensor],
) -> dict[Tensor, list[str]]:
    """The paths of the layers that gave each tensor. Of a tuple, the first that is used counts."""
    given_by: dict[Tensor, list[str]] = {}
    for path, module in reversed(modules.items()):  # a layer ends before the one around it
        if not weights[path] and module.children():
            continue  # a container's output is that of a layer inside it
        for result in calls.get(path, ()):
            node = next((x for x in graphs.tensors_in(result) if x in used), None)
            if node is not None and (weights[path] or owner(graphs.source(node)) is module):
                given_by.setdefault(node, []).append(path)
    return given_by


def _places(nodes: list[Tensor]) -> Iterator[tuple[Tensor, Hashable, int]]:
    """Each node, with a place that a loop comes back to, and the axis along which its units lie.

    The place is the parameter that was last used, and how many steps ago.
    """
    parameter, steps, unit_axis = None, 0, -1
    for node in nodes:
        steps += 1
        for x in map(graphs.source, graphs.parents(node)):
            if x.is_leaf:
                parameter, steps = id(x), 0
        if (name := operation(node)) in graphs.PRODUCTS:
            unit_axis = 1 if str(name).startswith("convolve") else -1
        yield node, (parameter, steps), unit_axis
