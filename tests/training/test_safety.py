"""`fit` compiles ordinary custom code, and never code whose effects a replay would lose."""

import collections
import contextvars
import dataclasses
import functools
import io
import itertools
import logging
import math
import queue
import random
import types

import numpy as np
import pytest

import autograd
import nn
import optim

CALLS = 0


@dataclasses.dataclass
class Settings:
    scale: float = 2.0


class Custom(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = [nn.Linear(4, 4), nn.Linear(4, 4)]
        self.head, self.settings, self.notes = nn.Linear(4, 3), Settings(), []

    @property
    def scale(self):
        return self.settings.scale / math.sqrt(len(self.blocks))

    def squash(self, x):
        return np.tanh(x) if self.training else autograd.relu(x)

    def forward(self, x):
        if x.ndim != 2:
            raise ValueError(f"bad shape {x.shape}")
        x = x * 1
        for block in self.blocks:
            x += self.squash(block(x))
        return self.head(x) * self.scale


class Doubled(nn.Linear):
    def forward(self, x):
        parts = []
        for _ in range(2):
            parts.append(super().forward(x))
        return sum(parts)


class SignDescent(optim.Optimizer):
    def update(self, lr, t, w, g):
        return (w - lr * np.sign(g),)


def smoothed(prediction, target, amount=0.1):
    return nn.cross_entropy(prediction, target) - amount * prediction.log_softmax().mean()


class Helper:
    def __init__(self, x):
        self.parts = np.split(x, 2, axis=1)


class Harmless(nn.Module):
    """It uses much of Python, and changes nothing that outlives a call."""

    def __init__(self):
        self.layer, self.verbose, self.table, self.masks = nn.Linear(4, 3), False, np.ones(4), {}

    def forward(self, x):
        import operator

        if self.verbose:
            print(f"shape {x.shape}", np.random.rand())
        parts, by_name = [], {}
        for index, part in enumerate(itertools.chain(Helper(x).parts)):
            by_name[str(index)] = part + np.zeros_like(part)
            parts += [by_name[str(index)]]
        x = np.concatenate(parts, axis=1) * self.table
        try:
            x = functools.reduce(operator.mul, [x, getattr(self, "gain", 1.0)])
        except TypeError:
            return None
        match x.shape:
            case (_, int(width)) if width not in self.masks:
                self.masks[width] = np.arange(width) > 0
        return getattr(self, "lay" + "er".lower())(x * self.masks[4])


cube = autograd.primitive(lambda x: x**3, lambda g, out, x: 3 * g * x**2)

SAFE = {
    "much of Python": lambda: {"model": Harmless()},
    "primitive": lambda: {"loss": lambda p, y: smoothed(p, y) + cube(p.tanh()).mean()},
    "compiled layer": lambda: {"model": nn.Sequential(autograd.compile(nn.Linear(4, 3)))},
    "module": lambda: {"model": Custom()},
    "subclass": lambda: {"model": Doubled(4, 3)},
    "function as a layer": lambda: {"model": nn.MLP([4, 5, 3], lambda x: x * x.sigmoid())},
    "loss": lambda: {"loss": smoothed},
    "partial": lambda: {"loss": functools.partial(nn.cross_entropy, class_weight=[1, 2, 3])},
    "array": lambda: {"loss": lambda p, y, w=np.arange(3.0): smoothed(p * w, y)},  # noqa: B008
    "noise": lambda: {"loss": lambda p, y: smoothed(p + autograd.random.normal(p.shape), y)},
    "penalty": lambda: {"penalty": lambda m: sum((w**2).sum() for w in m.parameters())},
    "transform": lambda: {
        "loss": lambda p, y: smoothed(p, y) + autograd.grad(lambda z: z.tanh().sum())(p).mean()
    },
}


@pytest.mark.parametrize("name", SAFE)
def test_ordinary_custom_code_compiles(name, data, fresh, fit, assert_same):
    models = []
    for backend in "eager", "numpy":
        options = {"model": fresh()} | SAFE[name]()
        models.append(options.pop("model"))
        history = fit(models[-1], *data, backend=backend, **options)
        assert (history.backend, history.eager_reason) == (backend, None)
    assert_same(*models, 1e-6)


@pytest.mark.parametrize("name", ["SGD", "Adagrad", "RMSprop", "Adadelta", "Adam", "AdamW"])
def test_our_own_parts_compile_at_any_size(name, fit):
    model = nn.Sequential(
        *(nn.Embedding(5, 4), nn.Conv2d(1, 2, 1), nn.MaxPool2d(2), nn.Flatten(), nn.Standardize(4)),
        *(nn.LayerNorm(4), nn.MLP([4, 400, 400, 2], batch_norm=True, skip=True), nn.Neuron(2)),
    )
    options = {"optimizer": getattr(optim, name)(model.parameters(), lr=0.01), "backend": "numpy"}
    x = np.arange(12).reshape(6, 1, 2) % 5
    history = fit(model, x, np.ones(6), loss=nn.mae_loss, max_grad_norm=1.0, **options)
    assert (history.backend, history.eager_reason) == ("numpy", None)


def test_a_custom_update_rule_compiles(data, fresh, fit):
    model = fresh()
    optimizer = SignDescent(model.parameters(), lr=0.01)
    assert fit(model, *data, optimizer=optimizer, backend="numpy").backend == "numpy"


def counters():
    """Functions that return 1, 2, 3, ..., each hiding its state in another place."""
    log, table, space, array, cell = [], {"n": 0}, types.SimpleNamespace(n=0), np.zeros(1), 0
    endless, generator = itertools.count(1), (n for n in itertools.count(1))
    file, jobs, user = io.StringIO(), queue.Queue(), collections.UserDict(n=0)
    variable = contextvars.ContextVar("count", default=0)

    def in_global():
        global CALLS
        CALLS += 1
        return CALLS

    def in_cell():
        nonlocal cell
        cell += 1
        return cell

    def in_item():
        table["n"] += 1
        return table["n"]

    def in_attribute():
        space.n += 1
        return space.n

    def in_alias():
        alias = array
        alias += 1
        return array[0]

    class Counter:
        def __call__(self):
            return self.next

        @property
        def next(self):
            return in_cell()

    class Arithmetic:
        def __add__(self, other):
            return in_cell()

    arithmetic, append = Arithmetic(), log.append
    return {
        "global": in_global,
        "cell": in_cell,
        "item": in_item,
        "attribute": in_attribute,
        "alias": in_alias,
        "property": Counter(),
        "operator": lambda: arithmetic + 1,
        "append": lambda: log.append(0) or len(log),
        "bound append": lambda: append(0) or len(log),
        "default": lambda seen=[]: seen.append(0) or len(seen),
        "out": lambda: np.add(array, 1, out=array)[0],
        "out by position": lambda: np.add(array, 1, array)[0],
        "file": lambda: file.write("a") and file.tell(),
        "stored method": functools.partial(lambda write: write("a") and file.tell(), file.write),
        "queue": lambda: jobs.put(0) or jobs.qsize(),
        "user dict": lambda: user.update(n=user["n"] + 1) or user["n"],
        "context": lambda: variable.set(variable.get() + 1) and variable.get(),
        "iterator": lambda: next(endless),
        "generator": lambda: sum(n for _, n in zip([0], generator, strict=False)),
        "setattr": lambda: setattr(space, "n", space.n + 1) or space.n,
        "partial": functools.partial(in_cell),
        "borrowed name": functools.wraps(nn.mse_loss)(lambda: in_cell()),
    }


@pytest.mark.parametrize("place", ["loss", "layer", "penalty"])
@pytest.mark.parametrize("name", counters())
def test_side_effects_happen_once_per_step(name, place, data, fresh, fit):
    global CALLS
    CALLS, count, model = 0, counters()[name], fresh()
    options = {
        "loss": {"loss": lambda p, y: nn.cross_entropy(p, y) + 0 * count()},
        "penalty": {"penalty": lambda model: 0 * count()},
    }.get(place, {})
    if place == "layer":
        model.append(nn.Residual(lambda x: x * 0 * count()))
    history = fit(model, *data, backend="numpy", **options)
    assert history.backend == "eager"
    assert count() == 9 + 1


def branching(x):
    return x if x.sum() > 0 else -x


def forgiving(x):
    try:
        return branching(x)
    except Exception:
        return x


@pytest.mark.parametrize(
    "layer",
    [
        branching,
        forgiving,
        lambda x: x / (1 + abs(x).max().item()),
        lambda x: x * x[x > 0].mean(),
        lambda x: x + np.random.normal(size=x.shape),
        lambda x: x * random.random(),
        lambda x: print("step") or x,
        lambda x: print("step") or branching(x),
        lambda x: [*map(print, ["step"])] and x,
        lambda x: logging.getLogger("test").warning("step") or x,
        lambda x: x * np.random.default_rng(np.random.randint(9)).random(),
    ],
)
def test_what_cannot_be_traced_gives_eager_results(
    layer, data, fresh, fit, capsys, caplog, assert_same
):
    runs = []
    for backend in "eager", "numpy":
        np.random.seed(0)
        random.seed(0)
        model = nn.Sequential(fresh(dropout=0.1, batch_norm=True), layer)
        history = fit(model, *data, backend=backend)
        runs.append((model, history.loss, capsys.readouterr().out, caplog.messages))
        caplog.clear()
    assert history.backend == "eager"
    assert "tracing the function raised" not in history.eager_reason
    assert runs[0][1:] == runs[1][1:]
    assert_same(runs[0][0], runs[1][0])


def test_a_callback_that_adds_a_side_effect_ends_compilation(data, fresh, fit):
    model, seen = fresh(), []

    def add_probe(epoch, history):
        if epoch == 1:
            model.append(lambda x: seen.append(len(x)) or x)

    fit(model, *data, callback=add_probe, backend="numpy")
    assert seen == [32, 32, 6] * 2


def test_an_overridden_call_is_inspected(data, fit):
    class Hooked(nn.Linear):
        calls = 0

        def __call__(self, x):
            self.calls += 1
            return super().__call__(x)

    model = Hooked(4, 3)
    assert "changes `calls`" in fit(model, *data, backend="numpy").eager_reason
    assert model.calls == 9


def test_an_effect_that_a_callback_switches_on_happens_once_per_step(data, fit, capsys):
    model = Harmless()

    def switch(epoch, history):
        model.verbose = epoch == 1
        backends.append(history.backend)

    backends = []
    fit(model, *data, callback=switch, backend="numpy")
    assert backends == ["numpy", "eager", "eager"]
    assert capsys.readouterr().out.count("shape") == 3


def test_an_effect_of_the_last_short_batch_alone_is_not_lost(data, fresh, fit, assert_same):
    def loss(prediction, target):
        if len(target) < 32:
            short.append(len(target))
        return nn.cross_entropy(prediction, target)

    short, models = [], [fresh()]
    fit(models[0], *data, loss=loss, backend="numpy")
    assert short == [6] * 3
    models.append(fresh())
    fit(models[1], *data, backend="eager")
    assert_same(*models, 1e-6)


@pytest.mark.parametrize(("period", "backend"), [(2, "numpy"), (99, "eager")])
def test_a_setting_that_keeps_changing_ends_compilation(
    period, backend, data, fresh, fit, assert_same
):
    models = []
    for wanted in "eager", "numpy":
        models.append(fresh(dropout=0.1))

        def change(epoch, history):
            models[-1][2].p = epoch % period / 20

        history = fit(models[-1], *data, callback=change, epochs=8, backend=wanted)
    assert history.backend == backend
    assert_same(*models, 1e-5)


def test_bad_input_is_no_reason_to_stay_eager():
    step = autograd.compile(lambda x: x @ np.ones(3), backend="numpy", fallback=True)
    with pytest.raises(ValueError, match="shape"):
        step(np.ones(2))
    assert (step(np.ones(3)).item(), step.eager_reason) == (3, None)
