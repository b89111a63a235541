import copy
import json
import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import autograd
import nn
import optim
from autograd import Tensor

METHODS = [
    optim.SGD,
    partial(optim.SGD, momentum=0.9, nesterov=True),
    optim.Adagrad,
    optim.RMSprop,
    optim.Adadelta,
    optim.Adam,
    optim.AdamW,
]


def walk(make, gradients, run=lambda step: step):
    """Where w = 1 is after each of these gradients."""
    w = Tensor(1.0, requires_grad=True)
    optimizer = make([w])

    def step(g):
        optimizer.zero_grad()
        (w * g).backward()
        optimizer.step()
        return w.detach()

    step = run(step)
    return [step(np.array(float(g))).item() for g in gradients]


FIRST_STEP = (1e-6 / (0.4 + 1e-6)) ** 0.5 * 2
SECOND_STEP = ((0.1 * FIRST_STEP**2 + 1e-6) / (0.46 + 1e-6)) ** 0.5
ADAM_STEP = (0.28 / 0.19) / (0.004996 / 0.001999) ** 0.5


@pytest.mark.parametrize(
    ("make", "steps"),
    [
        (partial(optim.SGD, lr=0.1), [0.2, 0.1]),
        # Subtracting g and then subtracting v would climb.
        (partial(optim.SGD, lr=0.1, momentum=0.9), [0.2, 0.28]),
        (partial(optim.SGD, lr=0.1, momentum=0.9, nesterov=True), [0.38, 0.352]),
        # Without the current g in s, the first step would be 0.01·2/ε.
        (optim.Adagrad, [0.01, 0.01 / 5**0.5]),
        (partial(optim.RMSprop, alpha=0.75), [0.02, 0.01]),
        (optim.Adadelta, [FIRST_STEP, SECOND_STEP]),
        (partial(optim.Adam, lr=0.1), [0.1, 0.1 * ADAM_STEP]),
        (partial(optim.AdamW, lr=0.1, weight_decay=1), [0.2, 0.08 + 0.1 * ADAM_STEP]),
    ],
)
def test_two_steps_by_hand(run, make, steps):
    assert walk(make, [2, 1], run) == pytest.approx(1 - np.cumsum(steps), abs=1e-8)


def test_adam_adds_eps_after_the_correction(run):
    assert walk(partial(optim.Adam, lr=0.1, eps=1), [1], run) == pytest.approx([0.95])


@given(st.lists(st.floats(0.1, 10), min_size=1, max_size=6), st.floats(1, 100))
def test_adaptive_methods_ignore_the_scale_of_the_loss(gradients, scale):
    for make in (optim.Adagrad, optim.RMSprop, optim.Adam):
        assert walk(make, np.multiply(gradients, scale)) == pytest.approx(walk(make, gradients))


def test_a_parameter_without_a_gradient_is_skipped_and_its_steps_are_not_counted(run):
    a, b = nn.Parameter(1.0), nn.Parameter(1.0)
    optimizer = optim.AdamW([a, b], lr=0.1, weight_decay=0)

    def step(both):
        optimizer.zero_grad()
        (a + b if both else 2 * a).backward()
        optimizer.step()

    step = run(step)
    step(False)
    step(False)
    assert b.item() == 1
    step(True)
    assert b.item() == pytest.approx(0.9)
    assert b.dtype == np.float32


def test_the_rate_can_change_inside_and_outside_a_step_without_tracing_again(backend):
    w, traces = Tensor(0.0, requires_grad=True), []
    optimizer = optim.SGD([w], lr=1)

    @partial(autograd.compile, backend=backend)
    def step():
        traces.append(None)
        optimizer.zero_grad()
        (-w).backward()
        optimizer.step()
        optimizer.lr *= 0.5

    step()
    step()
    count, optimizer.lr = len(traces), 10
    step()
    assert (w.item(), optimizer.lr, len(traces)) == (11.5, 5, count)
    assert type(optimizer.lr) is float


def train(model, optimizer, steps):
    x = np.random.default_rng(0).normal(size=(8, 3))
    for _ in range(steps):
        optimizer.zero_grad()
        nn.mse_loss(model(x), x[:, 0]).backward()
        optimizer.step()


