"""What happens from layer to layer, and the activation functions that cause it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import autograd
from autograd import Tensor
from nn.diagnostics.layers import Layer
from nn.diagnostics.probing import forward_pass, probe, sample_of, twin
from nn.layers.activations import make_activation
from nn.layers.normalization import Normalization
from nn.plot.style import Axes, axes, colour, finish, labelled, marker


def gradient_sizes(
    model: Any, x: Any, y: Any, *, loss: Callable[..., Tensor], ax: Axes = None
) -> Axes:
    """The length of the gradient at each layer's weights. `model` may be a dict of several."""
    series = []
    for label, each in labelled(model):
        with np.errstate(all="ignore"):
            layers = _weighted(probe(each, x, y, loss).layers)
        series.append((label, [layer.weight_gradient for layer in layers]))
    return _by_layer(series, ax, "layer, from the input", "length of the weights' gradient")


def activation_spread(model: Any, x: Any, *, ax: Axes = None) -> Axes:
    """The standard deviation of each activation's output. `model` may be a dict of several."""
    series = []
    for label, each in labelled(model):
        with twin(each) as copy:
            _, layers = forward_pass(copy.model, sample_of(x))
            shown = [layer for layer in layers if layer.is_activation] or layers
            series.append((label, [layer.stats().std for layer in shown]))
    return _by_layer(series, ax, "hidden layer, from the input", "spread of the activations")


def _weighted(layers: list[Layer]) -> list[Layer]:
    """Normalization is left out, so that a network lines up with its twin that has none."""
    return [
        layer
        for layer in layers
        if layer.weight_gradient is not None and not isinstance(layer.module, Normalization)
    ]


def _by_layer(series: list[tuple[str, list[Any]]], ax: Axes, xlabel: str, ylabel: str) -> Axes:
    ax = axes(ax)
    for index, (label, values) in enumerate(series):
        layers, sizes = np.arange(1, len(values) + 1), np.array(values, float)
        style = {"color": colour(index), "marker": marker(index), "markersize": 5}
        ax.plot(layers, np.where(sizes > 0, sizes, np.nan), label=label, **style)
        # A logarithmic scale has no place for 0 or overflow, so they are marked on its edges.
        for lost, edge, name in ((sizes == 0, 0, "zero"), (~np.isfinite(sizes), 1, "overflow")):
            if lost.any():
                ax.plot(
                    layers[lost],
                    np.full(lost.sum(), edge),
                    "x",
                    color=colour(index),
                    label=f"{label}: {name}" if label else name,
                    transform=ax.get_xaxis_transform(),
                    clip_on=False,
                )
    if any(0 < value < np.inf for _, values in series for value in values):
        ax.set_yscale("log")
    ax.grid(axis="y", alpha=0.3)
    return finish(ax, xlabel, ylabel, whole_x=True)


def activations(
    functions: Any = ("sigmoid", "tanh", "relu"),
    ax: Axes = None,
    *,
    span: tuple[float, float] = (-4, 4),
) -> Axes:
    """Activation functions, with their derivatives dashed.

    Each is a name, a module or a function of a tensor. Give one, a list, or a dict of them.
    """
    if not isinstance(functions, Mapping):
        listed = functions if isinstance(functions, list | tuple) else [functions]
        functions = {getattr(f, "__name__", str(f)): f for f in listed}
    chosen = [(label, make_activation(function)) for label, function in labelled(functions)]
    ax = axes(ax)
    for index, (label, function) in enumerate(chosen):
        z = Tensor(np.linspace(*span, 801), requires_grad=True)
        with autograd.enable_grad():
            value = function(z)
            if value.requires_grad:  # a step function has no graph, and no slope
                value.sum().backward()
        slope = np.zeros(z.shape) if z.grad is None else z.grad.data
        ax.plot(z.data, value.data, color=colour(index), label=label)
        ax.plot(z.data, slope, "--", color=colour(index), label=f"{label}, derivative")
    ax.grid(alpha=0.3)
    return finish(ax, "z", "value")
