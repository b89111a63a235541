import copy
import gc
import pickle
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd
import nn
from nn.training.predictor import BATCHES_BEFORE_COMPILING


@pytest.fixture
def busy_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def test_threads_share_a_model_in_training_mode(data, fresh, assert_same, busy_threads):
    model, x = fresh(dropout=0.5, batch_norm=True), data[0]
    expected = fresh(dropout=0.5, batch_norm=True).eval()
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: nn.predict(model, x), range(200)):
            np.testing.assert_allclose(found, expected(x).data, atol=1e-5)
    assert all(module.training for module in model.modules())
    assert_same(model, expected)


def test_predicting_during_fit_leaves_training_as_it_was(
    data, fresh, fit, mode, assert_same, busy_threads
):
    expected = fresh(dropout=0.5, batch_norm=True)
    fit(expected, *data, epochs=20, backend=mode)
    model, done = fresh(dropout=0.5, batch_norm=True), threading.Event()

    def serve():
        while not done.wait(0.001):
            twice = nn.predict(model, data[0][[0, 0]])
            np.testing.assert_allclose(twice[0], twice[1], atol=1e-6)

    with ThreadPoolExecutor(1) as pool:
        served = pool.submit(serve)
        try:
            history = fit(model, *data, epochs=20, backend=mode)
        finally:
            done.set()
        served.result()
    assert (history.backend, history.eager_reason) == (mode, None)
    assert_same(model, expected)


def test_a_model_may_keep_its_dropout_on():
    class ByTrain(nn.Sequential):
        def train(self, mode=True):
            super().train(mode)
            self[0].train()
            return self

    class ByForward(nn.Sequential):
        def forward(self, x):
            return self[0].train()(x)

    for model in ByTrain(nn.Dropout()), ByForward(nn.Dropout()):
        model[0].training = False
        for _ in range(BATCHES_BEFORE_COMPILING + 3):
            assert set(nn.predict(model, np.ones((1, 99)))[0]) == {0, 2}
        assert (model.training, model[0].training) == (True, False)


@pytest.mark.parametrize("batch_size", [None, 1, 2, 3])
@pytest.mark.parametrize("layers", [1, 2])
def test_outputs_keep_their_nesting_and_a_recurrent_state_its_layout(batch_size, layers):
    def recurrent(x):
        state = autograd.stack([x[:, layer] for layer in range(layers)])
        return x, (state, 2 * state), {"weights": None}

    x = np.arange(24.0).reshape(4, 2, 3)
    state = x.transpose(1, 0, 2)[:layers]
    found = nn.predict(nn.Sequential(recurrent), x, batch_size=batch_size)
    np.testing.assert_equal(found, (x, (state, 2 * state), {"weights": None}))


def test_an_output_without_rows_is_refused():
    with pytest.raises(ValueError, match="one row for each row"):
        nn.predict(nn.Sequential(lambda x: x.sum(0)), np.ones((3, 2)))


def warm(model, x):
    """The outputs, once `predict` has seen this shape often enough to compile."""
    for _ in range(BATCHES_BEFORE_COMPILING + 1):
        found = nn.predict(model, x)
    return found


def test_a_warm_predict_follows_the_model_and_its_results_stay(data, fresh, fit):
    model, x = fresh(activation="leaky_relu", dropout=0.5, batch_norm=True), data[0][:3]
    first = warm(model, x)
    kept = first.copy()
    changes = [
        lambda: fit(model, *data),
        lambda: model.load_state_dict(fresh(dropout=0.5, batch_norm=True).state_dict()),
        lambda: setattr(model[2], "negative_slope", 0.5),
        lambda: model.append(nn.Softmax()),
        lambda: model.astype(np.float64),
        lambda: model.__setitem__(0, nn.Linear(4, 8)),
    ]
    for change in changes:
        change()
        expected = copy.deepcopy(model).eval()(x).data
        np.testing.assert_allclose(nn.predict(model, x), expected, atol=1e-5)
    np.testing.assert_array_equal(first, kept)
    with nn.record(model) as outputs:
        nn.predict(model, x)
    assert outputs["0"].shape == (3, 8)


def test_a_warm_predict_stays_out_of_copies_of_the_model_and_keeps_no_hold_on_it(data, fresh):
    model, x = fresh(), data[0][:1]
    before = pickle.dumps(model)
    found = warm(model, x)
    assert len(pickle.dumps(model)) < len(before) + 100
    np.testing.assert_allclose(nn.predict(pickle.loads(pickle.dumps(model)), x), found, atol=1e-6)
    twin = copy.copy(model)
    twin.layers = [*twin.layers, lambda x: -x]
    np.testing.assert_allclose(nn.predict(twin, x), -found, atol=1e-6)
    weight = weakref.ref(model[0].weight)
    del model, twin
    gc.collect()
    assert weight() is None


