"""How far predictions are from their targets.

`reduction` is "mean", "sum" or "none". `sample_weight` has a weight per row, and `class_weight` one
per class. With weights the mean is a weighted one, so a weight of 2 counts a row twice.
"""

import functools
import math
from typing import Any

import numpy as np

import autograd
from autograd import ShapeError, Tensor, as_tensor, pick_sum, require
from nn.layers.common import as_floats

_TOO_MANY_TO_DRAW = 10_000


def mse_loss(
    prediction: Any, target: Any, reduction: str = "mean", *, sample_weight: Any = None
) -> Tensor:
    """The squared error, (y − ŷ)²."""
    predicted, y = _paired("mse_loss", prediction, target)
    error = predicted - y
    if reduction == "mean" and sample_weight is None and error.size > _TOO_MANY_TO_DRAW:
        return error.mean_square()  # the same in a third of the passes over memory
    return _reduce(error * error, reduction, sample_weight)


def mae_loss(
    prediction: Any, target: Any, reduction: str = "mean", *, sample_weight: Any = None
) -> Tensor:
    """The absolute error, |y − ŷ|."""
    predicted, y = _paired("mae_loss", prediction, target)
    return _reduce(abs(predicted - y), reduction, sample_weight)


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
    return _reduce(losses, reduction, sample_weight, _two_class_weights(class_weight, y))


def binary_cross_entropy_with_logits(
    prediction: Any,
    target: Any,
    reduction: str = "mean",
    *,
    class_weight: Any = None,
    sample_weight: Any = None,
) -> Tensor:
    """The log loss of sigmoid(prediction), without overflow. Each column is a label of its own."""
    z, y = _paired("binary_cross_entropy_with_logits", prediction, target)
    _require_zero_to_one("binary_cross_entropy_with_logits", y)
    losses = z.softplus() - y * z
    return _reduce(losses, reduction, sample_weight, _two_class_weights(class_weight, y))


def logistic_loss(
    prediction: Any,
    target: Any,
    reduction: str = "mean",
    *,
    class_weight: Any = None,
    sample_weight: Any = None,
) -> Tensor:
    """log(1 + exp(−y·f)), for labels −1 and +1. Each column is a label of its own."""
    f, y = _paired("logistic_loss", prediction, target)
    require(
        abs(y) == 1,
        "logistic_loss takes labels −1 and +1; for 0 and 1, pass 2 * y - 1 or use "
        "binary_cross_entropy_with_logits",
    )
    return _reduce(
        (-y * f).softplus(), reduction, sample_weight, _two_class_weights(class_weight, y)
    )


def cross_entropy(
    prediction: Any,
    target: Any,
    reduction: str = "mean",
    *,
    class_weight: Any = None,
    sample_weight: Any = None,
    axis: int | None = None,
) -> Tensor:
    """−Σₖ yₖ log softmax(prediction)ₖ for each row of logits.

    `target` is a class index per row, or rows of probabilities, one-hot or soft. For logits of
    three or more axes, `axis` says where the classes are if the shapes leave it in doubt.
    """
    logits, y = as_floats(prediction), as_tensor(target)
    if logits.ndim > 2 or axis is not None:
        axis = _class_axis(logits.shape, y.shape) if axis is None else axis
        y = autograd.moveaxis(y, axis, -1) if y.ndim == logits.ndim else y
        logits = autograd.moveaxis(logits, axis, -1)
    shape = logits.shape
    if not shape or shape[-1] < 2:
        raise ShapeError(
            f"cross_entropy needs a column of logits per class, at least two, not shape {shape}. "
            "With one output for two classes, use binary_cross_entropy_with_logits"
        )
    if y.shape == shape:
        log_p = logits.log_softmax()
        y = y.astype(logits.dtype)
        message = "cross_entropy takes class indices, or rows of probabilities that sum to 1"
        require(y >= 0, message)
        require(abs(y.sum(-1) - 1) < 0.02, message)
        # A class that is ruled out by a logit of −inf costs nothing unless it is the target.
        terms = y * autograd.where((y > 0) | log_p.isfinite(), log_p, 0)
        if class_weight is None:
            return _reduce(-terms.sum(-1), reduction, sample_weight)
        weights = _weights("class_weight", class_weight, shape[-1], logits)
        row_weights = (y * weights).sum(-1)
        losses = -_divide((terms * weights).sum(-1), row_weights)
        return _reduce(losses, reduction, sample_weight, row_weights)
    message, rows = _label_message(shape[-1]), shape[:-1]
    labels = y if y.shape == rows else _one_per_row(y, shape)
    is_usual = class_weight is None and sample_weight is None and reduction == "mean"
    if is_usual and len(rows) == 1 and rows[0]:
        return pick_sum(logits.log_softmax(), labels, -rows[0], message=message)
    if labels.dtype.kind == "f":
        require((labels == labels.floor()) & (labels < shape[-1]), message)
    autograd.require_between(labels, 0, shape[-1] - 1, message)
    labels = labels.astype(np.int64)
    places = labels + np.arange(0, logits.size, shape[-1]).reshape(rows)
    chosen = logits.log_softmax().ravel()[places]
    if class_weight is None:
        return _reduce(-chosen, reduction, sample_weight)
    weights = _weights("class_weight", class_weight, shape[-1], logits)[labels]
    return _reduce(autograd.where(weights > 0, -chosen, 0), reduction, sample_weight, weights)


