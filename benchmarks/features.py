"""Each layer and loss, float64, and a range of batch sizes, all as training steps.

A layer or loss alone has nothing to train, so it follows a learned bias, updated by plain SGD.
"""

from collections.abc import Iterator

from benchmarks.entries import jax_steps, our_step, torch_steps
from benchmarks.rows import Race, Row
from benchmarks.tasks import Layer, Task, mlp

TITLE = "Other compiled work"

_SIZES = [(24, 40), (384, 600)]  # batch, features
_LOSSES = [
    "mse_loss",
    "mae_loss",
    "cross_entropy",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "logistic_loss",
]


def _alone(
    name: str,
    layers: list[Layer],
    batch: int,
    inputs: tuple[int, ...],
    outputs: tuple[int, ...] | None = None,
    loss: str = "mse_loss",
) -> Task:
    name = f"{name}, {'×'.join(map(str, (batch, *inputs)))}"
    return Task(name, tuple(layers), inputs, outputs or inputs, batch, loss, "SGD")


def _layers() -> Iterator[Task]:
    for batch, n in _SIZES:
        layers: list[Layer] = [
            *((kind,) for kind in ("ReLU", "LeakyReLU", "Sigmoid", "Tanh")),
            ("Softmax", -1),
            ("Dropout", 0.3),
            ("BatchNorm1d", n),
            ("LayerNorm", n),
            ("Linear", n, n),
        ]
        for layer in layers:
            yield _alone(f"layer {layer[0]}", [("Bias", n), layer], batch, (n,))
    for batch, length, words, n in (24, 6, 100, 12), (128, 40, 20_000, 96):
        name = f"layer Embedding({words}, {n})"
        yield _alone(name, [("Embedding", words, n)], batch, (length,), (length, n))
    for batch, channels, side in (8, 3, 12), (48, 16, 26):
        bias, image = ("Bias", channels, 1, 1), (channels, side, side)
        convolved, pooled = (2 * channels, side - 2, side - 2), (channels, side // 2, side // 2)
        convolution = "Conv2d", channels, 2 * channels, 3
        yield _alone("layer Conv2d", [bias, convolution], batch, image, convolved)
        yield _alone("layer MaxPool2d", [bias, ("MaxPool2d", 2)], batch, image, pooled)


def _losses() -> Iterator[Task]:
    for batch, n in _SIZES:
        for loss in _LOSSES:
            layers: list[Layer] = [("Bias", n)] + [("Sigmoid",)] * (loss == "binary_cross_entropy")
            yield _alone(f"loss {loss}", layers, batch, (n,), loss=loss)


def _networks() -> Iterator[Task]:
    yield mlp("30-50-25-2", 64, dtype="float64")
    yield mlp("500-300-100-10", 96, dtype="float64")
    for batch in 1, 16, 1024:
        yield mlp("100-80-40-6", batch)


def jobs() -> dict[str, Task]:
    alone = {task.name: task for task in (*_layers(), *_losses())}
    return alone | {f"step {task.name}": task for task in _networks()}


def rows() -> Iterator[Row]:
    for job, task in jobs().items():
        yield Race(job, our_step(task, "numba"), [*torch_steps(task), *jax_steps(task)])
