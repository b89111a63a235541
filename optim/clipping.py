"""Limiting the size of a step."""

import numpy as np

import autograd
from autograd import Tensor
from optim.checks import distinct_leaves
from optim.optimizer import Parameters


def clip_grad_norm(parameters: Parameters, max_norm: float) -> Tensor:
    """Scale the gradients down together, so that their joint length is at most `max_norm`.

    Call it between `backward()` and `step()`. It returns the length that they had.
    """
    autograd.require(max_norm >= 0, "max_norm must be at least 0")
    gradients = {w: g for w in distinct_leaves(parameters) if (g := w.grad) is not None}
    # In float64, because the squares of exploding gradients overflow float32.
    wide = [g.astype(np.float64) for g in gradients.values()]
    norm = autograd.sqrt(sum((g * g).sum() for g in wide))
    scale = autograd.minimum(max_norm / (norm + 1e-6), 1.0)
    for w, g in gradients.items():
        w.grad = g * scale.astype(g.dtype)
        w.grad.serial = g.serial  # it is still the same sum, for the warning about zero_grad
    return norm
