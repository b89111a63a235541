"""Building an estimator's network, and running it on dense or sparse rows."""

import math
from typing import Any

import numpy as np
from scipy import sparse

import autograd
from autograd import Tensor
from nn import init
from nn.data import Array
from nn.estimators.settings import Settings
from nn.estimators.tables import Table
from nn.layers.common import whole_number
from nn.layers.containers import Residual, Sequential
from nn.layers.linear import Linear
from nn.mlp import MLP
from nn.module import Parameter, evaluating
from nn.training.prediction import predict

_SPARSE_ROWS_AT_ONCE = 4096


def build(settings: Settings, inputs: int, outputs: int, *, anneals: bool) -> MLP:
    given = np.ravel(settings.hidden_layer_sizes).tolist()
    widths = [whole_number("each of hidden_layer_sizes", n) for n in given]
    activation = settings.activation
    if isinstance(activation, list | tuple):
        activation = ["sigmoid" if name == "logistic" else name for name in activation]
    network = MLP(
        [inputs, *widths, outputs],
        "sigmoid" if activation == "logistic" else activation,
        dropout=settings.dropout,
        batch_norm=settings.batch_norm,
        skip=settings.skip,
    )
    if not anneals:
        # The best steady rate depends on the weights' size, so start them as scikit-learn does.
        for layer in network.modules():
            if isinstance(layer, Linear):
                init.xavier_uniform(layer.weight)
    if widths:
        # With zero biases every unit bends at the origin, which with few features is too alike.
        init.normal(main_path(network)[0].bias, 0.0, min(1.0, 2 / math.sqrt(inputs)))
    return network


def refuse_other_widths(settings: Settings, network: Sequential) -> None:
    widths = [layer.out_features for layer in main_path(network) if isinstance(layer, Linear)][:-1]
    if widths != np.ravel(settings.hidden_layer_sizes).tolist():
        raise ValueError(
            f"training cannot go on with hidden_layer_sizes={settings.hidden_layer_sizes!r}, as "
            f"the network has {tuple(widths)}; call fit with warm_start=False"
        )


def main_path(network: Sequential) -> list[Any]:
    """The layers from input to output, without the linear path that `skip` adds."""
    path: Any = network[0].block if isinstance(network[0], Residual) else network
    return list(path)


def readers(network: Sequential) -> list[Any]:
    """The linear layers that read the features: the first, and any that `skip` adds."""
    first = network[0]
    return [main_path(network)[0], first.shortcut] if isinstance(first, Residual) else [first]


def forward(network: Sequential, x: Any, columns: Tensor | None = None) -> Any:
    """The outputs for rows of features, or for `packed` rows that hold only these columns."""
    if columns is None:
        return network(x)
    # Indexed by pairs, so that the gradient is written in the weights' own order, not transposed.
    picked = [r.weight[np.arange(r.out_features)[:, None], columns] for r in readers(network)]
    return _finish(network, [x @ weight.T for weight in picked])


def outputs_for(network: Sequential, x: Table) -> Array:
    """The outputs in evaluation mode, for standardized rows."""
    if not sparse.issparse(x):
        return np.asarray(predict(network, x))
    columns = np.unique(x.indices)
    # In the order that SciPy's product reads them, and without those that no row needs.
    weights = [np.ascontiguousarray(layer.weight.data.T[columns]) for layer in readers(network)]
    x, results = x[:, columns], []
    with evaluating(network):
        for start in range(0, x.shape[0], _SPARSE_ROWS_AT_ONCE):
            rows = x[start : start + _SPARSE_ROWS_AT_ONCE]
            results.append(_finish(network, [autograd.as_tensor(rows @ w) for w in weights]).data)
    return np.concatenate(results)


def _finish(network: Sequential, products: list[Tensor]) -> Any:
    """Carry on from the features' products with the weights of each of the `readers`."""
    first, *rest = main_path(network)
    h = products[0] + first.bias
    for layer in rest:
        h = layer(h)
    return sum(products[1:], h)


def widen(network: Sequential, columns: Array, width: int) -> None:
    """Make a network that was trained on some columns take all of them, and ignore the others."""
    for layer in readers(network):
        weight = np.zeros((layer.out_features, width), layer.weight.dtype)
        weight[:, columns] = layer.weight.data
        layer.weight = Parameter(weight)
