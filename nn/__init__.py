"""Neural networks: layers, losses, training, and ways to see what a network is doing."""

import importlib
from typing import TYPE_CHECKING, Any

import autograd

if not getattr(autograd, "IS_GLASSGRAD", False):
    raise ImportError(
        "nn needs glassgrad's `autograd`, but Python found another project of that name at "
        f"{autograd.__file__}. Run `pip uninstall autograd`, or give glassgrad a virtual "
        "environment of its own"
    )

from nn import init
from nn.layers.activations import Identity, LeakyReLU, ReLU, Sigmoid, Softmax, Tanh
from nn.layers.containers import Residual, Sequential
from nn.layers.dropout import Dropout
from nn.layers.images import Conv2d, Flatten, MaxPool2d
from nn.layers.linear import Embedding, Linear, Neuron
from nn.layers.normalization import BatchNorm1d, LayerNorm, Standardize
from nn.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    logistic_loss,
    mae_loss,
    mse_loss,
)
from nn.mlp import MLP
from nn.module import Module, Parameter
from nn.penalties import l1_penalty, l2_penalty

if TYPE_CHECKING:
    from nn import plot as plot
    from nn.diagnostics import diagnose

# Loaded on first use, so that importing nn stays quick: each name, and the module that holds it.
_LAZY = {
    "diagnose": "diagnostics",
    "estimators": "estimators",
    "plot": "plot",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'nn' has no attribute {name!r}")
    module = importlib.import_module(f"nn.{_LAZY[name]}")
    globals()[name] = module if _LAZY[name] == name else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *_LAZY})


__all__ = [
    "MLP",
    "BatchNorm1d",
    "Conv2d",
    "Dropout",
    "Embedding",
    "Flatten",
    "Identity",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "MaxPool2d",
    "Module",
    "Neuron",
    "Parameter",
    "ReLU",
    "Residual",
    "Sequential",
    "Sigmoid",
    "Softmax",
    "Standardize",
    "Tanh",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "diagnose",
    "init",
    "l1_penalty",
    "l2_penalty",
    "logistic_loss",
    "mae_loss",
    "mse_loss",
]
