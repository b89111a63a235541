"""The loss for choosing one of several classes."""

from typing import Any

import numpy as np

import autograd
from autograd import ShapeError, Tensor, as_tensor, pick_sum, require
from nn.layers.common import as_floats
from nn.losses.common import checked_weights, reduce, warn_if_squashed, weighted


def cross_entropy(
    prediction: Any,
    target: Any,
    reduction: str = "mean",
    *,
    class_weight: Any = None,
    sample_weight: Any = None,
    axis: int | None = None,
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
) -> Tensor:
    """−Σₖ yₖ log softmax(prediction)ₖ for each row of logits.

    `target` is a class index per row, or rows of probabilities, one-hot or soft. For logits of
    three or more axes, `axis` says where the classes are if the shapes leave it in doubt. Rows
    labelled `ignore_index`, such as padding, do not count. `label_smoothing` spreads that share of
    each target evenly over the classes.
    """
    warn_if_squashed("cross_entropy", prediction, "softmax")
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing lies between 0 and 1, not {label_smoothing}")
    logits, y = _classes_last(as_floats(prediction), as_tensor(target), axis)
    log_p, classes = logits.log_softmax(), logits.shape[-1]
    is_plain = class_weight is sample_weight is ignore_index is None and not label_smoothing
    if is_plain and reduction == "mean" and y.shape != logits.shape and y.size:
        return pick_sum(*_as_rows(log_p, y), -y.size, message=_label_message(classes))
    weights = None
    if class_weight is not None:
        weights = checked_weights("class_weight", class_weight, classes, logits)

    kept = None
    if y.shape == logits.shape:
        y = _checked_probabilities(y.astype(logits.dtype), ignore_index)
        shares = y if weights is None else y * weights
        losses = -weighted(log_p, shares).sum(-1)
        counts = None if weights is None else shares.sum(-1)
    else:
        if ignore_index is not None:
            kept = y != ignore_index
            y = autograd.where(kept, y, 0)
        labels = _checked_labels(y, classes)
        table, column = _as_rows(log_p, labels)
        losses = -table[np.arange(labels.size), column].reshape(labels.shape)
        counts = None if weights is None else weights[labels]
        losses = losses if counts is None else weighted(losses, counts)

    if label_smoothing:
        own = (1 - label_smoothing) * losses if label_smoothing < 1 else 0
        every = log_p if weights is None else weighted(log_p, weights)
        losses = own - label_smoothing * every.mean(-1)
    if kept is not None:
        losses = autograd.where(kept, losses, 0)
        counts = kept.astype(logits.dtype) if counts is None else counts * kept
    return reduce(losses, reduction, sample_weight, counts)


def _classes_last(logits: Tensor, y: Tensor, axis: int | None) -> tuple[Tensor, Tensor]:
    """Logits (..., classes), with probabilities of that shape or labels of shape (...)."""
    if logits.ndim > 2 or axis is not None:
        axis = _class_axis(logits.shape, y.shape) if axis is None else axis
        y = autograd.moveaxis(y, axis, -1) if y.ndim == logits.ndim else y
        logits = autograd.moveaxis(logits, axis, -1)
    shape, rows = logits.shape, logits.shape[:-1]
    if not shape or shape[-1] < 2:
        raise ShapeError(
            f"cross_entropy needs a column of logits per class, at least two, not shape {shape}. "
            "With one output for two classes, use binary_cross_entropy_with_logits"
        )
    if y.shape not in (shape, rows, (*rows, 1)):
        raise ShapeError(
            f"cross_entropy of logits {shape} needs labels of shape {rows} or probabilities of "
            f"shape {shape}, not {y.shape}"
        )
    return logits, y.reshape(rows) if y.shape == (*rows, 1) else y


def _class_axis(logits: tuple[int, ...], target: tuple[int, ...]) -> int:
    """Sequences have their classes last, and images on axis 1. The labels' shape tells which."""
    last, second = target == logits[:-1], target == (logits[0], *logits[2:])
    if last == second:
        raise ShapeError(
            f"cross_entropy cannot tell which axis of logits {logits} holds the classes, given "
            f"targets {target}; pass axis=-1 or axis=1"
        )
    return -1 if last else 1


def _as_rows(log_p: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """A matrix, and a label for each of its rows."""
    if labels.ndim == 1:
        return log_p, labels
    return log_p.reshape(labels.size, log_p.shape[-1]), labels.ravel()


def _checked_probabilities(y: Tensor, ignore_index: int | None) -> Tensor:
    if ignore_index is not None and ignore_index >= 0:
        raise ValueError("ignore_index needs class indices; with probabilities, use sample_weight")
    message = "cross_entropy takes class indices, or rows of probabilities that sum to 1"
    require(y >= 0, message)
    require(abs(y.sum(-1) - 1) < 0.02, message)
    return y


def _checked_labels(y: Tensor, classes: int) -> Tensor:
    if y.dtype.kind == "f":
        require((y == y.floor()) & (y < classes), _label_message(classes))
    autograd.require_between(y, 0, classes - 1, _label_message(classes))
    return y.astype(np.int64)


def _label_message(classes: int) -> str:
    return (
        f"cross_entropy has logits for {classes} classes, so each label must be a whole number "
        f"from 0 to {classes - 1}"
    )
