"""What a compiled function follows, and what it refuses."""

import copy
import functools
import pickle
import random
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import autograd
import nn
import optim
from autograd import CompileError, Tensor

X = np.array([1.0, -2.0, 3.0])
SCALE = 2.0


@pytest.fixture
def compiled(backend):
    return functools.partial(autograd.compile, backend=backend)


def batch(rows=8, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, 4)).astype(np.float32), rng.integers(0, 3, rows)


def training(wrap, **options):
    autograd.manual_seed(0)
    model = nn.MLP([4, 6, 3], **options)
    optimizer = optim.Adam(model.parameters(), lr=0.01)
    traces = []

    def step(x, y):
        traces.append(1)
        optimizer.zero_grad()
        loss = nn.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    return SimpleNamespace(model=model, optimizer=optimizer, step=wrap(step), traces=traces)


def weights(model):
    return np.concatenate([np.ravel(np.asarray(x)) for x in model.state_dict().values()])


def replace_layer(t):
    t.model.layers[0] = nn.Linear(4, 6)


def set_dropout(t):
    next(layer for layer in t.model.layers if isinstance(layer, nn.Dropout)).p = 0.6


CHANGES = {
    "rate": lambda t: setattr(t.optimizer, "lr", 0.1),
    "eval": lambda t: t.model.eval(),
    "dropout": set_dropout,
    "freeze": lambda t: setattr(next(iter(t.model.parameters())), "requires_grad", False),
    "load": lambda t: t.model.load_state_dict(nn.MLP([4, 6, 3], dropout=0.2).state_dict()),
    "layer": replace_layer,
    "dtype": lambda t: t.model.astype(np.float64),
    "eager step": lambda t: getattr(t.step, "__wrapped__", t.step)(*batch(seed=9)),
    "seed": lambda t: autograd.manual_seed(5),
}


@pytest.mark.parametrize("change", CHANGES)
def test_next_call_follows_changed_state(compiled, change):
    outcomes = []
    for wrap in (lambda step: step, compiled):
        t = training(wrap, dropout=0.2)
        losses = [t.step(*batch(seed=seed)).item() for seed in range(2)]
        CHANGES[change](t)
        losses += [t.step(*batch(seed=seed)).item() for seed in range(3)]
        outcomes.append(np.concatenate([losses, weights(t.model)]))
    assert_allclose(*outcomes, rtol=2e-4, atol=1e-6)


def test_nothing_is_traced_twice_for_the_same_situation(compiled):
    t = training(compiled, dropout=0.2)
    for _ in range(2):
        seen = len(t.traces)
        for rows, mode in [(8, t.model.train), (5, t.model.train), (8, t.model.eval)]:
            mode()
            t.optimizer.lr *= 0.5
            t.step(*batch(rows))
            t.step(*batch(rows))
    assert len(t.traces) == seen


def test_first_call_updates_exactly_once(compiled):
    states = []
    for wrap in (lambda step: step, compiled):
        t = training(wrap, batch_norm=True)
        t.step(*batch())
        states.append({k: v for k, v in t.model.state_dict().items() if k != "0.bias"})
    for key, value in states[0].items():
        assert_allclose(np.asarray(states[1][key]), np.asarray(value), rtol=1e-4, atol=1e-6)


def test_held_results_do_not_change(compiled):
    t = training(compiled)
    weight = next(iter(t.model.parameters()))
    loss = t.step(*batch())
    held = [loss, weight.data, weight.grad, weight.detach()]
    copies = [np.array(x) for x in held]
    for seed in range(3):
        t.step(*batch(seed=seed))
    for now, then in zip(held, copies, strict=True):
        assert_array_equal(np.asarray(now), then)
    assert not np.array_equal(weight.data, copies[1])


@pytest.mark.parametrize("label", [3, -1, 10**12])
def test_bad_label_on_a_later_call_changes_nothing(compiled, label):
    t = training(compiled, batch_norm=True, dropout=0.2)
    x, y = batch()
    t.step(x, y)
    before, dice = weights(t.model), autograd.random.get_state()
    y[2] = label
    with pytest.raises(ValueError, match="label"):
        t.step(x, y)
    assert_array_equal(weights(t.model), before)
    assert autograd.random.get_state() == dice


def test_index_is_checked_even_if_only_its_gradient_is_used(compiled):
    f = compiled(autograd.grad(lambda x, i: x[i].sum()))
    assert_array_equal(f(X, np.array([2, 2, -3])), [1, 0, 2])
    for bad in (3, -4, 2**62):
        with pytest.raises(IndexError):
            f(X, np.array([0, 0, bad]))


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x * x.sum().item(),
        lambda x: x[x > 0],
        lambda x: x * float(x.data[0]),
        lambda x: x.numpy(),
    ],
)
def test_value_reads_name_the_line(compiled, read):
    with pytest.raises(CompileError, match=r"test_contract.py, line \d+: lambda x"):
        compiled(read)(X)


