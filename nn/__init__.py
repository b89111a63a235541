"""Neural networks: layers, losses, training, and ways to see what a network is doing."""

import importlib
from typing import TYPE_CHECKING, Any

import autograd

if not getattr(autograd, "IS_GLASSGRAD", False):
    raise ImportError(
        "nn needs glassgrad's `autograd`, but Python found another project of that name at "
        f"{autograd.__file__}. Run `import glassgrad` first, or `pip uninstall autograd`"
    )

from nn import init
from nn.layers.activations import GELU, Identity, LeakyReLU, ReLU, Sigmoid, SiLU, Softmax, Tanh
from nn.layers.attention import MultiheadAttention, scaled_dot_product_attention
from nn.layers.cells import GRUCell, LSTMCell, RNNCell
from nn.layers.containers import Residual, Sequential
from nn.layers.convolution import Conv1d, Conv2d, ConvTranspose2d
from nn.layers.dropout import Dropout
from nn.layers.images import Flatten, Unflatten, Upsample
from nn.layers.linear import Embedding, Linear, Neuron
from nn.layers.normalization import BatchNorm1d, BatchNorm2d, LayerNorm, RMSNorm, Standardize
from nn.layers.pooling import AdaptiveAvgPool2d, AvgPool2d, MaxPool2d
from nn.layers.recurrent import GRU, LSTM, RNN
from nn.layers.transformer import TransformerEncoderLayer
from nn.layers.unstandardize import Unstandardize
from nn.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    huber_loss,
    logistic_loss,
    mae_loss,
    mse_loss,
)
from nn.mlp import MLP
from nn.module import Module, Parameter
from nn.penalties import l1_penalty, l2_penalty

if TYPE_CHECKING:
    from nn import estimators as estimators
    from nn import plot as plot
    from nn.diagnostics import diagnose
    from nn.exporting import export_onnx
    from nn.live import playground
    from nn.pruning import prune
    from nn.recording import record
    from nn.saving import load, load_model, save
    from nn.selection import SizeCurve, compare_activations, pruning_curve, size_curve
    from nn.sizing import suggest_layers
    from nn.substituting import functional_call
    from nn.training.checkpoints import load_checkpoint, save_checkpoint
    from nn.training.fitting import fit
    from nn.training.history import History
    from nn.training.loop import DivergenceError
    from nn.training.metrics import accuracy
    from nn.training.prediction import predict

# Loaded on first use, so that importing nn stays quick: each name, and the module that holds it.
_LAZY = {
    "diagnose": "diagnostics",
    "estimators": "estimators",
    "plot": "plot",
    "DivergenceError": "training.loop",
    "History": "training.history",
    "SizeCurve": "selection",
    "accuracy": "training.metrics",
    "compare_activations": "selection",
    "fit": "training.fitting",
    "load": "saving",
    "export_onnx": "exporting",
    "functional_call": "substituting",
    "load_model": "saving",
    "playground": "live",
    "record": "recording",
    "load_checkpoint": "training.checkpoints",
    "predict": "training.prediction",
    "prune": "pruning",
    "pruning_curve": "selection",
    "save": "saving",
    "save_checkpoint": "training.checkpoints",
    "size_curve": "selection",
    "suggest_layers": "sizing",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise autograd.no_such_name("nn", name)
    module = importlib.import_module(f"nn.{_LAZY[name]}")
    globals()[name] = module if _LAZY[name] == name else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *_LAZY})


__all__ = [
    "GELU",
    "GRU",
    "LSTM",
    "MLP",
    "RNN",
    "AdaptiveAvgPool2d",
    "AvgPool2d",
    "BatchNorm1d",
    "BatchNorm2d",
    "Conv1d",
    "Conv2d",
    "ConvTranspose2d",
    "DivergenceError",
    "Dropout",
    "Embedding",
    "Flatten",
    "GRUCell",
    "History",
    "Identity",
    "LSTMCell",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "MaxPool2d",
    "Module",
    "MultiheadAttention",
    "Neuron",
    "Parameter",
    "RMSNorm",
    "RNNCell",
    "ReLU",
    "Residual",
    "Sequential",
    "SiLU",
    "Sigmoid",
    "SizeCurve",
    "Softmax",
    "Standardize",
    "Tanh",
    "TransformerEncoderLayer",
    "Unflatten",
    "Unstandardize",
    "Upsample",
    "accuracy",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "compare_activations",
    "cross_entropy",
    "diagnose",
    "export_onnx",
    "fit",
    "functional_call",
    "huber_loss",
    "init",
    "l1_penalty",
    "l2_penalty",
    "load",
    "load_checkpoint",
    "load_model",
    "logistic_loss",
    "mae_loss",
    "mse_loss",
    "playground",
    "predict",
    "prune",
    "pruning_curve",
    "record",
    "save",
    "save_checkpoint",
    "scaled_dot_product_attention",
    "size_curve",
    "suggest_layers",
]
