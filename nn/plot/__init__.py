"""Matplotlib pictures of models and of training.

Each takes an optional `ax`, and returns the axes that it drew on. Where a picture can compare
several things, pass a dict from each one's label to the thing.
"""

from nn.plot.boundary import decision_boundary
from nn.plot.curves import history, size_curve
from nn.plot.distributions import histograms
from nn.plot.landscape import loss_curve, loss_surface
from nn.plot.layers import activation_spread, activations, gradient_sizes

__all__ = [
    "activation_spread",
    "activations",
    "decision_boundary",
    "gradient_sizes",
    "histograms",
    "history",
    "loss_curve",
    "loss_surface",
    "size_curve",
]
