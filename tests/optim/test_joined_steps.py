"""An optimizer that keeps its state joined between steps behaves as one that does not."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd
import optim
from autograd import Tensor

SHAPES = [(3, 2), (3,), (), (2, 1, 2)]


class Run:
    def __init__(self, kind, joined):
        random = np.random.default_rng(0)
        self.weights = [Tensor(random.normal(size=shape), True) for shape in SHAPES]
        self.optimizer = kind(self.weights, lr=0.1)
        if not joined:
            self.optimizer._updater = None
        self.saved = self.optimizer.state_dict()

    def step(self, used=None):
        self.optimizer.zero_grad()
        sum((w.sin() ** 2).sum() for w in self.weights[:used]).backward()
        self.optimizer.step()

    def numbers(self):
        state = self.optimizer.state_dict().values()
        return [w.numpy() for w in self.weights] + [x for x in state if isinstance(x, np.ndarray)]


def convert(weights):
    for w in weights:
        w.convert(np.float32 if w.dtype == np.float64 else np.float64)


def step_with_changed_gradient(run):
    sum(w.sum() for w in run.weights).backward()
    run.weights[1].grad *= 3
    run.optimizer.step()


def step_with_transposed_gradient(run):
    run.optimizer.zero_grad()
    sum((w.T.ravel() * np.arange(w.size)).sum() for w in run.weights).backward()
    run.optimizer.step()


def step_with_converted_gradient(run):
    sum(w.sum() for w in run.weights).backward()
    run.weights[0].grad = 2
    run.weights[0].grad.convert(np.int16)
    run.optimizer.step()


def replace_state(run):
    old = run.optimizer.state[0]
    run.optimizer.state[0] = tuple(Tensor(np.ones(x.shape, x.dtype)) for x in old)
    run.step()
    run.weights[0].assign(old[0])


def compiled_steps(run):
    step = autograd.compile(run.step, backend="numpy")
    step()
    run.step()
    step()


EVENTS = {
    "step": Run.step,
    "step without a gradient": lambda run: run.step(used=3),
    "step with a changed gradient": step_with_changed_gradient,
    "step with a converted gradient": step_with_converted_gradient,
    "step with a transposed gradient": step_with_transposed_gradient,
    "compiled steps": compiled_steps,
    "save": lambda run: setattr(run, "saved", run.optimizer.state_dict()),
    "load": lambda run: run.optimizer.load_state_dict(run.saved),
    "assign a weight": lambda run: run.weights[0].assign(0.5),
    "assign a state": lambda run: run.optimizer.state[1][0].assign(0.25),
    "replace a state": replace_state,
    "read a state": lambda run: run.optimizer.state[0][0].numpy(),
    "change the rate": lambda run: setattr(run.optimizer, "lr", run.optimizer.lr / 2),
    "convert one": lambda run: convert(run.weights[:1]),
    "convert all": lambda run: convert(run.weights),
    "copy": lambda run: vars(run).update(copy.deepcopy(vars(run))),
    "pickle": lambda run: vars(run).update(pickle.loads(pickle.dumps(vars(run)))),
}


@pytest.mark.parametrize("first", EVENTS)
@settings(max_examples=8)
@given(
    st.sampled_from([optim.Adam, optim.SGD, optim.Adadelta]),
    st.lists(st.sampled_from(list(EVENTS)), max_size=3),
)
def test_whatever_happens_between_steps(first, kind, events):
    joined, plain = Run(kind, joined=True), Run(kind, joined=False)
    for run in joined, plain:
        for event in first, *events:
            run.step()
            EVENTS[event](run)
        run.step()
    for found, expected in zip(joined.numbers(), plain.numbers(), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_eager_steps_do_not_make_a_compiled_one_trace_again():
    run = Run(optim.Adam, joined=True)
    step = autograd.compile(run.step, backend="numpy")
    programs = []
    for _ in range(3):
        run.step()
        step()
        programs.append(step.program)
    assert programs[0] is programs[2]


@pytest.mark.parametrize("momentum", [np.cos(0.5), Tensor(0.5)])
def test_a_float64_setting_leaves_parameters_float32(momentum):
    run = Run(optim.SGD, joined=True)
    convert(run.weights)
    run.step()
    run.optimizer.momentum = momentum
    run.step()
    assert {x.dtype for x in [*run.weights, *run.optimizer.state[0]]} == {np.dtype(np.float32)}


def test_empty_parameters_are_stepped():
    for shapes in [(0, 3)], [(0, 3), (2,)]:
        weights = [Tensor(np.ones(shape), True) for shape in shapes]
        sum(w.sum() for w in weights).backward()
        optim.SGD(weights, lr=1).step()
        assert [(w.shape, w.sum().item()) for w in weights] == [(shape, 0) for shape in shapes]


def test_everything_is_freed_without_the_collector():
    gc.disable()
    try:
        run = Run(optim.Adam, joined=True)
        run.step()
        watched = [weakref.ref(run.weights[0]), weakref.ref(run.optimizer.state[0][0])]
        del run
        assert [reference() for reference in watched] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize("size", [3, 20_000])
def test_a_rule_that_works_in_place_leaves_held_values_alone(size):
    class InPlace(optim.Optimizer):
        def update(self, lr, t, w, g):
            np.multiply(g, lr, out=g)
            w -= g
            return (w,)

    w = Tensor(np.ones(size), True)
    (w * w).sum().backward()
    before = w.data
    InPlace([w], lr=0.25).step()
    assert (before[0], w.data[0], w.grad.data[0]) == (1, 0.5, 2)