@pytest.mark.parametrize("make", METHODS)
def test_resuming_from_a_state_is_the_same_as_not_stopping(make):
    model, twin = nn.MLP([3, 4, 1]), nn.MLP([3, 4, 1])
    optimizer, resumed = make(model.parameters(), lr=0.02), make(twin.parameters(), lr=0.5)
    train(model, optimizer, 3)
    twin.load_state_dict(model.state_dict())
    state = optimizer.state_dict()
    train(model, optimizer, 3)
    resumed.load_state_dict(
        {k: v if isinstance(v, np.ndarray) else json.loads(json.dumps(v)) for k, v in state.items()}
    )
    train(twin, resumed, 3)
    np.testing.assert_equal(twin.state_dict(), model.state_dict())


def test_another_optimizers_state_is_refused():
    optimizer = optim.Adam(nn.Linear(2, 2).parameters())
    with pytest.raises(ValueError, match="SGD"):
        optimizer.load_state_dict(optim.SGD(optimizer.parameters).state_dict())
    with pytest.raises(ValueError, match=r"0\.mean has shape"):
        optimizer.load_state_dict(optim.Adam(nn.Linear(3, 2).parameters(), lr=1).state_dict())
    assert optimizer.lr == 1e-3


def test_state_follows_a_converted_model(run):
    model = nn.Linear(1, 1, bias=False)
    optimizer = optim.Adam(model.parameters(), lr=0.1)
    start = model.astype(np.float64).weight.item()

    def step():
        optimizer.zero_grad()
        model.weight.sum().backward()
        optimizer.step()

    step = run(step)
    step()
    step()
    assert model.weight.item() == pytest.approx(start - 0.2 / (1 + 1e-8), abs=1e-13)
    assert optimizer.state_dict()["0.mean"].dtype == np.float64


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda w: optim.SGD([]), "no parameters"),
        (lambda w: optim.SGD(nn.Linear(1, 1)), r"model.parameters\(\)"),
        (lambda w: optim.SGD([{"params": [w]}]), "one optimizer for each"),
        (lambda w: optim.SGD([2 * w]), "leaf"),
        (lambda w: optim.SGD([w], lr=-1), "lr"),
        (lambda w: optim.SGD([w], lr=np.nan), "lr"),
        (lambda w: optim.SGD([w], nesterov=True), "momentum"),
        (lambda w: optim.Adam([w], betas=(0.9, 1)), "betas"),
        (lambda w: optim.Adam([w], weight_decay=0.1), "weight_decay"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make(nn.Parameter(1.0))


def test_clipping_scales_all_gradients_together(run):
    a, b, unused = nn.Parameter(0.0), nn.Parameter([0.0]), nn.Parameter(0.0)

    def clipped(scale):
        a.grad = b.grad = None
        (scale * (3 * a + 4 * b.sum())).backward()
        return optim.clip_grad_norm([a, b, unused, a], 1.0)

    clipped = run(clipped)
    for scale, expected in ((0.1, [0.3, 0.4]), (2, [0.6, 0.8]), (1e30, [0.6, 0.8]), (0, [0, 0])):
        assert clipped(np.array(scale, np.float32)).item() == pytest.approx(5 * scale)
        assert [a.grad.item(), b.grad.item()] == pytest.approx(expected)
    assert unused.grad is None


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda o: pickle.loads(pickle.dumps(o))])
def test_a_large_optimizer_can_be_copied_and_converted_between_steps(clone):
    def step(optimizer):
        optimizer.zero_grad()
        optimizer.parameters[0].sum().backward()
        optimizer.step()

    first = optim.Adam([nn.Parameter(np.zeros(100_000, np.float32))], lr=0.1)
    step(first)
    second = clone(first)
    second.parameters[0].convert(np.float64)
    step(second)
    step(second)
    np.testing.assert_allclose(first.parameters[0].data, -0.1, rtol=1e-5)
    np.testing.assert_allclose(second.parameters[0].data, -0.3, rtol=1e-5)
