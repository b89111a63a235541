"""Time and peak memory at a usual size and at ten times that, where no peer is needed."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import autograd
import nn
from autograd import Tensor
from benchmarks.growth import growth, peak_memory
from benchmarks.models import CNN, LSTM, Model, Transformer
from benchmarks.rows import Figure, Gauge, Row
from benchmarks.tasks import SMALL, mlp
from benchmarks.timing import calling
from benchmarks.transforms import per_example_gradients, tall_jacobian
from benchmarks.with_glassgrad import model_for, training_step

TITLE = "Ten times the size"

Job = Callable[[], Any]


def _graph(units: int) -> tuple[Tensor, Tensor]:
    """The loss of a scalar network with one hidden layer, and an input that feeds every unit."""
    autograd.manual_seed(0)
    x = Tensor(0.5, requires_grad=True, name="x")
    hidden = [nn.Neuron(2)([x, Tensor(-1.0)]) for _ in range(units)]
    loss = -nn.Neuron(units)(hidden).log()
    loss.backward()
    return loss, x


def _draw(units: int) -> Job:
    loss, _ = _graph(units)
    return lambda: autograd.draw(loss).svg


def _draw_model(width: int) -> Job:
    model = nn.MLP([2, width, width, 1])
    return lambda: autograd.draw(model).svg


def _explain(units: int) -> Job:
    loss, x = _graph(units)
    return lambda: str(autograd.explain(loss, x))


def _steps(units: int) -> Job:
    loss, _ = _graph(units)
    return lambda: autograd.steps(loss).html


def _ten_steps(mode: str, batch: int) -> Job:
    """From a new model, so that a compiled program's own memory is counted."""
    task = mlp("784-256-128-10", batch)
    examples = [task.examples(batch)]
    return lambda: calling(training_step(task, mode), examples)(10)


def _eager_step(model: Model) -> Job:
    return partial(model.our_step("layers", "eager"), *model.batches()[0])


def _rows_in_a_loop(length: int) -> Job:
    x = Tensor(np.ones((length, 32, 16)), requires_grad=True)
    return lambda: sum((x[t].tanh().sum() for t in range(length)), Tensor(0.0)).backward()


def _fit(rows: int) -> Job:
    x, y = SMALL.examples(rows)
    return lambda: nn.fit(model_for(SMALL), x, y, loss=nn.cross_entropy, epochs=2, progress=False)


def _predict(rows: int) -> Job:
    return partial(nn.predict, model_for(SMALL), SMALL.examples(rows)[0])


def _cost(job: Job) -> tuple[float, int]:
    timer = calling(job)
    timer(1)
    return statistics.median(timer(1) for _ in range(3)), peak_memory(job)


def _tenfold(make: Callable[[int], Job], size: int) -> list[Figure]:
    return growth(_cost(make(size)), _cost(make(10 * size)))


def rows() -> Iterator[Row]:
    cases: list[tuple[str, Callable[[int], Job], int]] = [
        *(
            (f"{name} a scalar network, {{}} hidden units", make, units)
            for name, make in [("draw", _draw), ("explain", _explain), ("steps of", _steps)]
            for units in (2, 100)
        ),
        ("draw a model, {} units a layer", _draw_model, 16),
        *(
            (
                f"ten steps of a new 784-256-128-10 [{mode}], batch {{}}",
                partial(_ten_steps, mode),
                128,
            )
            for mode in ("eager", "numba")
        ),
        ("LSTM step [eager], {} steps", lambda n: _eager_step(LSTM(16, n, 16, 64)), 50),
        ("LSTM step [eager], batch {}", lambda n: _eager_step(LSTM(n, 32, 16, 64)), 32),
        ("CNN step [eager], batch {}", lambda n: _eager_step(CNN(n, 28, (1, 8, 16), 3)), 32),
        (
            "transformer step [eager], batch {}",
            lambda n: _eager_step(Transformer(n, 32, 64, 4, 65)),
            16,
        ),
        ("backward of x[t] in a loop, {} steps", _rows_in_a_loop, 200),
        ("vmap of grad, 64-64-32-10, batch {}", partial(per_example_gradients, "64-64-32-10"), 128),
        ("Jacobian of a curve fit, {} residuals", tall_jacobian, 20_000),
        ("fit 64-64-32-10, 2 epochs, {} rows", _fit, 5_000),
        ("predict 64-64-32-10, {} rows", _predict, 50_000),
    ]
    for name, make, size in cases:
        sizes = f"{size:,} then {10 * size:,}"
        yield Gauge(f"tenfold: {name.format(sizes)}", partial(_tenfold, make, size))
