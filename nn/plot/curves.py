"""Scores against epochs, and against a network's size."""

from typing import Any

import numpy as np

from nn.plot.style import Axes, axes, colour, finish, labelled, literal, marker


def history(history: Any, ax: Axes = None, *, metric: str | None = None, log: bool = False) -> Axes:
    """The loss after each epoch of `fit`, or a metric. Validation is dashed.

    `history` may be a dict of several. `log` puts the values on a logarithmic scale.
    """
    runs = [(label, run, *_series(run, metric)) for label, run in labelled(history)]
    ax = axes(ax)
    for index, (label, run, training, validation) in enumerate(runs):
        for values, held_out in ((training, False), (validation, True)):
            if len(values):
                part = "validation" if held_out else "training"
                ax.plot(
                    range(1, len(values) + 1),
                    values,
                    "--" if held_out else "-",
                    color=colour(index if label else held_out),
                    marker="o" if len(values) == 1 else None,
                    label=(f"{label}, {part}" if held_out else label) if label else part,
                )
        if run.best_epoch is not None and not label:
            best = f"best epoch: {run.best_epoch}"
            ax.axvline(run.best_epoch, color="grey", linestyle=":", label=best)
    if log:
        ax.set_yscale("log")
    return finish(ax, "epoch", literal(metric or "loss"), whole_x=True)


def _series(run: Any, metric: str | None) -> tuple[list[float], list[float]]:
    if metric is None:
        return run.loss, run.val_loss
    if metric not in run.metrics and f"val_{metric}" not in run.metrics:
        raise ValueError(f"this history has no metric {metric!r}, only {list(run.metrics)}")
    if metric.startswith("val_"):
        return [], run.metrics[metric]
    return run.metrics.get(metric, []), run.metrics.get(f"val_{metric}", [])


def size_curve(curve: Any, ax: Axes = None) -> Axes:
    """The cross-validated score at each size, with a band of one standard deviation over folds.

    `curve` may be a dict of several, such as a pruned network and ones trained at each size.
    """
    curves = labelled(curve)
    ax = axes(ax)
    for index, (label, each) in enumerate(curves):
        order = np.argsort(each.sizes)
        sizes, scores = np.asarray(each.sizes)[order], np.asarray(each.scores)[order]
        mean, spread = scores.mean(1), scores.std(1)
        ax.plot(sizes, mean, color=colour(index), marker=marker(index), label=label)
        ax.fill_between(sizes, mean - spread, mean + spread, color=colour(index), alpha=0.15, lw=0)
    every = np.concatenate([each.sizes for _, each in curves])
    if 0 < 16 * every.min() <= every.max():
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:g}")
    return finish(ax, literal(curves[0][1].label), "cross-validated score")
