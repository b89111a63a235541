"""`+=` and `no_grad` mean the same with a graph, without one, frozen and compiled."""

import asyncio
import contextlib
import operator
import threading

import numpy as np
import pytest

import autograd
import nn
from autograd import Tensor, no_grad

X = np.random.default_rng(0).normal(size=(3, 2)).astype(np.float32)


class Layer(nn.Module):
    def __init__(self, body):
        self.linear, self.body = nn.Linear(2, 2), body
        self.start, self.count = Tensor(np.ones((3, 2), np.float32)), Tensor(0.0)

    def forward(self, x):
        return self.body(self, x)


def aliased_result(self, x):
    kept = [h := x * 2]
    h += self.linear(h)
    return h * kept[0]


def changed_argument(self, x):
    kept = x
    x += 1
    x += self.linear.bias
    return x * kept


def started_from_a_buffer(self, x):
    h = self.start
    h += self.linear(x)
    return h * self.start


def counted(self, x):
    for buffer in [self.count]:
        buffer += 1
        buffer += 0 * x.detach().sum()
    return self.linear(x)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("context", [contextlib.nullcontext, no_grad])
@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (aliased_result, lambda f, x: (2 * x + f(2 * x)) * 2 * x),
        (changed_argument, lambda f, x: (x + 1 + f(0 * x)) * x),
        (started_from_a_buffer, lambda f, x: 1 + f(x)),
        (counted, lambda f, x: f(x)),
    ],
)
def test_a_forward_has_one_meaning(body, expected, context, frozen, run):
    model, x = Layer(body), Tensor(X)
    weight, bias = (p.numpy() for p in model.parameters())
    for p in model.parameters():
        p.requires_grad = not frozen
    call = run(lambda x: model(x).detach())
    with context():
        outputs = [call(x), call(x)]
    for output in outputs:
        np.testing.assert_allclose(output, expected(lambda x: x @ weight.T + bias, X), 1e-5)
    assert np.array_equal(x, X) and (model.start == 1).all()
    assert model.count.item() == 2 * (body is counted)


@pytest.mark.parametrize("context", [contextlib.nullcontext, no_grad])
@pytest.mark.parametrize("rate", [2.0, np.float64(2), Tensor(2.0), Tensor(2.0, True)])
def test_a_recurrence_keeps_its_history(rate, context, run):
    def decay(k):
        y, history = 1.0, []
        for _ in range(5):
            y -= 0.1 * k * y
            history.append(y)
        return autograd.stack(history).detach()

    with context():
        np.testing.assert_allclose(run(decay)(rate), 0.8 ** np.arange(1, 6))


@pytest.mark.parametrize(
    "make", [Tensor, np.ones_like, lambda p: p.detach().copy(), lambda p: 0 * p.detach() + 1]
)
def test_updates_in_a_loop_reach_their_tensors(make, run):
    parameters = [Tensor(np.ones(2), requires_grad=True)]
    with no_grad():
        velocities = [make(p) for p in parameters]

    @run
    @no_grad()
    def step():
        for p, v in zip(parameters, velocities, strict=True):
            v *= 0.5
            p -= v

    step(), step()
    assert (velocities[0].tolist(), parameters[0].tolist()) == ([0.25, 0.25], [0.25, 0.25])


def test_updating_a_result_is_not_ignored_for_long():
    velocities = [Tensor([1.0]) * 2]
    with pytest.raises(RuntimeError, match=r"Tensor\(x.detach\(\)\)"):
        for v in velocities * 2:
            v *= 0.9


@pytest.mark.parametrize(
    "make", [Tensor.copy, lambda p: p.astype("f"), lambda p: Tensor(0.0), lambda p: p.argsort()]
)
def test_an_update_that_cannot_be_stored_is_not_ignored_for_long(make):
    averages = [make(Tensor([1.0, 2], requires_grad=True))]
    with pytest.raises(RuntimeError, match="left this tensor unchanged"), no_grad():
        for average in averages * 2:
            average += [0.5, 0.5]


@pytest.mark.parametrize("name", ["imod", "ifloordiv", "imatmul", "iand", "ior", "ixor"])
def test_every_augmented_operator_updates_as_numpys_does(name, run):
    change, values, other = (
        getattr(operator, name),
        np.array([[7, 5], [6, 9]]),
        np.eye(2, dtype=int) + 2,
    )
    x = Tensor(values)
    run(lambda: change(x, other))()
    assert x.tolist() == change(values, other).tolist()


def records():
    return (Tensor(1.0, requires_grad=True) * 2).requires_grad


def test_no_grad_on_a_generator():
    @no_grad()
    def steps():
        sent = yield records()
        try:
            yield sent, records()
        except KeyError:
            return records()

    running = steps()
    assert (next(running), records(), running.send(7), records()) == (False, True, (7, False), True)
    with pytest.raises(StopIteration, match="False"):
        running.throw(KeyError())


def test_no_grad_on_coroutines():
    @no_grad()
    async def one():
        await asyncio.sleep(0)
        return records()

    @no_grad()
    async def several():
        for _ in range(2):
            await asyncio.sleep(0)
            yield records()

    async def main():
        return await one(), [(inside, records()) async for inside in several()]

    assert asyncio.run(main()) == (False, [(False, True)] * 2)


def test_one_no_grad_entered_again_and_from_another_thread():
    block, seen = no_grad(), []

    def use():
        with block:
            with block:
                pass
            seen.append(records())
        seen.append(records())

    with block:
        thread = threading.Thread(target=use)
        thread.start(), thread.join()
    use()
    assert seen == [False, True] * 2
