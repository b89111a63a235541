"""Scores to report while training. Any function of (prediction, target) arrays is one."""

import functools
import math
from typing import Any

import numpy as np

from autograd import ShapeError
from nn.data import checked_pair, shaped_like
from nn.losses import binary_cross_entropy, binary_cross_entropy_with_logits, logistic_loss


def accuracy(
    prediction: Any, target: Any, *, threshold: float | None = None, ignore_index: int = -100
) -> float:
    """The share of labels that a model's outputs get right.

    With a column per class, the largest output is the answer; `target` is class indices or
    one-hot rows. With one output, or one per label, an output above `threshold` means the
    positive label (1, against 0 or −1). It is 0 unless given, which suits logits; pass 0.5 for
    probabilities. Outputs that could be either are refused. As a metric of `fit`, it takes the
    threshold that goes with the loss. Class indices that equal `ignore_index` do not count.
    """
    scores, labels = checked_pair(prediction, target, ("prediction", "target"))
    labels = shaped_like(labels, scores)
    if labels.shape != scores.shape:
        if labels.shape not in (scores.shape[:-1], (*scores.shape[:-1], 1)):
            raise ShapeError(
                f"accuracy cannot pair outputs of shape {scores.shape} with labels {labels.shape}"
            )
        labels = labels.reshape(scores.shape[:-1])
        right = (scores.argmax(-1) == labels)[labels != ignore_index]
        return float(right.mean()) if right.size else math.nan
    several = scores.ndim > 1 and scores.shape[-1] > 1
    if several and threshold is None and labels.min() >= 0 and np.allclose(labels.sum(-1), 1):
        return float(np.mean(scores.argmax(-1) == labels.argmax(-1)))
    if labels.max() > 1:
        raise ValueError(
            "accuracy takes a model's outputs, with a column per class, not predicted classes; "
            "for those, write (predicted == target).mean()"
        )
    could_be_probabilities = scores.min() >= 0 and scores.max() <= 1
    if threshold is None and could_be_probabilities and ((scores > 0) != (scores > 0.5)).any():
        raise ValueError(
            "accuracy cannot tell whether outputs that all lie between 0 and 1 are probabilities "
            "or logits; pass threshold=0.5 for probabilities, or threshold=0 for logits"
        )
    return float(np.mean((scores > (threshold or 0)) == (labels > 0.5)))


def suited_to(loss: Any, metric: Any) -> Any:
    """`accuracy` with the threshold, or the label to ignore, that one of our losses implies."""
    function = getattr(loss, "func", loss)  # inside a `functools.partial`
    ignored = getattr(loss, "keywords", {}).get("ignore_index")
    if metric is accuracy and ignored is not None:
        return functools.partial(accuracy, ignore_index=ignored)
    if metric is accuracy and function is binary_cross_entropy:
        return functools.partial(accuracy, threshold=0.5)
    if metric is accuracy and function in (binary_cross_entropy_with_logits, logistic_loss):
        return functools.partial(accuracy, threshold=0.0)
    return metric