def test_follows_captured_values(compiled, monkeypatch):
    factor, array, config = 1.0, np.ones(3), {"k": 1.0, "deep": [SimpleNamespace(a=1.0)]}

    class Settings:
        shift = 0.0

        def apply(self, x):
            return x + self.shift

    settings = Settings()

    def inner(x):
        return x * SCALE

    def f(x):
        return settings.apply(inner(x) * factor * array * config["k"] * config["deep"][0].a)

    fast = compiled(f)

    def rebind():
        nonlocal factor
        factor = 3.0

    for change in [
        lambda: None,
        rebind,
        lambda: monkeypatch.setitem(globals(), "SCALE", 5.0),
        lambda: array.__setitem__(1, 7.0),
        lambda: config.update(k=-2.0),
        lambda: setattr(config["deep"][0], "a", 0.5),
        lambda: setattr(Settings, "shift", 1.0),
        lambda: setattr(settings, "shift", 4.0),
        lambda: setattr(Settings, "apply", lambda self, x: -x),
    ]:
        change()
        assert_allclose(fast(X), f(X))


def test_dropout_draws_afresh_and_as_eager_mode_does(compiled):
    layer = nn.Dropout(0.5)
    draws = []
    for f in (layer, compiled(layer)):
        autograd.manual_seed(1)
        draws.append([f(np.ones(64)).numpy() for _ in range(3)])
    assert_array_equal(*draws)
    assert not np.array_equal(draws[1][0], draws[1][1])


def test_hidden_state_is_refused(compiled):
    rng, calls, state = np.random.default_rng(0), 0, {"h": Tensor(X)}

    def every_tenth(x):
        nonlocal calls
        calls += 1
        return x * (2 if calls % 10 == 0 else 1)

    def replaces(x):
        state["h"] = state["h"] + x
        return state["h"]

    for f in [
        lambda x: x + np.random.rand(),
        lambda x: x + np.random.default_rng().normal(size=3),
        lambda x: -x if rng.random() < 1e-9 else x,
        lambda x: -x if random.random() < 1e-9 else x,
        every_tenth,
        replaces,
    ]:
        with pytest.raises(CompileError):
            compiled(f)(X)


def test_a_counter_that_is_only_counted_is_a_side_effect(compiled):
    count, counts = 0, {"n": 0}

    def f(x):
        nonlocal count
        count += 1
        counts["n"] += 1
        return x + 1

    fast = compiled(f)
    for _ in range(4):
        assert_array_equal(fast(X), X + 1)
    assert count == counts["n"] == 2


def test_floats_vary_without_tracing_unless_python_reads_them(compiled):
    traces = []
    scale = compiled(lambda x, k: (traces.append(1), x * k)[1])
    for k in (0.5, 2.0, -1.0):
        result = scale(X.astype(np.float32), k)
        assert result.dtype == np.float32
        assert_allclose(result, X * k)
    assert len(traces) == 2
    branch = compiled(lambda x, k: x if k > 0 else -x)
    assert [branch(X, k=k)[0].item() for k in (1.0, -1.0, 2.0)] == [1, -1, 1]


def test_nested_arguments_and_results(compiled):
    f = compiled(lambda pair, *, by: {"sum": pair[0] + pair[1], "rest": (by["n"], None, [pair[0]])})
    for shift in range(2):
        result = f((X + shift, Tensor(X)), by={"n": shift})
        assert_array_equal(result["sum"], 2 * X + shift)
        assert result["rest"][:2] == (shift, None)
        assert_array_equal(result["rest"][2][0], X + shift)


def test_tensor_arguments_get_gradients_and_updates(run):
    @run
    def descend(w):
        (w * w).sum().backward()
        w.data -= 0.25 * w.grad

    for scale in (1, 2):
        w = Tensor(X * scale, requires_grad=True)
        descend(w)
        descend(w)
        assert_allclose(w.grad, 3 * X * scale)
        assert_allclose(w.data, -0.25 * X * scale)


def test_one_tensor_reached_by_two_routes(run):
    shared, other = Tensor(1.0), Tensor(1.0)

    @run
    def f(a, b):
        a.assign(a + 1)
        return a + 10 * b + 100 * shared

    calls = [(other, Tensor(0.0)), (other, other), (shared, other), (other, shared)]
    assert [f(*pair).item() for pair in calls] == [102, 133, 232, 224]


def test_swapping_and_old_values(run):
    a, b = Tensor(X), Tensor(2 * X)

    @run
    def swap():
        old = a.detach()
        a.assign(b[::-1] + 0)
        b.assign(old)
        return old

    assert_array_equal(swap(), X)
    assert_array_equal(swap(), 2 * X[::-1])
    assert_array_equal(a, X[::-1])


def test_gradients_accumulate_across_calls(run):
    w = Tensor(X, requires_grad=True)
    f = run(lambda x: (w * x).sum().backward())
    for _ in range(3):
        f(X)
    assert_array_equal(w.grad, 3 * X)
    w.grad = None
    f(X)
    assert_array_equal(w.grad, X)


def test_no_gradient_is_lost_in_silence(compiled):
    w = Tensor(X, requires_grad=True)
    f = compiled(lambda x: (w * x * x).sum())
    with pytest.raises(CompileError, match="backward"):
        (f(X) + w.sum()).backward()
    assert_allclose(autograd.grad(f)(X).data, 2 * X * X)
    f(w * 1).backward()
    assert_allclose(w.grad, 3 * X * X)


