"""What a program could not repeat is refused by name, with nothing changed. The rest is kept up."""

import collections
import contextvars
import cProfile
import dataclasses
import datetime
import functools
import io
import itertools
import logging
import os
import queue
import time
import uuid
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
from autograd import CompileError, Tensor

X = np.array([1.0, -2.0, 3.0])
K = 2.0
compiled = functools.partial(autograd.compile, backend="numpy")


def changing():
    """Each function, by the name that its error must give, with a way to look at its state."""
    calls, phase, log, recent = collections.Counter(), "train", [], collections.deque(maxlen=2)
    steps, stream, rng = itertools.count(), (n for n in range(9)), np.random.default_rng(0)
    count, table, jobs = np.zeros(1), {}, [1, 2, 3]
    variable = contextvars.ContextVar("variable", default=0)

    class Running(nn.Module):
        def __init__(self):
            self.mean, self.history, self.seen = Tensor(np.zeros(3)), {"loss": []}, 0

        def forward(self, x):
            self.mean = 0.9 * self.mean + 0.1 * x
            return x

        def recording(self, x):
            self.history["loss"].append(x.sum())

        def warming_up(self, x):
            self.seen += 1
            return x * (self.seen > 100)

        def starting(self, x):
            if not hasattr(self, "shift"):
                self.shift = x.mean()
            return x - self.shift

        def boxing(self, x):
            self.box = Holder(x)

    class Holder:
        def __init__(self, x):
            self.x = x

    def by_phase(x):
        calls[phase] += 1
        return x

    def swapping(x):
        pair.front, pair.back = pair.back, pair.front
        return x

    def looping(x):
        for step in steps:
            return x * (step > 100)

    model = Running()
    mean, pair = model.mean, SimpleNamespace(front=Tensor(0.0), back=Tensor(0.0))
    front = pair.front
    return {
        "`mean`": (model, lambda: model.mean is mean),
        "`history`": (model.recording, lambda: model.history == {"loss": []}),
        "`seen`": (model.warming_up, lambda: model.seen == 0),
        "`shift`": (model.starting, lambda: "shift" not in vars(model)),
        "`box`": (model.boxing, lambda: "box" not in vars(model)),
        r"`pair\.(front|back)`": (swapping, lambda: pair.front is front),
        "`calls`": (by_phase, lambda: not calls),
        "`steps`": (looping, lambda: next(steps) == 0),
        "`stream`": (lambda x: x * next(stream), lambda: next(stream) == 0),
        "`log`": (lambda x: log.append(x.sum()), lambda: not log),
        "`recent`": (lambda x: recent.append({"x": x}), lambda: not recent),
        "`table`": (lambda x: table.update(x=x), lambda: not table),
        "`jobs`": (lambda x: x * (jobs.pop() > 0), lambda: jobs == [1, 2, 3]),
        "`count`": (lambda x: x * (np.add(count, 1, count) > 9), lambda: count == 0),
        "`variable`": (
            lambda x: variable.set(variable.get() + 1) and x,
            lambda: not variable.get(),
        ),
        "`rng`": (lambda x: x * (rng.random() < 2), lambda: rng.integers(99) == 84),
    }


@pytest.mark.parametrize("name", changing())
def test_a_refusal_names_the_variable_and_the_line(name):
    function, is_unchanged = changing()[name]
    line = rf"(?s){name}.*test_refusals.py, line \d+: [^\n]*{name.strip('`')}"
    with pytest.raises(CompileError, match=line):
        compiled(function)(X)
    assert is_unchanged()


def outside():
    clock, jobs, file = SimpleNamespace(now=time.monotonic), queue.Queue(), io.StringIO("a" * 9)
    [jobs.put(1) for _ in range(9)]
    return {
        "time": lambda: time.time(),
        "monotonic": lambda c=clock: c.now(),
        "now": lambda: datetime.datetime.now().year,
        "urandom": lambda: os.urandom(1),
        "uuid4": lambda: uuid.uuid4(),
        "SystemRandom": lambda: np.random.default_rng().random(),
        "getenv": lambda: os.getenv("HOME"),
        "globals": lambda: globals()["K"],
        "eval": lambda: eval("K"),
        "get": lambda: jobs.get(),
        "read": lambda: file.read(1),
    }


@pytest.mark.parametrize("name", outside())
def test_the_outside_world_is_refused_even_if_two_runs_agree(name):
    read = outside()[name]

    def function(x):
        try:
            return x * (read() is not None)
        except Exception:
            return x

    with pytest.raises(CompileError, match=rf"(?s){name}.*test_refusals.py, line \d+"):
        compiled(function)(X)


def test_a_first_call_may_read_a_file_to_set_itself_up(tmp_path):
    np.save(tmp_path / "table.npy", X)
    table = functools.cache(lambda: np.load(tmp_path / "table.npy"))
    assert_array_equal(compiled(lambda x: x * table())(X), X * X)


def test_printing_and_logging_happen_while_tracing(capsys, caplog):
    def function(x):
        print("tracing")
        logging.getLogger("test").warning("tracing")
        return -x

    fast = compiled(function)
    for _ in range(5):
        assert_array_equal(fast(X), -X)
    assert capsys.readouterr().out.count("tracing") == len(caplog.records) == 2


def test_a_profiler_keeps_running():
    def later():
        pass

    with cProfile.Profile() as profile:
        compiled(lambda x: print() or x)(X)
        later()
    assert any(getattr(entry.code, "co_name", "") == "later" for entry in profile.getstats())


