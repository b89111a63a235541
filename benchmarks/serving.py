"""Using a trained model: predicting with it, saving it and loading it."""

import warnings
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import autograd
import nn
from benchmarks.entries import jax_entries, later, torch_entries
from benchmarks.rows import MODES, Entry, Race, Row, Timer, like_with_like
from benchmarks.tasks import LARGE, SMALL, Task, mlp
from benchmarks.timing import calling
from benchmarks.with_glassgrad import in_mode, model_for

_PREDICTED = [("64-64-32-10", 1), ("64-64-32-10", 1_000), ("784-256-128-10", 5_000)]


def _predict(task: Task, mode: str) -> Timer:
    model = model_for(task).eval()
    if mode == "eager":
        return calling(partial(nn.predict, model), task.input_batches())

    def outputs(x: Any) -> Any:
        with autograd.no_grad():
            return model(x)

    compiled = in_mode(outputs, mode)
    return calling(lambda x: compiled(x).data, task.input_batches())


def _estimator(module: str, kind: str, task: Task) -> Timer:
    hidden = [layer[2] for layer in task.layers[:-1] if layer[0] == "Linear"]
    make = getattr(import_module(module), kind)
    estimator = make(hidden_layer_sizes=hidden, max_iter=1, random_state=0)
    x, y = task.examples(500)
    with warnings.catch_warnings(action="ignore"):  # one epoch does not converge
        estimator.fit(x, y if kind == "MLPClassifier" else y.astype(task.dtype))
    return calling(estimator.predict, task.input_batches())


@cache
def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory()


def _file_timer(library: str, action: str, task: Task) -> Timer:
    path = str(Path(_folder().name, library))
    if library == "glassgrad":
        model = model_for(task)
        actions = {"save": partial(nn.save, model, path), "load": partial(nn.load, model, path)}
    else:
        actions = later("with_torch", "file_actions", task, library, path)()
    actions["save"]()
    return calling(actions[action])


def rows() -> Iterator[Row]:
    for sizes, batch in _PREDICTED:
        task = mlp(sizes, batch)
        # `predict` has no backend to choose; the compiled rows are `compile` around the model.
        yield from like_with_like(
            f"predict {task.name}",
            [Entry(mode, partial(_predict, task, mode)) for mode in MODES],
            torch_entries(later("with_torch", "predict_timer", task)),
            jax_entries(
                "jax.jit",
                later("with_jax", "predict_timer", task),
                ["passed weights", "fixed weights"],
            ),
        )
        for kind in "MLPClassifier", "MLPRegressor":
            ours = Entry("eager", partial(_estimator, "nn.estimators", kind, task))
            peer = Entry("scikit-learn", partial(_estimator, "sklearn.neural_network", kind, task))
            yield Race(f"{kind}.predict {task.name}", ours, [peer])
    for task in SMALL, LARGE:
        for action in "save", "load":
            ours = Entry("eager", partial(_file_timer, "glassgrad", action, task))
            peers = [
                Entry("PyTorch", partial(_file_timer, library, action, task), library)
                for library in ("pickle", "safetensors")
            ]
            yield Race(f"{action} {task.name.split(',')[0]}", ours, peers)