def test_two_functions_share_tensors(compiled):
    w = Tensor(0.0)
    up, double = compiled(lambda: w.assign(w + 1)), compiled(lambda: w.assign(w * 2))
    for _ in range(3):
        up(), up(), double()
    assert w.item() == 28


def test_copies_see_the_latest_weights(compiled):
    t = training(compiled)
    for duplicate in (copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))):
        t.step(*batch()), t.step(*batch())
        assert_array_equal(weights(duplicate(t.model)), weights(t.model))


def test_threads_share_a_function(compiled):
    total = Tensor(0.0)
    add = compiled(lambda x: total.assign(total + x))

    def work():
        for _ in range(200):
            add(np.array(1.0))
            total.item()

    threads = [threading.Thread(target=work) for _ in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert total.item() == 600


def test_scan_equals_a_loop(compiled):
    xs, ys = map(np.stack, zip(*[batch(seed=seed) for seed in range(5)], strict=True))
    looped = training(compiled, dropout=0.2)
    losses = [looped.step(x, y).item() for x, y in zip(xs, ys, strict=True)]
    scanned = training(compiled, dropout=0.2)
    assert_array_equal(scanned.step.scan(xs, ys), losses)
    assert_array_equal(weights(scanned.model), weights(looped.model))
    with pytest.raises(ValueError, match="one length"):
        scanned.step.scan(xs, ys[1:])


def test_methods_and_nesting(compiled):
    class Scaler:
        def __init__(self, k):
            self.k = k

        @compiled
        def apply(self, x):
            return x * self.k

    two, three = Scaler(2), Scaler(3)
    outer = compiled(lambda x: two.apply(x) + three.apply(x))
    assert_array_equal(outer(X), 5 * X)
    two.k = 4
    assert_array_equal(outer(X), 7 * X)
    assert_array_equal(two.apply(X), 4 * X)


def test_program_is_printable(compiled):
    f = compiled(lambda x: (x * x).sum())
    f(X)
    assert str(f.program).splitlines() == [
        "in0: float64[3] = argument 0",
        "v0: float64[3] = multiply(in0, in0)",
        "v1: float64[] = sum(v0, axis=(0,), keepdims=False)",
        "return v1",
    ]
    assert "multiply" in f.source


def test_unknown_backend():
    with pytest.raises(ValueError, match="numba"):
        autograd.compile(abs, backend="cuda")


def test_functions_that_switch_modes_are_not_traced_again(compiled):
    model, traces = nn.Dropout(1.0), []

    def in_mode(switch):
        return compiled(lambda x: (traces.append(1), switch(), model(x))[2])

    train, evaluate = in_mode(model.train), in_mode(model.eval)
    for _ in range(3):
        seen = len(traces)
        assert (train(X).sum().item(), model.training) == (0, True)
        assert (evaluate(X).sum().item(), model.training) == (2, False)
    assert len(traces) == seen


def test_a_float_argument_is_not_changed_in_place(run):
    @run
    def powers(x, gamma):
        factor = gamma
        for _ in range(2):
            factor *= gamma
        return x * factor

    assert_allclose(powers(X, 0.5), X / 8)


def test_a_tensor_argument_keeps_its_class_and_identity(run):
    a, b = nn.Parameter(X), nn.Parameter(X)
    scales = {a: 2.0, b: 3.0}
    f = run(lambda p: p.detach() * scales[p] * isinstance(p, nn.Parameter))
    assert [f(p)[0].item() for p in (a, b, a)] == [2, 3, 2]


def test_changing_a_dict_argument_is_refused(compiled):
    def step(parameters):
        parameters["w"] = parameters["w"] - 1

    with pytest.raises(CompileError, match="passed to it"):
        compiled(step)({"w": X})


def test_a_refused_function_leaves_attributes_as_they_were(compiled):
    state = SimpleNamespace(h=Tensor(X))

    def f():
        state.h = state.h + 1
        return state.h

    with pytest.raises(CompileError):
        compiled(f)()
    assert_array_equal(state.h, X)


def test_a_cached_constant_is_fine(compiled):
    mask = functools.cache(lambda n: Tensor(np.arange(n) > 0))
    assert_array_equal(compiled(lambda x: x * mask(3))(X), [0, -2, 3])


def test_what_a_layer_never_reads_is_not_followed(compiled):
    t = training(compiled)
    t.model.notes = []
    for epoch in range(3):
        t.model.notes.append(epoch)
        t.optimizer.load_state_dict(t.optimizer.state_dict())
        t.step(*batch())
    assert len(t.traces) == 2


def test_decaying_state_does_not_spoil_later_steps(compiled):
    mean = Tensor(np.ones(3, np.float32))
    decay = compiled(lambda g: mean.assign(0.5 * mean + g))
    decay.scan(np.zeros((200, 3), np.float32))
    decay(X.astype(np.float32))
    assert_array_equal(mean, X)
