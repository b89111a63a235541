"""The usual mistakes get a warning or an error that gives the fix. Right code gets none."""

import warnings

import numpy as np
import pytest

import autograd
import nn
import optim
from autograd import Tensor

X = np.random.default_rng(0).normal(size=(4, 2)).astype(np.float32)


def warnings_of(step, steps=5):
    """With Python's default filter, as a user has it."""
    model = nn.Linear(2, 2)
    optimizer, state = optim.SGD(model.parameters(), lr=0.01), [Tensor(X)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(steps):
            step(model, optimizer, state)
    assert {warning.filename for warning in caught} <= {__file__}
    return [str(warning.message) for warning in caught]


def forgets_zero_grad(model, optimizer, state):
    model(X).sum().backward()
    optim.clip_grad_norm(model.parameters(), 1.0)
    optimizer.step()


def zeroes_too_late(model, optimizer, state):
    model(X).sum().backward()
    optimizer.zero_grad()
    optimizer.step()


def carries_state(model, optimizer, state):
    optimizer.zero_grad()
    state[0] = model(state[0]).tanh()
    state[0].sum().backward()
    optimizer.step()


@pytest.mark.parametrize(
    ("step", "fix"),
    [(forgets_zero_grad, "zero_grad()"), (zeroes_too_late, "backward"), (carries_state, "detach")],
)
def test_a_mistake_warns_once(step, fix):
    (message,) = warnings_of(step)
    assert fix in message


def accumulates(model, optimizer, state):
    state.append(None)
    for _ in state:
        model(X).sum().backward()
    optimizer.step()
    model.zero_grad()


def zeroes_in_place(model, optimizer, state):
    model(X).sum().backward()
    optimizer.step()
    for p in model.parameters():
        p.grad *= 0


def sets_gradients(model, optimizer, state):
    for p in model.parameters():
        p.grad = 1
    optimizer.step()
    optimizer.step()


def truncates(model, optimizer, state):
    state[0] = state[0].detach()
    carries_state(model, optimizer, state)


def plays_a_gan(generator, optimizer, state):
    if len(state) == 1:
        state += [critic := nn.Linear(2, 1), optim.Adam(critic.parameters())]
    _, critic, critics_optimizer = state
    fake = generator(X)
    for _ in range(3):
        critics_optimizer.zero_grad()
        (critic(fake) - critic(X)).mean().backward()
        critics_optimizer.step()
    optimizer.zero_grad()
    (-critic(fake)).mean().backward()
    optimizer.step()


@pytest.mark.parametrize(
    "step", [accumulates, zeroes_in_place, sets_gradients, truncates, plays_a_gan]
)
def test_right_code_never_warns(step):
    assert warnings_of(step) == []


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("x.view(-1)", "reshape"),
        ("x.unsqueeze(0)", "expand_dims"),
        ("x.masked_fill(x > 0, 0)", "autograd.where"),
        ("x.sum(dim=0)", "axis="),
        ("x.mean(0, keepdim=True)", "keepdims="),
        ("autograd.softmax(x, dim=0)", "axis="),
        ("autograd.stack([x], dim=0)", "axis="),
        ("x.size(0)", "x.shape"),
        ("autograd.cat([x])", "concatenate"),
        ("nn.CrossEntropyLoss()", "nn.cross_entropy"),
        ("nn.ModuleList([])", "plain list"),
        ("nn.Linear(1, 1).to('cpu')", "astype"),
        ("optim.lr_scheduler.StepLR", "optim.StepLR"),
    ],
)
def test_pytorchs_spellings_give_ours(theirs, ours):
    with pytest.raises((AttributeError, TypeError), match=f"PyTorch's spelling.*{ours}"):
        eval(theirs, {"x": Tensor(X), "autograd": autograd, "nn": nn, "optim": optim})


def test_size_is_otherwise_a_plain_number():
    x = Tensor(X)
    results = [x / x.size, X / x.size, X[0, 0] / x.size, np.maximum(x, x.size), x.ravel()[: x.size]]
    assert {result.dtype for result in results} == {np.dtype(np.float32)}
    assert (x.size, repr(x.size), hasattr(x, "view")) == (8, "8", False)
