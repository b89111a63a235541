"""Losses that compare each prediction with a target of its own."""

import math
from typing import Any

import numpy as np

import autograd
from autograd import ShapeError, Tensor, as_tensor, require
from nn.layers.common import as_floats
from nn.losses.common import checked_weights, reduce, warn_if_squashed, weighted


def mse_loss(
    prediction: Any, target: Any, reduction: str = "mean", *, sample_weight: Any = None
) -> Tensor:
    """The squared error, (y − ŷ)²."""
    predicted, y = _paired("mse_loss", prediction, target)
    error = predicted - y
    return reduce(error * error, reduction, sample_weight)


def mae_loss(
    prediction: Any, target: Any, reduction: str = "mean", *, sample_weight: Any = None
) -> Tensor:
    """The absolute error, |y − ŷ|."""
    predicted, y = _paired("mae_loss", prediction, target)
    return reduce(abs(predicted - y), reduction, sample_weight)


def huber_loss(
    prediction: Any,
    target: Any,
    reduction: str = "mean",
    delta: float = 1.0,
    *,
    sample_weight: Any = None,
) -> Tensor:
    """½(y − ŷ)² for errors up to `delta`, and a straight line beyond, so outliers pull less."""
    if not delta > 0:
        raise ValueError(f"huber_loss needs a delta above 0, not {delta}")
    predicted, y = _paired("huber_loss", prediction, target)
    error = predicted - y
    slope = error.clip(-float(delta), float(delta))
    losses = slope * (error - 0.5 * slope)
    return reduce(losses, reduction, sample_weight)


def binary_cross_entropy(
    prediction: Any,
    target: Any,
    reduction: str = "mean",
    *,
    class_weight: Any = None,
    sample_weight: Any = None,
) -> Tensor:
    """The log loss of probabilities, −[y log ŷ + (1−y) log(1−ŷ)], for targets from 0 to 1.

    It stays finite at ŷ = 0 and 1. The form with logits also keeps its gradient there.
    """
    p, y = _paired("binary_cross_entropy", prediction, target)
    _require_zero_to_one("binary_cross_entropy", y)
    require(
        ~((p < 0) | (p > 1)),
        "binary_cross_entropy takes probabilities from 0 to 1; for a model's raw outputs, use "
        "binary_cross_entropy_with_logits",
    )
    least = max(math.exp(-100), float(np.finfo(p.dtype).tiny))
    losses = -(y * p.clip(least).log() + (1 - y) * (1 - p).clip(least).log())
    return _reduce_by_class(losses, y, reduction, class_weight, sample_weight)


def binary_cross_entropy_with_logits(
    prediction: Any,
    target: Any,
    reduction: str = "mean",
    *,
    class_weight: Any = None,
    sample_weight: Any = None,
) -> Tensor:
    """The log loss of sigmoid(prediction), without overflow. Each column is a label of its own."""
    warn_if_squashed("binary_cross_entropy_with_logits", prediction, "sigmoid")
    z, y = _paired("binary_cross_entropy_with_logits", prediction, target)
    _require_zero_to_one("binary_cross_entropy_with_logits", y)
    losses = z.softplus() - y * z
    return _reduce_by_class(losses, y, reduction, class_weight, sample_weight)


def logistic_loss(
    prediction: Any,
    target: Any,
    reduction: str = "mean",
    *,
    class_weight: Any = None,
    sample_weight: Any = None,
) -> Tensor:
    """log(1 + exp(−y·f)), for labels −1 and +1. Each column is a label of its own."""
    warn_if_squashed("logistic_loss", prediction, "sigmoid")
    f, y = _paired("logistic_loss", prediction, target)
    require(
        abs(y) == 1,
        "logistic_loss takes labels −1 and +1; for 0 and 1, pass 2 * y - 1 or use "
        "binary_cross_entropy_with_logits",
    )
    return _reduce_by_class((-y * f).softplus(), y, reduction, class_weight, sample_weight)


def _paired(loss: str, prediction: Any, target: Any) -> tuple[Tensor, Tensor]:
    """Both in the prediction's shape and dtype. (n, 1) pairs with (n,), and never broadcasts."""
    predicted = as_floats(prediction)
    y = as_tensor(target).astype(predicted.dtype)
    if y.shape == predicted.shape:
        return predicted, y
    if [n for n in y.shape if n != 1] != [n for n in predicted.shape if n != 1]:
        raise ShapeError(
            f"{loss} needs one target for each prediction, but the predictions have shape "
            f"{predicted.shape} and the targets {y.shape}"
        )
    return predicted, y.reshape(predicted.shape)


def _require_zero_to_one(loss: str, y: Tensor) -> None:
    autograd.require_between(
        y,
        0,
        1,
        f"{loss} takes targets from 0 to 1; for labels −1 and +1 use logistic_loss, and for more "
        "than two classes cross_entropy",
    )


def _reduce_by_class(
    losses: Tensor, y: Tensor, reduction: str, class_weight: Any, sample_weight: Any
) -> Tensor:
    """`class_weight` is the pair (negative class, positive class)."""
    if class_weight is None:
        return reduce(losses, reduction, sample_weight)
    negative, positive = checked_weights("class_weight", class_weight, 2, y)
    weights = negative + (positive - negative) * y.relu()  # relu turns the label −1 into 0
    return reduce(weighted(losses, weights), reduction, sample_weight, weights)