def test_a_warm_predict_repeats_each_effect_of_forward_once(capsys):
    class Keeping(nn.Module):
        def forward(self, x):
            self.doubled = 2 * x
            return x

    seen, keeping = [], Keeping()
    for layer in lambda x: seen.append(1) or x, lambda x: print("once") or x, keeping:
        model = nn.Sequential(layer)
        warm(model, [[1.0]])
        nn.predict(model, [[5.0]])
    assert len(seen) == capsys.readouterr().out.count("once") == BATCHES_BEFORE_COMPILING + 2
    assert keeping.doubled.item() == 10


def test_a_warm_predict_still_refuses_bad_rows():
    model = nn.Embedding(3, 2)
    found = warm(model, np.array([1]))
    with pytest.raises(IndexError, match="from 0 to 2"):
        nn.predict(model, np.array([3]))
    np.testing.assert_array_equal(nn.predict(model, np.array([1])), found)


def test_a_wrapper_does_not_borrow_the_program_of_the_model_inside():
    class Negated(nn.Module):
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(vars(self)["inner"], name)

        def forward(self, x):
            return -self.inner(x)

    inner = nn.Identity()
    assert warm(inner, [[1.0]]) == -nn.predict(Negated(inner), [[1.0]]) == 1


class Branches(nn.Module):
    def __init__(self):
        self.branches = [nn.MLP([4, 8, 3], dropout=0.5, batch_norm=True) for _ in range(2)]

    def forward(self, x):
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(lambda branch: branch(2 * x), self.branches)
        return first + second


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: nn.Sequential(lambda x: m(x))])
def test_threads_that_forward_starts_evaluate_too(data, wrap, assert_same):
    model = wrap(Branches())
    before = model.state_dict()
    for start in range(BATCHES_BEFORE_COMPILING + 4):
        x = data[0][start : start + 5]
        expected = model.eval()(x).data
        np.testing.assert_allclose(nn.predict(model.train(), x), expected, atol=1e-5)
    assert all(module.training for module in model.modules())
    assert_same(model, before)


def test_validation_evaluates_in_threads_that_forward_starts(data, fit):
    model = Branches()
    history = fit(model, *data, validation=data, epochs=1)
    expected = nn.cross_entropy(model.eval()(data[0]), data[1]).item()
    assert history.val_loss == [pytest.approx(expected, rel=1e-5)]


def test_what_forward_keeps_reaches_a_model_with_dropout():
    class Keeping(nn.Module):
        def __init__(self):
            self.dropout, self.calls, self.log = nn.Dropout(), 0, []
            self.state = {"total": autograd.Tensor(0.0)}

        def forward(self, x):
            self.calls += 1
            self.state["total"] = self.state["total"] + x.sum()
            self.kept = self.dropout(x)
            self.log.append(self.kept.item())
            return self.kept

    model, numbers = Keeping(), list(range(BATCHES_BEFORE_COMPILING + 4))
    for number in numbers:
        nn.predict(model, [[float(number)]])
    assert (model.calls, model.log, model.kept.item()) == (len(numbers), numbers, numbers[-1])
    assert model.state_dict() == {"state.total": sum(numbers)}
    with nn.record(model) as outputs:
        nn.predict(model, [[7.0]])
    assert outputs["dropout"].item() == 7


def test_what_a_train_method_sets_lasts_only_for_the_prediction():
    class Shifted(nn.Module):
        shift = 1.0

        def train(self, mode=True):
            self.shift = float(mode)
            return super().train(mode)

        def forward(self, x):
            return x + self.shift

    model = Shifted()
    assert (warm(model, [[0.0]]), model.shift) == (0, 1)


def test_a_warm_predict_follows_a_users_model_with_dropout(data, fit):
    class Model(nn.Module):
        def __init__(self):
            self.body, self.scale = nn.MLP([4, 8, 3], dropout=0.5, batch_norm=True), 1.0

        def forward(self, x):
            return self.scale * self.body(x)

    model, x = Model(), data[0][:3]
    warm(model, x)
    changes = [
        lambda: fit(model, *data),
        lambda: setattr(model, "scale", 2.0),
        lambda: model.body.append(nn.Softmax()),
    ]
    for change in changes:
        change()
        expected = copy.deepcopy(model).eval()(x).data
        np.testing.assert_allclose(nn.predict(model, x), expected, atol=1e-5)


def test_predicting_does_not_disturb_a_compiled_function_of_the_model(data, fresh):
    model, x = fresh().eval(), data[0][:3]
    compiled = autograd.compile(model, backend="numpy", fallback=True)
    for rows in range(1, 8):
        nn.predict(model, data[0][:rows])
        np.testing.assert_allclose(compiled(x).data, model(x).data, atol=1e-6)
    assert compiled.eager_reason is None
