"""What all the pictures share."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import autograd

Axes: TypeAlias = Any  # matplotlib's, which is imported only when something is drawn

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#F0E442")
# Their number shares no factor with the colours', so a pair repeats only after 56 series.
MARKERS = ("o", "s", "^", "D", "v", "P", "X")


def matplotlib(module: str) -> Any:
    return autograd.import_extra(f"matplotlib.{module}", "nn.plot")


def axes(ax: Axes) -> Axes:
    """The caller's axes, or those of a new figure."""
    if ax is None:
        _, ax = matplotlib("pyplot").subplots(figsize=(6.4, 4.2), layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def literal(text: object) -> str:
    """A user's label, kept from being read as mathematics or, by its underscore, as hidden."""
    shown = str(text).replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def labelled(things: Any) -> list[tuple[str, Any]]:
    """One thing with no label, or each entry of a dict."""
    if not isinstance(things, Mapping):
        return [("", things)]
    if not things:
        raise ValueError("there is nothing to draw: the dict is empty")
    return [(literal(label), thing) for label, thing in things.items()]


def finish(ax: Axes, xlabel: str, ylabel: str, *, whole_x: bool = False) -> Axes:
    """Name the axes, and add a legend if anything has a label."""
    ax.set(xlabel=xlabel, ylabel=ylabel)
    if whole_x:
        ax.xaxis.set_major_locator(matplotlib("ticker").MaxNLocator(integer=True, min_n_ticks=1))
    if entries := len(ax.get_legend_handles_labels()[1]):
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if entries > 6 else {"loc": "best"}
        ax.legend(fontsize="small", framealpha=0.9, **beside)
    return ax
