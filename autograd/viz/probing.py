"""Learn how a model is wired by running a copy of it, so that the model itself is not touched."""

import copy
from typing import Any

import numpy as np

from autograd import random
from autograd.composites.functions import stack
from autograd.mode import enable_grad
from autograd.tensor import Tensor, as_tensor
from autograd.viz.survey import Survey

_MOST_GUESSES = 4


def is_dense(module: Any) -> bool:
    """Whether a module is like `nn.Linear`."""
    weight = getattr(module, "weight", None)
    return hasattr(module, "in_features") and isinstance(weight, Tensor) and weight.ndim == 2


def is_neuron(module: Any) -> bool:
    """Whether a module is like `nn.Neuron`."""
    return hasattr(module, "n_inputs") and hasattr(module, "weights")


def run_copy(model: Any, example: Any, training: bool = False) -> tuple[Survey, Tensor]:
    """The graph of one forward pass, and its input."""
    x = as_tensor(example).detach()
    x.name = "input"
    x.requires_grad = x.dtype.kind == "f"  # so that layers before the first parameter are recorded
    with random.seeded(0), enable_grad(), np.errstate(all="ignore"):
        twin = copy.deepcopy(model)
        output = (twin.train() if training else twin)(x)  # dropout shows only in training
        if isinstance(output, list | tuple):
            output = stack(output, axis=-1)
    return Survey(output, "draw"), x


def run_on_guess(model: Any) -> tuple[Survey, Tensor] | None:
    """Run a copy on an input as wide as one of the first layers takes, if any such input fits."""
    shapes: list[tuple[int, ...]] = []
    for _, module in model.named_modules():
        if is_neuron(module):
            shapes.append((module.n_inputs,))
        elif is_dense(module):
            shapes.append((2, module.in_features))  # batch normalization needs two rows
    for shape in list(dict.fromkeys(shapes))[:_MOST_GUESSES]:
        try:
            return run_copy(model, np.random.default_rng(0).normal(size=shape), training=True)
        except Exception:  # the user's forward may refuse a wrong guess in any way
            continue
    return None
