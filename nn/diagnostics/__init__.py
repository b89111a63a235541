"""Why a network will not train: `probing` measures it, and `checks` reads the measurements."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd import Tensor
from nn.diagnostics.checks import examine
from nn.diagnostics.checks.numbers import non_finite_data
from nn.diagnostics.probing import probe
from nn.diagnostics.report import Finding, LayerStats, Report
from nn.module import Module

__all__ = ["Finding", "LayerStats", "Report", "diagnose"]


def diagnose(
    model: Module, x: Any, y: Any, *, loss: Callable[..., Tensor], max_rows: int = 1024
) -> Report:
    """Run the model forward and backward once, and report what would stop it from learning.

    Print the report for a table of the layers, then the findings, each with evidence and a fix.
    The pass takes up to `max_rows` evenly spaced rows, with dropout off and batch normalization as
    in training. A copy of the model runs, so the model, its gradients and the random state are
    never touched. If the model returns a tuple, `loss` is given the whole tuple.
    """
    if faults := [*non_finite_data(x, "x"), *non_finite_data(y, "y")]:
        return Report(np.nan, [], faults)
    with np.errstate(all="ignore"):  # overflow is something to report, not to warn about
        seen = probe(model, x, y, loss, max_rows)
        return Report(seen.loss, [layer.stats() for layer in seen.layers], examine(seen))
