"""Tasks in glassgrad, written as a user would write them."""

from collections.abc import Callable
from typing import Any

import numpy as np

import autograd
import nn
import optim
from benchmarks.tasks import OPTIMIZERS, Array, Task


class Bias(nn.Module):
    """Gives the layer after it an input that needs a gradient, at the least possible cost."""

    def __init__(self, *shape: int) -> None:
        self.bias = nn.Parameter(np.zeros(shape, np.float32))

    def forward(self, x: Any) -> Any:
        return self.bias + x


def _layer(kind: str, *arguments: Any) -> Any:
    return (Bias if kind == "Bias" else getattr(nn, kind))(*arguments)


def model_for(task: Task) -> nn.Module:
    autograd.manual_seed(0)
    return nn.Sequential(*(_layer(*layer) for layer in task.layers)).astype(task.dtype)


def first_weights(task: Task) -> dict[str, Array]:
    """What every library starts from."""
    return {key: np.array(value) for key, value in model_for(task).state_dict().items()}


def in_mode(function: Callable[..., Any], mode: str) -> Callable[..., Any]:
    return function if mode == "eager" else autograd.compile(function, backend=mode)


def training_step(task: Task, mode: str) -> Callable[..., Any]:
    model, loss_of = model_for(task), getattr(nn, task.loss)
    kind, settings = OPTIMIZERS[task.optimizer]
    optimizer = getattr(optim, kind)(model.parameters(), **settings)
    return in_mode(stepping(lambda x, y: loss_of(model(x), y), optimizer), mode)


def stepping(loss_of: Callable[..., Any], optimizer: Any) -> Callable[..., Any]:
    """The usual training step, which reads the same in PyTorch."""

    def step(*batch: Any) -> Any:
        optimizer.zero_grad()
        loss = loss_of(*batch)
        loss.backward()
        optimizer.step()
        return loss

    return step
