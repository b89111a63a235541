"""Predicting with a trained model, once warm."""

import warnings
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import autograd
import nn
from benchmarks.entries import jax_entries, later, torch_entries
from benchmarks.estimators import LIBRARIES
from benchmarks.rows import Entry, Race, Row, Target, Timer
from benchmarks.tasks import Task, mlp
from benchmarks.timing import calling
from benchmarks.with_glassgrad import in_mode, model_for

TITLE = "Prediction"


def _predict(task: Task, mode: str) -> Timer:
    model = model_for(task).eval()
    if mode == "eager":
        return calling(partial(nn.predict, model), task.input_batches())

    def outputs(x: Any) -> Any:
        with autograd.no_grad():
            return model(x)

    compiled = in_mode(outputs, mode)
    return calling(lambda x: compiled(x).data, task.input_batches())


def _estimator(library: str, task: Task) -> Timer:
    hidden = [layer[2] for layer in task.layers[:-1] if layer[0] == "Linear"]
    make = import_module(LIBRARIES[library]).MLPClassifier
    estimator = make(hidden_layer_sizes=hidden, max_iter=1, random_state=0)
    with warnings.catch_warnings(action="ignore"):  # one epoch does not converge
        estimator.fit(*task.examples(500))
    return calling(estimator.predict, task.input_batches())


def rows() -> Iterator[Row]:
    for task in (mlp(sizes, n) for sizes in ("64-64-32-10", "784-256-128-10") for n in (1, 10_000)):
        job = f"predict {task.name}"
        peers = torch_entries(later("with_torch", "predict_timer", task))
        peers.append(Entry("scikit-learn", partial(_estimator, "scikit-learn", task)))
        yield Race(job, Entry("nn.predict", partial(_predict, task, "eager")), peers, Target(1, 2))
        classifier = Entry("MLPClassifier", partial(_estimator, "glassgrad", task))
        yield Race(job, classifier, peers, Target(1, 2))
        variants = ["passed weights", "fixed weights"]
        jax = jax_entries("jax.jit", later("with_jax", "predict_timer", task), variants)
        yield Race(job, Entry("numba", partial(_predict, task, "numba")), peers + jax)
