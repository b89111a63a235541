"""Where a classifier of two features changes its mind."""

from typing import Any

import numpy as np

import autograd
from autograd import Tensor
from nn.data import Array, checked_array
from nn.diagnostics.graphs import graph, owner, parents, tensors_in
from nn.diagnostics.probing import forward_pass, twin
from nn.layers.linear import Linear
from nn.module import Module
from nn.plot.style import Axes, axes, colour, finish, literal, marker, matplotlib

_GRID = 200
_MOST_CLASSES = 56  # as many as there are pairs of a colour and a marker


def decision_boundary(
    model: Any,
    x: Any,
    y: Any,
    ax: Axes = None,
    *,
    hidden_units: bool | None = None,
    threshold: float | None = None,
) -> Axes:
    """The regions that a model gives to each class, under the points of `x`, which has 2 columns.

    `model` is a module, a function of a tensor of rows, or a fitted scikit-learn classifier. Of
    several outputs, the largest wins. One output is cut at `threshold`: by default 0.5 if all its
    values lie between 0 and 1 and it does not come from a `Linear` layer, and otherwise 0.

    Dashed lines show where each first-layer unit's weighted sum is zero. They are drawn for up to
    16 units, unless `hidden_units` says otherwise.
    """
    points, labels = checked_array(x), np.asarray(y.data if isinstance(y, Tensor) else y)
    if points.ndim != 2 or points.shape[1] != 2 or len(labels) != len(points):
        raise ValueError(
            "decision_boundary needs x of shape (rows, 2) and a label per row, not x of shape "
            f"{points.shape} and {len(labels)} labels"
        )
    labels = labels.argmax(1) if labels.size > len(labels) else labels.ravel()
    if len(np.unique(labels)) > _MOST_CLASSES:
        raise ValueError(f"y has over {_MOST_CLASSES} different values; it should hold classes")
    low, high = points.min(0).astype(float), points.max(0).astype(float)
    margin = np.where(high > low, 0.15 * (high - low), 1)
    across, up = np.linspace(low - margin, high + margin, _GRID).T
    grid = np.stack(np.meshgrid(across, up), -1).reshape(-1, 2)
    scores, sums, is_linear = _evaluate(model, grid, getattr(x, "columns", None), type(x))
    if scores.shape[1] == 1:
        if threshold is None:
            threshold = 0.5 if not is_linear and scores.min() >= 0 and scores.max() <= 1 else 0.0
        scores = np.hstack([np.full_like(scores, threshold), scores])

    ax = axes(ax)
    _draw_regions(ax, across, up, scores)
    if sums is not None and (sums.shape[1] <= 16 if hidden_units is None else hidden_units):
        for unit in sums.T:
            _zero_line(ax, across, up, unit, colors="dimgrey", linestyles="--", linewidths=0.8)
        ax.plot([], [], "--", color="dimgrey", linewidth=0.8, label="hidden units")
    for index, label in _classes(model, labels, scores.shape[1]):
        name = f"{label:g}" if isinstance(label, np.floating) else literal(label)
        style = {"color": colour(index), "marker": marker(index), "edgecolors": "white"}
        size = 80 if len(points) <= 20 else 24
        ax.scatter(*points[labels == label].T, size, label=name, linewidths=0.5, zorder=3, **style)
    return finish(ax, *map(literal, getattr(x, "columns", ("x₁", "x₂"))))


def _evaluate(
    model: Any, grid: Array, columns: Any, table: Any
) -> tuple[Array, Array | None, bool]:
    """The outputs over the grid, any first hidden layer's sums, and if a `Linear` is last."""
    if hasattr(model, "classes_"):
        score = getattr(model, "predict_proba", None) or model.decision_function
        rows = table(grid, columns=columns) if hasattr(model, "feature_names_in_") else grid
        return np.reshape(score(rows), (len(grid), -1)), None, False
    if not isinstance(model, Module):
        with autograd.no_grad():
            return (
                autograd.as_tensor(model(Tensor(grid))).numpy().reshape(len(grid), -1),
                None,
                False,
            )
    with twin(model) as copy:
        result, layers = forward_pass(copy.model.eval(), grid)
    output = tensors_in(result)[0]
    hidden = {x.output for x in layers if x.is_activation and x.output is not output}
    # The first layer's units have no other activation behind them. `Neuron`s come one at a time.
    sums = [
        np.reshape(parents(unit)[0].data, (len(grid), -1))
        for unit in sorted(hidden, key=lambda node: node.serial)
        if len(hidden.intersection(graph(unit))) == 1
    ]
    is_linear = isinstance(owner(output), Linear)
    return output.numpy().reshape(len(grid), -1), np.hstack(sums) if sums else None, is_linear


def _classes(model: Any, labels: Array, count: int) -> list[tuple[int, Any]]:
    """Each label that occurs, with the number of the output that stands for it."""
    present = list(np.unique(labels))
    known = list(getattr(model, "classes_", range(count)))
    order = known if set(present) <= set(known) else present
    return [(order.index(label), label) for label in present]


def _draw_regions(ax: Axes, across: Array, up: Array, scores: Array) -> None:
    second, best = np.sort(scores, axis=1)[:, -2:].T
    for index, score in enumerate(scores.T):
        lead = score - np.where(score == best, second, best)
        if lead.max() > 0:
            shade = matplotlib("colors").to_rgba(colour(index), 0.2)
            ax.contourf(across, up, lead.reshape(_GRID, _GRID), [0, np.inf], colors=[shade])
        if index:  # class 0's edge is made of the others'
            _zero_line(ax, across, up, lead, colors="black", linewidths=1.4)


def _zero_line(ax: Axes, across: Array, up: Array, values: Array, **style: Any) -> None:
    if values.min() < 0 < values.max():
        ax.contour(across, up, values.reshape(_GRID, _GRID), [0], **style)
