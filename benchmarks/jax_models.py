"""A task's layers and loss as JAX functions."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax

from benchmarks.tasks import Task
from benchmarks.with_glassgrad import first_weights

Weights = dict[str, Any]

_ACTIVATIONS: dict[str, Callable[..., Any]] = {
    "ReLU": jax.nn.relu,
    "LeakyReLU": jax.nn.leaky_relu,
    "Sigmoid": jax.nn.sigmoid,
    "Tanh": jnp.tanh,
    "Softmax": jax.nn.softmax,
}
LOSSES: dict[str, Callable[[Any, Any], Any]] = {
    "cross_entropy": lambda z, y: -(jax.nn.log_softmax(z) * jax.nn.one_hot(y, z.shape[-1])).sum(-1),
    "mse_loss": lambda z, y: (z - y) ** 2,
    "mae_loss": lambda z, y: jnp.abs(z - y),
    "binary_cross_entropy": lambda p, y: -(y * jnp.log(p) + (1 - y) * jnp.log1p(-p)),
    "binary_cross_entropy_with_logits": optax.sigmoid_binary_cross_entropy,
    "logistic_loss": lambda z, y: jax.nn.softplus(-y * z),
}


def initial(task: Task) -> tuple[Weights, Weights]:
    """The parameters, in the layouts that XLA is quickest with, and the running statistics."""
    parameters: Weights = {}
    statistics: Weights = {}
    for key, value in first_weights(task).items():
        if task.layers[int(key.split(".")[0])][0] != "Embedding":
            value = value.transpose(2, 3, 1, 0) if value.ndim == 4 else value
            value = value.T if value.ndim == 2 else value
        if value.dtype.kind == "f":
            (statistics if "running" in key else parameters)[key] = jnp.array(value)
    return parameters, statistics


def forward(task: Task, w: Weights, statistics: Weights, key: Any, x: Any) -> tuple[Any, Weights]:
    """The outputs in training mode, and the new running statistics."""
    statistics = dict(statistics)
    if x.ndim == 4:
        x = x.transpose(0, 2, 3, 1)  # XLA convolves fastest with channels last
    for at, (kind, *settings) in enumerate(task.layers):
        weight: Any = w.get(f"{at}.weight")
        bias: Any = w.get(f"{at}.bias")
        match kind:
            case "Linear":
                x = x @ weight + bias
            case "Bias":
                x = x + bias.ravel()
            case "Embedding":
                x = weight[x]
            case "Dropout":
                keep = 1 - settings[0]
                kept = jax.random.bernoulli(jax.random.fold_in(key, at), keep, x.shape)
                x = jnp.where(kept, x / keep, 0)
            case "BatchNorm1d":
                mean, variance = x.mean(0), x.var(0)
                for name, seen in ("mean", mean), ("var", variance * len(x) / (len(x) - 1)):
                    running = f"{at}.running_{name}"
                    statistics[running] = 0.9 * statistics[running] + 0.1 * seen
                x = (x - mean) * jax.lax.rsqrt(variance + 1e-5) * weight + bias
            case "LayerNorm":
                x = jax.nn.standardize(x, epsilon=1e-5) * weight + bias
            case "Conv2d":
                layout = "NHWC", "HWIO", "NHWC"
                x = jax.lax.conv_general_dilated(x, weight, (1, 1), "VALID", None, None, layout)
                x = x + bias
            case "MaxPool2d":
                window = 1, settings[0], settings[0], 1
                x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, window, window, "VALID")
            case _:
                x = _ACTIVATIONS[kind](x)
    return _channels_first(x), statistics


def _channels_first(x: Any) -> Any:
    return x.transpose(0, 3, 1, 2) if x.ndim == 4 else x
