"""Optimizers: each is one short rule that turns gradients into new weights."""

import autograd

if not getattr(autograd, "IS_GLASSGRAD", False):
    raise ImportError(
        "optim needs glassgrad's `autograd`, but Python found another project of that name at "
        f"{autograd.__file__}. Run `import glassgrad` first, or `pip uninstall autograd`"
    )

from optim.adadelta import Adadelta
from optim.adagrad import Adagrad
from optim.adam import Adam, AdamW
from optim.clipping import clip_grad_norm
from optim.optimizer import Optimizer
from optim.rmsprop import RMSprop
from optim.schedules import CosineAnnealingLR, ExponentialLR, Schedule, StepLR, WarmupLR
from optim.sgd import SGD


def __getattr__(name: str) -> object:
    raise autograd.no_such_name("optim", name)


__all__ = [
    "SGD",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "CosineAnnealingLR",
    "ExponentialLR",
    "Optimizer",
    "RMSprop",
    "Schedule",
    "StepLR",
    "WarmupLR",
    "clip_grad_norm",
]
