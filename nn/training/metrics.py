"""Scores to report while training. Any function of (prediction, target) arrays is one."""

from typing import Any

import numpy as np

from autograd import ShapeError
from nn.data import checked_pair, shaped_like


def accuracy(prediction: Any, target: Any, *, threshold: float | None = None) -> float:
    """The share of labels that a model's outputs get right.

    With a column per class, the largest output is the answer; `target` is class indices or
    one-hot rows. With one output, or one per label, an output above `threshold` means the
    positive label (1, against 0 or −1). The default is 0 for logits, and 0.5 if every output
    lies between 0 and 1.
    """
    scores, labels = checked_pair(prediction, target, ("prediction", "target"))
    labels = shaped_like(labels, scores)
    if labels.shape != scores.shape:
        if labels.shape not in (scores.shape[:-1], (*scores.shape[:-1], 1)):
            raise ShapeError(
                f"accuracy cannot pair outputs of shape {scores.shape} with labels {labels.shape}"
            )
        return float(np.mean(scores.argmax(-1) == labels.reshape(scores.shape[:-1])))
    several = scores.ndim > 1 and scores.shape[-1] > 1
    if several and threshold is None and labels.min() >= 0 and np.allclose(labels.sum(-1), 1):
        return float(np.mean(scores.argmax(-1) == labels.argmax(-1)))
    if labels.max() > 1:
        raise ValueError(
            "accuracy takes a model's outputs, with a column per class, not predicted classes; "
            "for those, write (predicted == target).mean()"
        )
    if threshold is None:
        threshold = 0.5 if scores.min() >= 0 and scores.max() <= 1 else 0.0
    return float(np.mean((scores > threshold) == (labels > 0.5)))
