"""Faults in the numbers that go in: not finite, or not near 0 ± 1."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd import trees
from nn.data import Array, checked_inputs
from nn.diagnostics.checks.common import Findings, listed, regressions
from nn.diagnostics.graphs import PRODUCTS, operation, source, typical, wide
from nn.diagnostics.probing import Probe
from nn.diagnostics.report import Finding
from nn.layers.linear import Neuron
from nn.layers.normalization import Standardize

_LARGE, _SMALL = 10, 1e-2


def non_finite_data(data: Any, name: str) -> Findings:
    try:
        checked_inputs(data, name)
    except ValueError as error:
        evidence, _, advice = str(error).partition("; ")
        if " holds NaN in " not in evidence and " holds an infinity in " not in evidence:
            raise
        yield Finding("non_finite", f"{evidence}.", f"{advice.capitalize()}.")


def non_finite(seen: Probe) -> Findings:
    tensors = [*seen.twin.model.named_parameters(), *seen.twin.model.named_buffers()]
    # A buffer may hold −inf on purpose, as a mask.
    stored = [
        name
        for name, x in tensors
        if np.isnan(x.data).any() or (x.requires_grad and np.isinf(x.data).any())
    ]
    gradients = [x for x in seen.layers if not math.isfinite(x.weight_gradient or 0)]
    if stored:
        evidence = f"There is NaN or infinity in {listed(stored)}."
        fix = "Training diverged. Start again or load a checkpoint, and lower the learning rate."
    elif not math.isfinite(seen.loss):
        outputs = [x for x in seen.layers if not np.isfinite(x.values).all()]
        where = f"the output of {outputs[0]}" if outputs else "what follows the last layer"
        evidence = f"The loss is {seen.loss}. The first NaN or infinity is in {where}."
        fix = "Run one step inside `with autograd.detect_anomaly():` to find the operation."
    elif gradients:
        evidence = f"The loss is finite, but the gradient of {gradients[-1]} is not."
        fix = "Look for sqrt, log or division at 0; `autograd.detect_anomaly()` names the line."
    else:
        return
    yield Finding("non_finite", evidence, fix)


def _features(seen: Probe) -> Iterator[Array]:
    """The columns that reach the first weights, after any scaling that the model does itself."""
    in_loss = set(seen.loss_nodes)
    products = [x for x in seen.nodes if operation(x) in PRODUCTS and x not in in_loss]
    for node in products:
        left, right, *_ = node.inputs
        for data, weights in ((left, right), (right, left)):
            if not data.requires_grad and source(weights).is_leaf:
                # Pixels share one scale.
                has_columns = data is left and operation(node) in ("matmul", "affine")
                yield wide(data).reshape(-1, data.shape[-1] if has_columns else 1)
    kinds = {type(module) for module in seen.twin.model.modules()}
    if Neuron in kinds and Standardize not in kinds and not products:
        yield from (x.reshape(len(x), -1) for x in trees.leaves(seen.x))


def _unscaled_column(features: Array) -> int | None:
    sizes, spreads = typical(features, 0), features.std(0)
    # A column that is nearly always zero, like an image's corner, is small but not badly scaled.
    tiny = (spreads > 0) & (sizes < _SMALL / 10) & ((features != 0).mean(0) > 0.5)
    # In a sample, a rare feature can be far from the spread of 1 that it has in the whole set.
    large = _LARGE * (1 if np.median(abs(features[:, sizes.argmax()])) > 1 else 5)
    if sizes.max() > large or 0 < sizes.max() < _SMALL:
        return int(sizes.argmax())
    return int(tiny.argmax()) if tiny.any() else None


def unscaled_inputs(seen: Probe) -> Findings:
    for features in _features(seen):
        if (column := _unscaled_column(features)) is None:
            continue
        which = f"Input column {column}" if features.shape[1] > 1 else "The input"
        yield Finding(
            "unscaled_inputs",
            f"{which} has {_scale(features[:, column])}. "
            "Initial weights and learning rates assume about 0 and 1.",
            "Scale with the training set's figures: nn.Sequential(nn.Standardize(x_train), model).",
        )
        return


def unscaled_targets(seen: Probe) -> Findings:
    for output, targets in regressions(seen):
        given, wanted = (wide(x).reshape(len(x), -1) for x in (output, targets))
        sizes, reached = typical(wanted, 0), typical(given, 0)
        # A model that scales its own outputs has them near the targets from the start.
        too_large = (sizes > _LARGE) & (sizes > 5 * reached)
        too_small = (0 < sizes.max() < _SMALL) & (5 * sizes < reached)
        if (unscaled := too_large | too_small).any():
            column = unscaled.argmax()
            yield Finding(
                "unscaled_targets",
                f"The targets have {_scale(wanted[:, column])}, but the outputs have "
                f"{_scale(given[:, column])}. Most of training would go into closing that gap.",
                "Train on (y - y.mean(0)) / y.std(0), and undo that on the predictions.",
            )
            return


def _scale(values: Array) -> str:
    return f"mean {values.mean():.3g} and spread {values.std():.3g}"
