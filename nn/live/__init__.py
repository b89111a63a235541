"""`playground`: train a small network in a notebook, and watch it learn.

`run` holds the data, the model and the optimizer. `frames` turns a run into what the browser
draws, `widget` carries it there, and `page/` draws it. Only `widget` needs Jupyter.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import autograd
from nn.live.datasets import own_table
from nn.live.run import Run
from nn.live.settings import OWN_DATA, Settings

if TYPE_CHECKING:
    from nn.live.widget import Playground

__all__ = ["playground"]


def playground(
    data: Any = Settings.data,
    *,
    features: Sequence[str] = Settings.features,
    hidden: Sequence[int] = Settings.hidden,
    activation: str = Settings.activation,
    init: str = Settings.init,
    optimizer: str = Settings.optimizer,
    lr: float = Settings.lr,
    batch_size: int = Settings.batch_size,
    l1: float = Settings.l1,
    l2: float = Settings.l2,
    dropout: float = Settings.dropout,
    batch_norm: bool = Settings.batch_norm,
    points: int = Settings.points,
    noise: float = Settings.noise,
    train_share: float = Settings.train_share,
    seed: int = Settings.seed,
    epochs: int = 0,
) -> "Playground":
    """A notebook widget that trains a network with this engine, and draws it as it learns.

    `data` is "circle", "xor", "blobs", "moons", "spiral", "plane" or "bumps", or your own `(x, y)`
    with two columns in `x`. The other arguments are where the controls start, and the network
    trains for `epochs` before it is shown. The widget's `.model` is the live model, and its
    `.code` is a program that repeats the run.
    """
    autograd.import_extra("anywidget", "nn.playground", extra="course")
    from nn.live.widget import Playground

    own = None if isinstance(data, str) else own_table(data)
    settings = Settings(
        data=data if own is None else OWN_DATA,
        features=features,
        hidden=hidden,
        activation=activation,
        init=init,
        optimizer=optimizer,
        lr=lr,
        batch_size=batch_size,
        l1=l1,
        l2=l2,
        dropout=dropout,
        batch_norm=batch_norm,
        points=points,
        noise=noise,
        train_share=train_share,
        seed=seed,
    )
    run = Run(settings, own)
    run.train(epochs)
    return Playground(run)
