"""What the toolkit achieves on real data: `python -m benchmarks.results [PART ...]`.

Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017) comes from Debian's `dataset-fashion-mnist` package,
or from the folder that FASHION_MNIST names. Digits and wine come with scikit-learn.
"""

import argparse
import gzip
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets, model_selection, neural_network

import autograd
import nn
import optim

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
LIBRARIES = {"glassgrad": nn.estimators, "scikit-learn": neural_network}
# Data, hidden layers, batch size, epochs.
RACES = {
    "digits": ("digits", (100,), 200, 200),
    "digits-small-batches": ("digits", (64, 32), 32, 50),
    "digits-wide": ("digits", (256, 128), 64, 50),
    "digits-deep": ("digits", (128, 128, 128), 200, 100),
    "fashion": ("fashion", (256, 128, 100), 128, 20),
    "fashion-short": ("fashion", (256, 128, 100), 128, 5),
}


def fashion(part: str) -> tuple[Any, Any]:
    """Rows of 784 pixels from 0 to 1, and their labels. `part` is "train" or "t10k"."""

    def read(name: str, header: int) -> Any:
        if not (path := FASHION / f"{part}-{name}-ubyte.gz").exists():
            raise FileNotFoundError(
                f"no {path}: install dataset-fashion-mnist, or set FASHION_MNIST"
            )
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

    pixels = np.divide(read("images-idx3", 16), 255, dtype=np.float32)
    return pixels.reshape(-1, 784), read("labels-idx1", 8).astype(np.int64)


def in_fresh_process(function: Callable[..., Any], *args: Any) -> Any:
    """So that no run inherits another's compiled code or peak memory."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, args)


def mlp_accuracy(seed: int) -> float:
    autograd.manual_seed(seed)
    model = nn.MLP([784, 256, 128, 100, 10])
    x, y = fashion("train")
    nn.fit(model, x, y, loss=nn.cross_entropy, epochs=20, batch_size=128, progress=False)
    x, y = fashion("t10k")
    return nn.accuracy(nn.predict(model, x), y)


def convolution_accuracy(seed: int, epochs: int = 6) -> float:
    autograd.manual_seed(seed)
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 3), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.MLP([32 * 5 * 5, 128, 10])),
    )
    schedule = optim.CosineAnnealingLR(optim.Adam(model.parameters(), lr=3e-3), epochs)
    x, y = fashion("train")
    options = {"epochs": epochs, "batch_size": 64, "schedule": schedule, "progress": False}
    nn.fit(model, x.reshape(-1, 1, 28, 28), y, loss=nn.cross_entropy, **options)
    x, y = fashion("t10k")
    return nn.accuracy(nn.predict(model, x.reshape(-1, 1, 28, 28)), y)


def wine_accuracy(library: str, seed: int) -> float:
    warnings.simplefilter("ignore")  # scikit-learn's MLP says that it has not converged
    estimator = LIBRARIES[library].MLPClassifier(random_state=seed)
    x, y = datasets.load_wine(return_X_y=True)
    return float(model_selection.cross_val_score(estimator, x, y, cv=5).mean())


def timed_fit(library: str, race: str) -> tuple[float, float, float]:
    """Seconds with an empty kernel cache, the process's peak MB beyond the data, and accuracy."""
    warnings.simplefilter("ignore")
    data, hidden, batch_size, epochs = RACES[race]
    if data == "fashion":
        x, y = fashion("train")
    else:
        digits = datasets.load_digits(return_X_y=True)
        x, x_test, y, y_test = model_selection.train_test_split(*digits, random_state=0)
    estimator = LIBRARIES[library].MLPClassifier(
        hidden,
        batch_size=batch_size,
        max_iter=epochs,
        n_iter_no_change=epochs,
        early_stopping=False,
        random_state=0,
    )
    with tempfile.TemporaryDirectory() as cache:
        os.environ["GLASSGRAD_CACHE"] = cache
        start = time.perf_counter()
        estimator.fit(x, y)
        seconds = time.perf_counter() - start
    if estimator.n_iter_ != epochs:
        raise RuntimeError(f"{library} ran {estimator.n_iter_} epochs of {epochs}")
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    if data == "fashion":
        x_test, y_test = fashion("t10k")
    return seconds, (peak - x.nbytes - y.nbytes) / 1e6, estimator.score(x_test, y_test)


def show_accuracies(title: str, measure: Callable[[int], float], seeds: list[int]) -> None:
    print(title, flush=True)
    scores = []
    for seed in seeds:
        scores.append(in_fresh_process(measure, seed))
        print(f"  seed {seed}: {scores[-1]:.4f}", flush=True)
    print(f"  mean: {statistics.mean(scores):.4f}")


def show_wine(seeds: list[int]) -> None:
    print("Raw wine data, default MLPClassifier, five folds, by seed (target: 0.95 each)")
    for library in LIBRARIES:
        print(f"  {library:12}", *(f"{wine_accuracy(library, seed):.3f}" for seed in seeds))


def show_race(race: str, rounds: int) -> None:
    data, hidden, batch_size, epochs = RACES[race]
    print(f"Estimator fit on {data}: hidden {hidden}, batches of {batch_size}, {epochs} epochs")
    runs: dict[str, list[Any]] = {library: [] for library in LIBRARIES}
    for _ in range(rounds):
        for library, results in runs.items():
            results.append(in_fresh_process(timed_fit, library, race))
    medians = {library: np.median(results, axis=0) for library, results in runs.items()}
    for library, (seconds, megabytes, accuracy) in medians.items():
        print(
            f"  {library:12} {seconds:6.2f} s   data + {megabytes:.0f} MB   accuracy {accuracy:.4f}"
        )
    ratio = medians["scikit-learn"][0] / medians["glassgrad"][0]
    print(f"  {ratio:.2f}x as fast (targets: 2x, and data + 400 MB)", flush=True)


def main() -> None:
    parts = [*RACES, "wine", "mlp", "convolution"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {parts}; by default, all")
    parser.add_argument("--seeds", type=int, nargs="+", help="the seeds of the accuracy runs")
    parser.add_argument("--rounds", type=int, default=3, help="alternating rounds of each timing")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part is called {unknown.pop()!r}; choose from {parts}")
    for part in arguments.parts or parts:
        if part == "mlp":
            title = "Fashion-MNIST test accuracy, 784-256-128-100-10, 20 epochs (target: 0.8833)"
            show_accuracies(title, mlp_accuracy, arguments.seeds or [0, 1, 2])
        elif part == "convolution":
            title = "Fashion-MNIST test accuracy, two convolutions, 6 epochs (target: 0.90)"
            show_accuracies(title, convolution_accuracy, arguments.seeds or [0])
        elif part == "wine":
            show_wine(arguments.seeds or [0, 1, 2, 3, 4])
        else:
            show_race(part, arguments.rounds)


if __name__ == "__main__":
    main()
