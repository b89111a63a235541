"""What an optimizer does with unusual parameters, rules and schedules."""

import gc
import weakref

import numpy as np
import pytest

import optim
from autograd import Tensor


def with_gradients(*values, dtype=None):
    weights = [Tensor(value, True, dtype=dtype) for value in values]
    for w in weights:
        w.grad = w.detach()
    return weights


def custom(rule):
    return type("Custom", (optim.Optimizer,), {"update": lambda self, lr, t, w, g: rule(lr, w, g)})


def test_a_rule_sees_one_parameter_at_a_time(run):
    weights = with_gradients([3.0, 4], [0.0, 12])
    run(custom(lambda lr, w, g: (w - lr * g / np.linalg.norm(g),))(weights, lr=1).step)()
    np.testing.assert_allclose([w.numpy() for w in weights], [[2.4, 3.2], [0, 11]])


def test_a_rule_must_return_a_tuple(run):
    (w,) = with_gradients([3.0, 4])
    with pytest.raises(TypeError, match="mind the comma"):
        run(custom(lambda lr, w, g: w - lr * g)([w], lr=0.2).step)()
    assert w.tolist() == [3, 4]


def test_a_rule_that_works_in_place_leaves_held_values_alone(run):
    def rule(lr, w, g):
        g *= lr
        w -= g
        return (w,)

    (w,) = with_gradients([2.0])
    before = w.data
    run(custom(rule)([w], lr=0.25).step)()
    assert (before[0], w.item(), w.grad.item()) == (2, 1.5, 2)


@pytest.mark.parametrize("momentum", [np.cos(0.5), Tensor(0.5)])
def test_a_float64_setting_leaves_parameters_float32(momentum):
    optimizer = optim.SGD(with_gradients([1.0], 2.0, dtype=np.float32))
    optimizer.momentum = momentum
    optimizer.step()
    assert {x.dtype for x in [*optimizer.parameters, *optimizer.state[0]]} == {np.dtype("f")}


def test_state_follows_a_converted_parameter(run):
    weights, twins = with_gradients([1.0, 2]), with_gradients([1.0, 2])
    step, plain_step = run(optim.Adam(weights).step), optim.Adam(twins).step
    for dtype in np.float64, np.float32, np.float64:
        weights[0].convert(dtype)
        step(), plain_step()
        assert weights[0].dtype == dtype
    np.testing.assert_allclose(weights[0].data, twins[0].data, 1e-6)


def test_empty_parameters_are_stepped(run):
    weights = with_gradients(np.ones((0, 3)), np.ones(2))
    run(optim.SGD(weights, lr=1).step)()
    assert [w.tolist() for w in weights] == [[], [0, 0]]


def test_everything_is_freed_without_the_collector():
    gc.disable()
    try:
        optimizer = optim.Adam(with_gradients([1.0]))
        optimizer.step()
        watched = [weakref.ref(optimizer.parameters[0]), weakref.ref(optimizer.state[0][0])]
        del optimizer
        assert [reference() for reference in watched] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize("steps", [0, 3, 10])
@pytest.mark.parametrize("warmup", [False, True])
def test_a_cell_with_a_schedule_can_be_run_again(steps, warmup):
    optimizer = optim.SGD(with_gradients(1.0), lr=0.5)

    def cell():
        schedule = optim.CosineAnnealingLR(optimizer, 5)
        schedule = optim.WarmupLR(optimizer, 2, schedule) if warmup else schedule
        return [optimizer.lr] + [schedule.step() or optimizer.lr for _ in range(steps)]

    assert cell() == cell()
    optimizer.lr = 0
    with pytest.raises(ValueError, match=r"Set optimizer\.lr"):
        cell()


def test_a_rule_may_reuse_the_array_that_it_returns():
    weights, scratch = with_gradients([2.0], [6.0]), np.zeros(1)
    custom(lambda lr, w, g: (np.subtract(w, lr * g, out=scratch),))(weights, lr=0.5).step()
    assert [w.item() for w in weights] == [1, 3]


def test_an_optimizer_needs_no_hash():
    (w,) = with_gradients(2.0)
    type("Compared", (optim.SGD,), {"__hash__": None})([w], lr=0.5).step()
    assert w.item() == 1
