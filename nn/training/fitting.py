"""`fit`: checking what it is given, and setting the loop going."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

import autograd
import optim
from nn.data import checked_examples, checked_weights, column_names, refuse_other_columns
from nn.layers.common import whole_number
from nn.layers.normalization import BatchNorm1d
from nn.module import Module
from nn.saving import FilePath
from nn.training.examples import Batches, Examples
from nn.training.history import History
from nn.training.loop import STEPS_PER_SNAPSHOT, Callback, Loop, Metric
from nn.training.metrics import suited_to
from nn.training.progress import Progress
from nn.training.resuming import RunFile
from nn.training.step import Loss, Penalty, Step
from nn.training.stepping import BACKENDS, Stepper, backend_for
from nn.training.stopping import EarlyStopping
from nn.training.suiting import inputs_for, refuse_unknown_columns, refuse_unless_module


def fit(
    model: Module,
    x: Any,
    y: Any,
    *,
    loss: Loss,
    optimizer: optim.Optimizer | None = None,
    epochs: int,
    batch_size: int | None = 32,
    validation: Any = None,
    progress: bool = True,
    backend: str | None = None,
    metrics: Mapping[str, Metric] | Iterable[Metric] | Metric = (),
    penalty: Penalty | None = None,
    schedule: optim.Schedule | None = None,
    patience: int | None = None,
    min_delta: float = 0.0,
    callback: Callback | None = None,
    max_grad_norm: float | None = None,
    sample_weight: Any = None,
    shuffle: bool = True,
    checkpoint: FilePath | None = None,
    resume: bool = False,
) -> History:
    """Train a model on shuffled mini-batches, and return what was measured in each epoch.

    If training diverges, fails or is interrupted, the model and the optimizer go back to the end
    of an earlier epoch (or, in a long one, to a whole step), and the exception is passed on. With
    `patience`, the model keeps its best weights then too.

    Args:
        x, y: Arrays, lists, DataFrames, sparse matrices, memory maps or HDF5 datasets, with one
            row per example. `x` may be a dict of those, which `forward` gets by keyword.
        loss: `loss(prediction, target)`, such as `nn.cross_entropy`.
        optimizer: Adam with its defaults, if not given.
        batch_size: Rows per step; None for the full batch.
        validation: A pair `(x, y)`, a share of the rows to hold out, or their row numbers.
        backend: "eager", "numpy" or "numba"; None chooses by the amount of work. A step that is
            not safe to compile runs in eager mode in any case; see `History.eager_reason`.
        metrics: Functions of `(prediction, target)` arrays, such as `nn.accuracy`.
        penalty: `penalty(model)` is added to the loss, as `lambda m: 1e-4 * nn.l2_penalty(m)`.
        schedule: Stepped after each epoch.
        patience: Stop after this many epochs in a row that do not lower the validation loss
            (without one, the training loss) by more than `min_delta`, and keep the best weights.
        callback: `callback(epoch, history)` runs after each epoch, counted from 1. It may change
            the model or the optimizer, and it stops training by returning True.
        max_grad_norm: Clip the gradients to this joint length.
        sample_weight: One weight per row, passed on as `loss(..., sample_weight=...)`.
        checkpoint: A file to write after each epoch.
        resume: Carry on from `checkpoint`, if it exists, up to `epochs` in all.
    """
    refuse_unless_module(model, "fit")
    epochs = whole_number("epochs", epochs, least=0)
    if backend is not None and backend not in BACKENDS:
        raise ValueError(f"backend is one of {BACKENDS} or None, not {backend!r}")
    if not min_delta >= 0:
        raise ValueError(f"min_delta must be at least 0, not {min_delta}")
    _require_function("loss", loss, "nn.cross_entropy")
    if penalty is not None:
        _require_function("penalty", penalty, "lambda model: 1e-4 * nn.l2_penalty(model)")
    if callback is not None:
        _require_function("callback", callback, "lambda epoch, history: print(history)")
    stopping = None
    if patience is not None:
        stopping = EarlyStopping(whole_number("patience", patience), min_delta)
    optimizer = _optimizer_for(model, optimizer, schedule)

    file = RunFile(checkpoint, resume)
    training, held_out = _examples(model, x, y, sample_weight, validation)
    keywords = tuple(training.x) if isinstance(training.x, dict) else ()
    step = Step(model, loss, optimizer, penalty, max_grad_norm, keywords)
    size = len(training) if batch_size is None else whole_number("batch_size", batch_size)
    batches = Batches(training, size, _least_rows(model, training, size), STEPS_PER_SNAPSHOT)
    if (backend := backend or file.backend) is None:
        backend = backend_for(epochs * batches.whole, sum(w.size for w in model.parameters()))

    with autograd.enable_grad(), _in_training_mode(model):
        loop = Loop(
            stepper=Stepper(step, backend),
            batches=batches,
            shuffle=shuffle,
            validation=held_out,
            metrics={name: suited_to(loss, metric) for name, metric in _named(metrics).items()},
            schedule=schedule,
            stopping=stopping,
            callback=callback,
        )
        file.attach(loop)
        if columns := column_names(x):
            model._columns = columns
        with Progress(progress, loop.history, epochs) as bar:
            loop.stepper.while_compiling = bar.compiling
            loop.run(epochs, bar.show)
    return loop.history


@contextmanager
def _in_training_mode(model: Module) -> Iterator[None]:
    """A model that is training already is left alone: a layer may be evaluating on purpose."""
    modes = [] if model.training else [(module, module.training) for module in model.modules()]
    try:
        if modes:
            model.train()
        yield
    finally:
        for module, mode in modes:
            module.training = mode


def _require_function(name: str, value: Any, example: str) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be a function, such as {example}, not {value!r}")


def _optimizer_for(model: Module, optimizer: Any, schedule: Any) -> optim.Optimizer:
    scheduled = getattr(schedule, "optimizer", optimizer)
    if schedule is not None and not hasattr(schedule, "state_dict"):
        raise TypeError("schedule must be one such as optim.ExponentialLR(optimizer, 0.9)")
    if optimizer is None:
        optimizer = scheduled or optim.Adam(model.parameters())
    elif scheduled is not optimizer:
        raise ValueError("the schedule belongs to another optimizer; make it from this one")
    if not isinstance(optimizer, optim.Optimizer):
        raise TypeError(
            f"optimizer must be one such as optim.SGD(model.parameters(), lr=0.1): {optimizer!r}"
        )
    if set(optimizer.parameters).isdisjoint(model.parameters()):
        raise ValueError(
            "the optimizer holds none of this model's parameters, so nothing would be learned; "
            "make a new one from model.parameters()"
        )
    return optimizer


def _examples(
    model: Module, x: Any, y: Any, sample_weight: Any, validation: Any
) -> tuple[Examples, Examples | None]:
    """The examples to train on, and those to validate on."""
    refuse_unknown_columns(model, x, only_reordered=True)  # other names may mean a new task
    inputs, targets = checked_examples(x, y)
    weights = None if sample_weight is None else checked_weights(sample_weight, len(targets))
    examples = Examples(inputs_for(model, inputs), targets, weights)
    if validation is None:
        return examples, None
    is_pair = isinstance(validation, tuple | list) and len(validation) == 2
    if not is_pair or isinstance(validation[0], Real | np.bool_):
        return examples.split(validation)
    names = ("validation x", "validation y")
    refuse_other_columns(column_names(x), validation[0], names[0])
    refuse_other_columns(column_names(y), validation[1], names[1], only_reordered=True)
    others, targets = checked_examples(validation[0], validation[1], names)
    if isinstance(inputs, dict) and (not isinstance(others, dict) or set(others) != set(inputs)):
        raise ValueError(f"validation x must be a dict with the keys of x: {list(inputs)}")
    return examples, Examples(inputs_for(model, others), targets)


def _least_rows(model: Module, training: Examples, batch_size: int) -> int:
    """Batch normalization cannot measure the spread of a single row."""
    norms = [module for module in model.modules() if hasattr(module, "running_mean")]
    is_table = not isinstance(training.x, dict) and training.x.ndim <= 2
    measures = any(isinstance(x, BatchNorm1d) and (x.training or not model.training) for x in norms)
    if measures and is_table and min(batch_size, len(training)) == 1:
        raise ValueError(
            "BatchNorm1d needs at least two rows in each batch, so batch_size and the number of "
            f"samples must be 2 or more, not {batch_size} and {len(training)}"
        )
    return 2 if norms else 1


def _named(metrics: Any) -> dict[str, Metric]:
    if isinstance(metrics, Mapping):
        named = dict(metrics)
    else:
        listed = [metrics] if callable(metrics) or isinstance(metrics, str) else list(metrics or ())
        named = {getattr(metric, "__name__", "metric"): metric for metric in listed}
        if len(named) != len(listed):
            raise ValueError("two metrics have the same name; pass a dict of name: function")
    for name, metric in named.items():
        _require_function("each metric", metric, "nn.accuracy")
        if name in ("loss", "penalty"):
            raise ValueError(f"the history has a {name} already; give the metric another name")
    return named
