"""How far predictions are from their targets.

`reduction` is "mean", "sum" or "none". `sample_weight` has a weight per row, and `class_weight` one
per class. With weights the mean is a weighted one, so a weight of 2 counts a row twice, and a
weight of 0 leaves it out, even if its loss is infinite.
"""

from nn.losses.categorical import cross_entropy
from nn.losses.elementwise import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    huber_loss,
    logistic_loss,
    mae_loss,
    mse_loss,
)

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "huber_loss",
    "logistic_loss",
    "mae_loss",
    "mse_loss",
]