def _class_axis(logits: tuple[int, ...], target: tuple[int, ...]) -> int:
    """Sequences have their classes last, and images on axis 1. The labels' shape tells which."""
    last, second = target == logits[:-1], target == (logits[0], *logits[2:])
    if last == second:
        raise ShapeError(
            f"cross_entropy cannot tell which axis of logits {logits} holds the classes, given "
            f"targets {target}; pass axis=-1 or axis=1"
        )
    return -1 if last else 1


def _one_per_row(labels: Tensor, logits: tuple[int, ...]) -> Tensor:
    """Labels that came as a column."""
    if labels.shape != (*logits[:-1], 1):
        raise ShapeError(
            f"cross_entropy of logits {logits} needs labels of shape {logits[:-1]} or "
            f"probabilities of shape {logits}, not {labels.shape}"
        )
    return labels.reshape(logits[:-1])


@functools.cache
def _label_message(classes: int) -> str:
    return (
        f"cross_entropy has logits for {classes} classes, so each label must be a whole number "
        f"from 0 to {classes - 1}"
    )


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


def _weights(name: str, given: Any, count: int, like: Tensor) -> Tensor:
    if isinstance(given, dict):
        if unknown := [key for key in given if key not in range(count)]:
            raise ValueError(f"{name} has keys {unknown}, which are not from 0 to {count - 1}")
        given = [given.get(index, 1.0) for index in range(count)]
    weights = as_tensor(given).astype(like.dtype)
    if weights.shape not in ((count,), (count, 1)):
        raise ShapeError(f"{name} needs {count} weights, not shape {weights.shape}")
    require((weights >= 0) & weights.isfinite(), f"each {name} must be at least 0 and finite")
    return weights.ravel()


def _two_class_weights(class_weight: Any, y: Tensor) -> Tensor | None:
    """Each target's weight, from the pair (negative class, positive class)."""
    if class_weight is None:
        return None
    negative, positive = _weights("class_weight", class_weight, 2, y)
    return negative + (positive - negative) * y.relu()  # relu turns the label −1 into 0


def _divide(total: Tensor, weight: Tensor) -> Tensor:
    """What has no weight at all costs nothing."""
    return total / autograd.where(weight > 0, weight, 1)


def _reduce(
    losses: Tensor, reduction: str, sample_weight: Any, weights: Tensor | None = None
) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f'reduction is "mean", "sum" or "none", not {reduction!r}')
    if sample_weight is not None:
        per_row = _weights(
            "sample_weight", sample_weight, len(losses) if losses.ndim else 1, losses
        )
        per_row = per_row.reshape(losses.shape[:1] + (1,) * (losses.ndim - 1))
        weights = per_row if weights is None else weights * per_row
    if weights is not None:
        losses = losses * weights
    if reduction != "mean":
        return losses.sum() if reduction == "sum" else losses
    if not losses.size:
        raise ValueError("a mean loss needs at least one row, and this batch has none")
    if weights is None:
        return losses.mean() if losses.ndim else losses
    return _divide(losses.sum(), weights.sum() * (losses.size // weights.size))
