"""How each layer's activations and gradients are spread."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import Tensor
from nn.data import Array
from nn.diagnostics.layers import Layer
from nn.diagnostics.probing import probe
from nn.layers.cells import Recurrence
from nn.module import Module
from nn.plot.style import Axes, colour, literal, matplotlib

_BINS, _MOST_ROWS = 61, 24


def histograms(
    model: Module, x: Any, y: Any, *, loss: Callable[..., Tensor], ax: Any = None
) -> tuple[Axes, Axes]:
    """Histograms of the activations and of their gradients, with a row for each layer.

    The rows are the activation functions and recurrent layers, or all layers if there are none.
    Exact zeros, which would dwarf the rest, are given as a share. `ax` is a pair of axes, and the
    pair is returned.
    """
    if ax is not None and np.shape(ax) != (2,):
        raise TypeError("histograms draws on a pair of axes, as from plt.subplots(1, 2)")
    with np.errstate(all="ignore"):
        layers = _shown(probe(model, x, y, loss).layers)
        if ax is None:
            size = (9.6, 1.3 + 0.55 * len(layers))
            _, ax = matplotlib("pyplot").subplots(1, 2, figsize=size, layout="constrained")
        left, right = ax
        _draw(left, [layer.values for layer in layers], colour(0), _activation_note, layers)
        _draw(right, [layer.gradient_values for layer in layers], colour(3), _note, layers)
    left.set(title="Activations", xlabel="value")
    right.set(title="Gradients", xlabel="∂loss/∂activation")
    names = [literal(f"{layer.name} {layer.kind}".strip()) for layer in layers]
    left.set_yticks(0.4 - np.arange(len(layers)), names)
    right.set_yticks([])
    return left, right


def _shown(layers: list[Layer]) -> list[Layer]:
    shown = [x for x in layers if x.is_activation or isinstance(x.module, Recurrence)] or layers
    if not shown:
        raise ValueError("there is nothing to draw: no layer of this model has a gradient")
    rows = np.linspace(0, len(shown) - 1, min(len(shown), _MOST_ROWS)).round().astype(int)
    return [shown[row] for row in rows]


def _draw(
    ax: Axes,
    rows: list[Array],
    shade: str,
    note: Callable[[Array, Layer], str],
    layers: list[Layer],
) -> None:
    """The rows share their bins, so that their widths compare. Each has its own height."""
    drawn = [values[np.isfinite(values) & (values != 0)] for values in rows]
    ends = [np.quantile(values, [0.001, 0.999]) for values in drawn if values.size]
    edges = np.histogram_bin_edges(np.concatenate([[0], *ends]), _BINS)
    for row, (values, layer) in enumerate(zip(rows, layers, strict=True)):
        counts, _ = np.histogram(drawn[row].clip(edges[0], edges[-1]), edges)
        heights = 0.72 * counts / max(counts.max(), 1)
        ax.stairs(heights - row, edges, baseline=-row, fill=True, color=shade, alpha=0.8)
        ax.axhline(-row, color="lightgrey", linewidth=0.8, zorder=0)
        place = {"transform": ax.get_yaxis_transform(), "va": "center", "fontsize": "small"}
        ax.text(1.02, 0.4 - row, note(values, layer), **place)
    ax.set_ylim(1 - len(rows), 0.9)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5)
    ax.ticklabel_format(axis="x", scilimits=(-2, 4))


def _note(values: Array, layer: Layer) -> str:
    if not values.size:
        return "no gradient"
    if not np.isfinite(values).all():
        return "overflow"
    zeros = (values == 0).mean()
    return f"std {values.std():.2g}" + (f"\n{zeros:.0%} zero" if zeros >= 0.005 else "")


def _activation_note(values: Array, layer: Layer) -> str:
    saturated = layer.stats().saturated
    return _note(values, layer) + ("" if saturated is None else f"\n{saturated:.0%} saturated")
