"""The loss against one weight or over two, with optimizers' paths on it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograd import Tensor, as_tensor
from nn.data import Array
from nn.plot.style import Axes, axes, colour, finish, labelled, literal, marker, matplotlib
from nn.plot.terrain import Terrain, terrain

_CURVE_POINTS, _SURFACE_POINTS = 301, 61
_RUNAWAY = 20  # a path that goes this many times as far as its start has diverged


def loss_curve(
    source: Any,
    x: Any = None,
    y: Any = None,
    *,
    loss: Callable[..., Tensor] | None = None,
    weight: Any = None,
    span: tuple[float, float] | None = None,
    optimizers: Any = None,
    start: float | None = None,
    steps: int = 100,
    batch_size: int | None = None,
    paths: Any = None,
    ax: Axes = None,
) -> Axes:
    """The loss against one weight. The arguments are those of `loss_surface`, for one number."""
    with terrain(source, x, y, loss, None if weight is None else [weight], 1) as ground:
        home = ground.position()
        walks = _walks(ground, optimizers, start, steps, batch_size, paths)
        ((low, high),) = _spans(span, home, walks)
        values = np.linspace(low, high, _CURVE_POINTS)
        heights = ground.heights(values[:, None])
        walked = [ground.heights(path) for _, path in walks]
    ax = axes(ax)
    ax.plot(values, heights, color="dimgrey")
    ax.set(xlim=(low, high), ylim=ax.get_ylim())
    _draw_paths(ax, [(n, np.c_[path, up]) for (n, path), up in zip(walks, walked, strict=True)])
    return finish(ax, literal(ground.names[0]), "loss")


def loss_surface(
    source: Any,
    x: Any = None,
    y: Any = None,
    *,
    loss: Callable[..., Tensor] | None = None,
    weights: Sequence[Any] | None = None,
    span: Any = None,
    optimizers: Any = None,
    start: Sequence[float] | None = None,
    steps: int = 100,
    batch_size: int | None = None,
    paths: Any = None,
    ax: Axes = None,
) -> Axes:
    """Contours of the loss over two weights; darker is lower.

    `source` is a function of scalar tensors, `f(w1, w2)`, or `f(w1, w2, x, y)` if there is data.
    Or it is a model, with `loss`, and `weights` such as `[("0.weight", (0, 1)), ("0.bias", 0)]`; by
    default, its first two. Its other weights stay fixed, and it is left as it was.

    `optimizers` maps labels to functions such as `lambda p: optim.SGD(p, lr=0.1)`. Each takes
    `steps` steps from `start`, on shuffled batches if `batch_size` is given. `paths` maps labels to
    points that you recorded yourself. `span` is (low, high), or one such pair for each weight.
    """
    with terrain(source, x, y, loss, weights, 2) as ground:
        home = ground.position()
        walks = _walks(ground, optimizers, start, steps, batch_size, paths)
        spans = _spans(span, home, walks)
        across, up = np.meshgrid(*np.linspace(spans[:, 0], spans[:, 1], _SURFACE_POINTS).T)
        heights = ground.heights(np.c_[across.ravel(), up.ravel()]).reshape(across.shape)
    if not np.isfinite(heights).any():
        raise ValueError("the loss is NaN or infinite all over this span; choose another")
    ax = axes(ax)
    # Quantiles, closer together near the bottom, show a valley's floor as well as its walls.
    levels = np.unique(np.quantile(heights[np.isfinite(heights)], np.linspace(0, 1, 15) ** 2))
    if len(levels) > 1:
        shades = matplotlib("pyplot").get_cmap("Greys")(np.linspace(0.45, 0.02, len(levels) - 1))
        filled = ax.contourf(across, up, heights, levels, colors=shades)
        ax.contour(
            across, up, heights, levels[1:-1], colors="white", linewidths=0.5, linestyles="-"
        )
        # Enough digits to tell the levels apart, even on a plateau.
        digits = 3 + max(0, int(np.log10(abs(levels).max() / np.ptp(levels)) + 0.5))
        ax.figure.colorbar(filled, ax=ax, label="loss", format=f"%.{digits}g")
    ax.set(xlim=spans[0], ylim=spans[1])
    _draw_paths(ax, walks)
    return finish(ax, *map(literal, ground.names))


def _walks(
    ground: Terrain, optimizers: Any, start: Any, steps: int, batch_size: int | None, paths: Any
) -> list[tuple[str, Array]]:
    count, walks = len(ground.places), []
    first = ground.position() if start is None else as_tensor(start).numpy().astype(float).ravel()
    if len(first) != count:
        raise ValueError(f"start needs one number for each of the {count} weights, not {start}")
    for label, make in [] if optimizers is None else labelled(optimizers):
        if not callable(make):
            raise TypeError("give each optimizer as a function: lambda p: optim.SGD(p, lr=0.1)")
        walks.append((label, ground.descend(make, first, steps, batch_size)))
    for label, path in [] if paths is None else labelled(paths):
        points = as_tensor(path).numpy()
        if not points.size or points.size != count * len(points):
            raise ValueError(f"a path has shape (steps, {count}), not {points.shape}")
        walks.append((label, points.reshape(-1, count)))
    return walks


def _spans(span: Any, home: Array, walks: list[tuple[str, Array]]) -> Array:
    """(low, high) for each weight: as given, or around the paths, or around the weights' values."""
    if span is not None:
        given = np.asarray(span, float)
        if given.shape not in ((2,), (len(home), 2)) or not (np.diff(given) > 0).all():
            raise ValueError(f"span is (low, high), or such a pair for each weight, not {span}")
        return np.broadcast_to(given, (len(home), 2))
    if not walks:
        return np.column_stack([home - 3, home + 3])
    points = np.vstack(
        [p if abs(p).max() < _RUNAWAY * (1 + abs(p[0]).max()) else p[:3] for _, p in walks]
    )
    low, high = points.min(0), points.max(0)
    margin = np.maximum(0.25 * (high - low), 0.15 * (high - low).max() or 1)
    return np.column_stack([low - margin, high + margin])


def _draw_paths(ax: Axes, walks: list[tuple[str, Array]]) -> None:
    """A dot for each step, a hollow ring at the start and a large marker at the end."""
    for index, (label, path) in enumerate(walks):
        style = {"color": colour(index), "marker": marker(index)}
        ax.plot(*path.T, label=label, linewidth=1.2, markersize=2.5, **style)
        ax.plot(*path[-1], markersize=8, markeredgecolor="white", zorder=4, **style)
        ax.plot(*path[0], "o", markerfacecolor="white", markeredgecolor="black", zorder=3)