def test_a_tensor_that_is_kept_is_current_after_each_call(run):
    outputs = {}

    @dataclasses.dataclass
    class Pair:
        first: Tensor
        second: int

    class Keeping(nn.Module):
        def forward(self, x):
            self.hidden = x * 2
            self.all = [x, Pair(self.hidden + 1, 7)]
            outputs["last"] = -self.hidden
            return self.hidden.sum()

    model = Keeping()
    step = run(model)
    for k in (1, 2, 3):
        assert step(Tensor(k * X)).item() == 4 * k
        assert_array_equal(model.hidden, 2 * k * X)
        assert_array_equal([model.all[0], model.all[1].first], [k * X, 2 * k * X + 1])
        assert_array_equal(outputs["last"], -2 * k * X)
    if hasattr(step, "scan"):
        assert_array_equal(step.scan([X, 5 * X]), [4, 20])
        assert_array_equal(model.hidden, 10 * X)


def test_a_running_total_is_followed_when_it_is_replaced(run):
    state = SimpleNamespace(total=None)

    @run
    def add(x, state=state):
        state.total += x.sum()

    for _ in range(2):
        state.total = Tensor(0.0)
        add(X), add(X)
        assert state.total.item() == 4


def test_constants_may_be_cached_or_made_again(run):
    class Positions(nn.Module):
        def __init__(self):
            self.masks = {}

        def forward(self, x):
            if len(x) not in self.masks:
                self.masks[len(x)] = Tensor(np.arange(len(x)) > 0)
            self.positions = np.arange(len(x))
            return x * self.masks[len(x)] + self.positions

    model = run(Positions())
    for count in (3, 2, 3, 2):
        assert_array_equal(model(X[:count]), [0, -1, 5][:count])


NUMBER_READERS = {
    "key": lambda k: {2.0: 5.0}.get(k, 1.0),
    "computed key": lambda k: {4.0: 5.0}.get(2 * k, 1.0),
    "key from NumPy": lambda k: {2.0: 5.0}.get(np.abs(k), 1.0),
    "set": lambda k: 1 + (k in {2.0}),
    "str": lambda k: len(str(k)),
    "repr": lambda k: len(repr(k)),
    "format": lambda k: len(f"{k}") + len("%s" % k),  # noqa: UP031
    "isinstance": lambda k: 1 + isinstance(k, float),
    "isscalar": lambda k: 1 + np.isscalar(k),
    "hasattr": lambda k: 1 + hasattr(k, "is_integer"),
    "cache": functools.cache(lambda k: k + 1),
    "round": lambda k: round(k),
    "method": lambda k: 1 + k.is_integer(),
}


@pytest.mark.parametrize("kind", [float, np.float64, np.float32])
@pytest.mark.parametrize("name", NUMBER_READERS)
def test_a_number_argument_is_a_number_to_python(name, kind):
    read = NUMBER_READERS[name]
    fast = compiled(lambda x, k: x * read(k))
    for k in map(kind, (2.0, 0.125, 2.0)):
        assert_allclose(fast(X, k), X * read(k))


def test_arithmetic_on_a_float_argument_stays_a_python_float(run):
    blend = run(lambda x, k: x * (1 - k) + x * k**2 / (k + 1))
    for k in (0.5, 0.25):
        result = blend(Tensor(X.astype(np.float32)), k)
        assert result.dtype == np.float32
        assert_allclose(result, X * (1 - k) + X * k**2 / (k + 1), rtol=1e-6)


def test_an_update_of_an_array_argument_is_not_dropped(backend):
    def descend(w, g):
        w -= 0.1 * g

    w = X.copy()
    with pytest.raises(CompileError, match="Tensor"):
        autograd.compile(descend, backend)(w, X)
    assert_array_equal(w, X)
    w = Tensor(X)
    autograd.compile(descend, backend)(w, X)
    assert_allclose(w, 0.9 * X)


def test_indexing_an_array_with_a_tensor_says_to_wrap_the_array():
    with pytest.raises(CompileError, match=r"Tensor\(array\)\[index\]") as error:
        compiled(lambda index: X[index])(np.array([0, 2]))
    assert "cannot read" not in str(error.value)


def test_a_switch_is_set_on_every_layer_and_on_every_call():
    model = nn.MLP([3, 2, 1])
    evaluate = compiled(lambda x: model.eval()(x))
    for _ in range(3):
        model.train()
        evaluate(X)
        assert not any(layer.training for layer in model.modules())


def test_only_a_program_that_draws_depends_on_the_random_stream():
    plain, noisy = compiled(lambda x: -x), compiled(lambda x: x + autograd.random.normal(3))
    programs = set()
    for seed in range(3):
        with autograd.random.seeded(seed):
            plain(X)
            found = noisy(X)
        with autograd.random.seeded(seed):
            assert_allclose(found, X + autograd.random.normal(3))
        programs.add(id(plain.program))
    assert len(programs) == 1


def test_recording_never_sees_stale_tensors():
    model = nn.MLP([3, 2, 1])
    fast = compiled(model, fallback=True)
    fast(X)
    for k in (2, 3):
        with nn.record(model) as outputs:
            fast(k * X)
        assert_allclose(outputs["0"].detach(), model[0](k * X).detach())


def test_an_operator_changes_a_tensor_argument_just_when_eager_mode_does(run):
    @run
    def doubled(x):
        x *= 2
        return x + 0

    for _ in range(2):
        made, computed = Tensor(X), Tensor(X) + 0
        assert_array_equal([doubled(made), doubled(computed)], [2 * X, 2 * X])
        assert_array_equal([made, computed], [2 * X, X])


def test_text_with_a_tensors_value_may_be_printed_but_not_returned():
    printing = autograd.compile(lambda x: (print(f"{x.sum():.1f}"), x + 1, "done")[1:], "numpy")
    assert printing(np.ones(2))[1] == "done"
    with pytest.raises(autograd.CompileError, match="format it outside"):
        autograd.compile(lambda x: f"loss {x.sum():.3f}", "numpy")(np.ones(2))
