"""Tasks and models in PyTorch, with its fused optimizer wherever it has one."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from benchmarks.models import Model
from benchmarks.rows import Timer
from benchmarks.tasks import OPTIMIZERS, Array, Task
from benchmarks.timing import calling
from benchmarks.with_glassgrad import first_weights, stepping

_RENAMED = {"mae_loss": "l1_loss", "logistic_loss": "soft_margin_loss"}
_FUSED = {"SGD", "Adagrad", "Adam", "AdamW"}
_ALL_THREADS = torch.get_num_threads()


def on_threads(build: Callable[[], Timer], threads: int | None) -> Timer:
    torch.set_num_threads(threads or _ALL_THREADS)
    timer = build()

    def timer_on_threads(count: int) -> float:
        torch.set_num_threads(threads or _ALL_THREADS)
        return timer(count)

    return timer_on_threads


class Bias(torch.nn.Module):
    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.bias = torch.nn.Parameter(torch.zeros(shape))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.bias + x


def _layer(kind: str, *arguments: Any) -> Any:
    return (Bias if kind == "Bias" else getattr(torch.nn, kind))(*arguments)


def model_for(task: Task) -> torch.nn.Module:
    model = torch.nn.Sequential(*(_layer(*layer) for layer in task.layers))
    model.to(getattr(torch, task.dtype))
    model.load_state_dict({key: torch.tensor(w) for key, w in first_weights(task).items()})
    return model


def training_step(task: Task) -> Callable[..., Any]:
    model, loss_of = model_for(task), getattr(functional, _RENAMED.get(task.loss, task.loss))
    kind, settings = OPTIMIZERS[task.optimizer]
    quickest = {"fused" if kind in _FUSED else "foreach": True}
    optimizer = getattr(torch.optim, kind)(model.parameters(), **settings, **quickest)
    return _from_arrays(lambda x, y: loss_of(model(x), y), optimizer)


def model_step(model: Model, compiled: bool) -> Callable[..., Any]:
    """`torch.compile` keeps its kernels on disk, so only a machine's first run waits for them."""
    if compiled:
        torch.compiler.reset()  # it would stop compiling a function after a few shapes
    module = model.layers(torch.nn)
    module.load_state_dict({key: torch.tensor(w) for key, w in model.weights().items()})
    loss_of = model.in_torch(module, compiled)
    return _from_arrays(loss_of, torch.optim.Adam(module.parameters(), lr=0.001, fused=True))


def _from_arrays(loss_of: Callable[..., Any], optimizer: Any) -> Callable[..., Any]:
    return stepping(lambda x, y: loss_of(torch.from_numpy(x), torch.from_numpy(y)), optimizer)


def predict_timer(task: Task) -> Timer:
    model = model_for(task).eval()

    def predict(x: Array) -> Any:
        with torch.inference_mode():
            return model(torch.from_numpy(x)).numpy()

    return calling(predict, task.input_batches())
