"""Wrote the pickles in v0_3_0. It is run once, in a checkout of that release."""

import gzip
import pickle
import sys
from pathlib import Path

import numpy as np

import autograd
import nn
import optim
from autograd import Tensor
from tests.releases.rules import negated

X = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
Y = np.array([0, 1, 1, 0, 1, 0])


def step(model, optimizer, schedule):
    optimizer.zero_grad()
    nn.cross_entropy(model(X), Y).backward()
    optimizer.step()
    schedule.step()


def training_run(kind):
    """A run as it stands after two steps, and its weights after two more."""
    autograd.manual_seed(0)
    model = nn.MLP([3, 4, 2], batch_norm=True)
    optimizer = kind(model.parameters(), lr=0.1)
    run = model, optimizer, optim.CosineAnnealingLR(optimizer, 10)
    step(*run), step(*run)
    saved = pickle.dumps(run)
    step(*run), step(*run)
    return saved, model.state_dict()


def graph():
    w = Tensor(X, requires_grad=True, name="w")
    own = autograd.primitive(np.negative, negated, name="own")
    loss = nn.cross_entropy(w[:, :2].relu() * 2, Y) + own(w).mean_square() + w[0, 0] * w[1, 1]
    loss.backward()
    return w, loss, w.data, autograd.maximum, Tensor(np.float16([300, 400]))


def large_optimizer():
    """From 100,000 numbers, an optimizer of that release held a compiled function."""
    w = Tensor(np.zeros(100_000, np.float32), requires_grad=True)
    optimizer = optim.SGD([w], lr=0.5, momentum=0.5)
    optimizer._fused_step.backend = "numpy"
    w.sum().backward()
    optimizer.step()
    return optimizer


if __name__ == "__main__":
    kinds = optim.SGD, optim.Adam, optim.AdamW, optim.Adagrad, optim.Adadelta, optim.RMSprop
    autograd.manual_seed(7)
    draws = [autograd.random.normal(3).numpy(), autograd.random.bernoulli(0.5, 9).numpy()]
    draws += [autograd.random.permutation(5), autograd.random.uniform(2, np.float32).numpy()]
    contents = {
        "runs": {kind.__name__: training_run(kind) for kind in kinds},
        "graph": graph(),
        "large_optimizer": large_optimizer(),
        "draws": draws,
    }
    for name, content in contents.items():
        Path(sys.argv[1], f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(content)))
