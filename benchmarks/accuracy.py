"""What the toolkit achieves on real data."""

import statistics
import warnings
from collections.abc import Iterator
from importlib import import_module

import autograd
import nn
import optim
from benchmarks.datasets import fashion
from benchmarks.estimators import LIBRARIES
from benchmarks.rows import Figure, Gauge, Row

TITLE = "Accuracy"


def _mlp() -> list[Figure]:
    (x, y), (x_test, y_test), scores = fashion(), fashion(test=True), []
    for seed in range(3):
        autograd.manual_seed(seed)
        model = nn.MLP([784, 256, 128, 100, 10])
        nn.fit(model, x, y, loss=nn.cross_entropy, epochs=20, batch_size=128, progress=False)
        scores.append(nn.accuracy(nn.predict(model, x_test), y_test))
    return [Figure("mean of three seeds", statistics.mean(scores), "", least=0.8833)]


def _convolutions(epochs: int = 6) -> list[Figure]:
    autograd.manual_seed(0)
    model = nn.Sequential(
        nn.Unflatten(1, (1, 28, 28)),
        *(nn.Conv2d(1, 16, 3), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.MLP([32 * 5 * 5, 128, 10])),
    )
    schedule = optim.CosineAnnealingLR(optim.Adam(model.parameters(), lr=3e-3), epochs)
    options = {"epochs": epochs, "batch_size": 64, "schedule": schedule, "progress": False}
    nn.fit(model, *fashion(), loss=nn.cross_entropy, **options)
    x, y = fashion(test=True)
    return [Figure("one seed", nn.accuracy(nn.predict(model, x), y), "", least=0.9)]


def _wine() -> list[Figure]:
    from sklearn import datasets, model_selection

    def score(module: str, seed: int) -> float:
        estimator = import_module(module).MLPClassifier(random_state=seed)
        x, y = datasets.load_wine(return_X_y=True)
        with warnings.catch_warnings(action="ignore"):  # that it has not converged
            return float(model_selection.cross_val_score(estimator, x, y, cv=5).mean())

    ours, theirs = ([score(module, seed) for seed in range(5)] for module in LIBRARIES.values())
    worst = Figure("our worst of five seeds", min(ours), "", least=0.95)
    return [worst, Figure("scikit-learn's best", max(theirs), "")]


def rows() -> Iterator[Row]:
    yield Gauge("accuracy on Fashion-MNIST, 784-256-128-100-10, 20 epochs", _mlp)
    yield Gauge("accuracy on Fashion-MNIST, two convolutions, 6 epochs", _convolutions)
    yield Gauge("accuracy on raw wine data, default MLPClassifier, five folds", _wine)
