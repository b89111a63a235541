"""`coefs_` and `intercepts_`: a model's weights as scikit-learn lays them out.

Scaling and batch normalization are folded into the linear layers beside them, so that
`activation(x @ coefs_[0] + intercepts_[0])`, and so on, gives the predictions for raw features.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nn.data import Array
from nn.estimators.networks import main_path
from nn.layers.containers import Sequential
from nn.layers.linear import Linear
from nn.layers.normalization import BatchNorm1d


class Coefficients:
    """The lists that an estimator has handed out. Users edit them, so `write_back` looks again."""

    def __init__(self, model: Sequential) -> None:
        layers = [layer.read() for layer in _folded(model)]
        self.coefs: Any = [weight for weight, _ in layers]
        self.intercepts: Any = [bias for _, bias in layers]
        self._model, self._remembered = model, self._copies()

    def _copies(self) -> list[Array]:
        return [np.array(x, np.float64) for x in (*self.coefs, *self.intercepts)]

    def agrees_with(self, arrays: list[Array]) -> bool:
        ours = [*self.coefs, *self.intercepts]
        return len(ours) == len(arrays) and all(map(np.array_equal, ours, arrays))

    def write_back(self) -> None:
        """If the lists or their arrays have changed, give the model those weights."""
        if self.agrees_with(self._remembered):
            return
        arrays = self._copies()
        found, needed = ([x.shape for x in each] for each in (arrays, self._remembered))
        if found != needed or not all(np.isfinite(x).all() for x in arrays):
            raise ValueError(
                f"coefs_ and then intercepts_ must be finite arrays of shapes {needed}, and they "
                f"have shapes {found}; for other sizes, fit a new estimator"
            )
        layers = _folded(self._model)
        for layer, weight, bias in zip(layers, arrays, arrays[len(layers) :], strict=False):
            layer.write(weight, bias)
        self._remembered = arrays


@dataclass
class _Folded:
    """gain · linear((x − mean)/std) + shift, seen as one linear layer."""

    linear: Any
    mean: Any = 0.0
    std: Any = 1.0
    gain: Any = 1.0
    shift: Any = 0.0

    def read(self) -> tuple[Array, Array]:
        weight = (self.linear.weight.data.astype(np.float64) / self.std).T * self.gain
        return weight, self.gain * self.linear.bias.data + self.shift - self._offset(weight)

    def write(self, weight: Array, bias: Array) -> None:
        self.linear.weight.assign((weight / self.gain).T * self.std)
        self.linear.bias.assign((bias + self._offset(weight) - self.shift) / self.gain)

    def _offset(self, weight: Array) -> Any:
        return np.broadcast_to(self.mean, len(weight)) @ weight


def _folded(model: Sequential) -> list[_Folded]:
    scaler, network, *unscalers = model
    layers: list[_Folded] = []
    for layer in main_path(network):
        if isinstance(layer, Linear):
            layers.append(_Folded(layer))
        elif isinstance(layer, BatchNorm1d):
            state = {key: x.astype(np.float64) for key, x in layer.state_dict().items()}
            layers[-1].gain = gain = state["weight"] / np.sqrt(state["running_var"] + layer.eps)
            layers[-1].shift = state["bias"] - gain * state["running_mean"]
    layers[0].mean, layers[0].std = scaler.mean.data, scaler.std.data
    for unscaler in unscalers:
        layers[-1].gain, layers[-1].shift = unscaler.std.data, unscaler.mean.data
    return layers
