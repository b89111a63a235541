"""Between epochs, `fit` inspects the step again only if its watch has seen a change."""

import functools
import types

import numpy as np
import pytest

import nn
import optim
from nn.training.safety import Inspection

SCALE = 1.0


def world():
    class Net(nn.Module):
        def __init__(self):
            self._parts = {"first": [nn.Linear(2, 2)], "second": []}
            self.body = nn.MLP([2, 3, 2], dropout=0.1)

        def forward(self, x):
            return self.body(x)

    class Slotted:
        __slots__ = ("factor",)

    factor, slotted, table = 1, Slotted(), np.ones(2)
    slotted.factor = 1.0
    options, settings = types.SimpleNamespace(power=2), {"a": 1.0}
    left, right = [1.0], []

    def loss(prediction, target, shift=0, *, offset=0):
        number = SCALE * factor * slotted.factor * settings["a"] * sum(left) + sum(right)
        return (number * table * prediction + shift + offset).mean() ** options.power

    def set_factor(value):
        nonlocal factor
        factor = value

    model = Net()
    optimizer, partial = optim.Adam(model.parameters()), functools.partial(loss, shift=1)
    return types.SimpleNamespace(**locals())


CHANGES = {
    "a layer's setting": lambda w: setattr(w.model.body[2], "p", 0.5),
    "a layer's mode": lambda w: w.model.body[2].eval(),
    "a new layer": lambda w: w.model.body.append(nn.ReLU()),
    "a deeply held layer": lambda w: w.model._parts["second"].append(nn.ReLU()),
    "a method": lambda w: setattr(w.Net, "forward", lambda self, x: x),
    "a method of one object": lambda w: setattr(w.model, "forward", print),
    "a class": lambda w: setattr(w.model, "__class__", nn.ReLU),
    "an outer variable": lambda w: w.set_factor(1.0),
    "a global": lambda w: globals().update(SCALE=SCALE + 1),
    "a slot": lambda w: setattr(w.slotted, "factor", 2.0),
    "a namespace": lambda w: setattr(w.options, "power", 3),
    "a key": lambda w: w.settings.update(b=w.settings.pop("a")),
    "a moved item": lambda w: w.right.append(w.left.pop()),
    "an array": lambda w: w.table.fill(2),
    "a default": lambda w: w.loss.__kwdefaults__.update(offset=1),
    "a partial": lambda w: w.partial.keywords.update(shift=2),
    "the optimizer": lambda w: setattr(w.optimizer, "eps", 0.1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_watch_sees_a_change_but_not_training(change):
    w = world()

    def train():
        w.partial(w.model(np.ones((4, 2))), None).backward()
        w.optimizer.step()

    train()  # a module notes some things on its first call
    inspection = Inspection([w.model, w.partial, w.optimizer])
    assert inspection.objection is None
    train()
    w.optimizer.lr = 0.5
    assert not inspection.watch.saw_change()
    CHANGES[change](w)
    assert inspection.watch.saw_change()
