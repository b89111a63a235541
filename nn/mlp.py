"""The multi-layer perceptron, assembled from plain layers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nn import init
from nn.layers.activations import Activation, Identity, Layer, Sigmoid, Tanh, make_activation
from nn.layers.common import whole_number
from nn.layers.containers import Residual, Sequential
from nn.layers.dropout import Dropout
from nn.layers.linear import Linear
from nn.layers.normalization import BatchNorm1d


class MLP(Sequential):
    """A network with these layer widths, from input to output. It returns raw outputs (logits).

    Each hidden layer is `Linear`, `BatchNorm1d` if asked for, the activation, and `Dropout` if its
    rate is above 0. `activation` and `dropout` are one value, or a list with one per hidden layer.
    `skip` adds a linear path from the input straight to the output: wᵀx + vᵀh(Wx).

    Weights start by Xavier's rule before tanh, sigmoid and the output, and otherwise by Kaiming's.

    >>> [type(layer).__name__ for layer in MLP([2, 16, 1], "tanh")]
    ['Linear', 'Tanh', 'Linear']
    """

    def __init__(
        self,
        sizes: Sequence[int],
        activation: Activation | Sequence[Activation] = "relu",
        *,
        dropout: float | Sequence[float] = 0.0,
        batch_norm: bool = False,
        skip: bool = False,
    ) -> None:
        if np.ndim(sizes) != 1 or len(sizes) < 2:
            raise ValueError(f"sizes lists the widths from input to output, as [2, 16, 1]: {sizes}")
        sizes = [whole_number("each of sizes", size) for size in sizes]
        hidden = len(sizes) - 2
        activations = _per_layer("activation", activation, hidden, make_activation)
        dropouts = _per_layer("dropout", dropout, hidden, Dropout)
        layers: list[Layer] = []
        for index, (function, drop) in enumerate(zip(activations, dropouts, strict=True)):
            layers.append(_linear(sizes[index], sizes[index + 1], function))
            if batch_norm:
                layers.append(BatchNorm1d(sizes[index + 1]))
            layers.append(function)
            if drop.p:
                layers.append(drop)
        layers.append(_linear(sizes[-2], sizes[-1], Identity()))
        if skip and hidden:
            shortcut = _linear(sizes[0], sizes[-1], Identity(), bias=False)
            layers = [Residual(Sequential(*layers), shortcut)]
        super().__init__(*layers)


def _per_layer(name: str, value: Any, hidden: int, make: Callable[[Any], Any]) -> list[Any]:
    if not isinstance(value, list | tuple | np.ndarray):
        return [make(value) for _ in range(hidden + 1)][:hidden]  # checked even if there is none
    if len(value) != hidden:
        raise ValueError(f"{name} needs one value per hidden layer: {hidden}, not {len(value)}")
    return [make(each) for each in value]


def _linear(inputs: int, outputs: int, activation: Layer, bias: bool = True) -> Linear:
    layer = Linear(inputs, outputs, bias)
    if isinstance(activation, Sigmoid | Tanh | Identity):
        init.xavier_normal(layer.weight)
    else:
        init.kaiming_normal(layer.weight, getattr(activation, "negative_slope", 0.0))
    if layer.bias is not None:
        init.zeros(layer.bias)
    return layer
