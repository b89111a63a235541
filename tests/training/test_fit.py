import functools
import gc
import sys
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import autograd
import nn
import optim
from nn.training import progress, stepping


def test_fit_is_the_loop_that_one_would_write(data, fresh, fit, mode, assert_same):
    x, y = data
    model, losses = fresh(dropout=0.2), []
    optimizer = optim.Adam(model.parameters())
    for _ in range(3):
        order, total = autograd.random.permutation(70), 0.0
        for rows in np.split(order, [32, 64]):
            optimizer.zero_grad()
            loss = nn.cross_entropy(model(x[rows]), y[rows])
            loss.backward()
            optimizer.step()
            total += loss.item() * len(rows)
        losses.append(total / 70)
    fitted = fresh(dropout=0.2)
    history = fit(fitted, x, y, backend=mode)
    assert (history.backend, history.eager_reason, history.val_loss) == (mode, None, [])
    assert history.loss == pytest.approx(losses, rel=1e-5)
    assert_same(model, fitted, 1e-5)


class Recorder(nn.Module):
    def __init__(self, normalizes):
        self.inner = nn.MLP([1, 2, 1], batch_norm=normalizes)
        self.batches = []

    def forward(self, x):
        self.batches.append(x.numpy()[:, 0].tolist())
        return self.inner(x)


@given(st.integers(2, 40), st.none() | st.integers(2, 45), st.booleans())
def test_each_row_is_seen_once_and_never_alone_by_batch_norm(rows, size, normalizes):
    model, x = Recorder(normalizes), np.arange(float(rows))[:, None]
    nn.fit(model, x, x, loss=nn.mse_loss, epochs=1, batch_size=size, progress=False)
    assert sorted(row for batch in model.batches for row in batch) == list(range(rows))
    lengths = [len(batch) for batch in model.batches]
    assert set(lengths[:-1]) <= {size}
    assert 1 + normalizes <= lengths[-1] <= (size or rows) + normalizes


def test_single_examples_in_order(fit):
    model, x = Recorder(False), np.arange(3.0)[:, None]
    fit(model, x, x, loss=nn.mse_loss, epochs=1, batch_size=1, shuffle=False)
    assert model.batches == [[0], [1], [2]]


def test_penalty_gives_ridge_regression(data, fit):
    x, y = data[0], data[0] @ [1.0, -2, 0, 3]
    model = nn.Linear(4, 1, bias=False).astype(np.float64)
    history = fit(
        model,
        x,
        y,
        loss=nn.mse_loss,
        penalty=lambda m: 0.5 * nn.l2_penalty(m),
        optimizer=optim.SGD(model.parameters(), lr=0.2),
        batch_size=None,
        epochs=120,
    )
    ridge = np.linalg.solve(x.T @ x / 70 + 0.5 * np.eye(4), x.T @ y / 70)
    np.testing.assert_allclose(model.weight.data[0], ridge, atol=1e-9)
    assert history.backend != "eager"
    assert history.loss[-1] == pytest.approx(np.mean((x @ ridge - y) ** 2))
    assert history.penalty[-1] == pytest.approx(0.5 * ridge @ ridge)


def test_sample_weights_count_rows(data, fresh, fit, assert_same):
    (x, y), counts = data, np.arange(70) % 3
    weighted, repeated = fresh(), fresh()
    fit(weighted, x, y, sample_weight=counts, batch_size=None, backend="numpy")
    fit(repeated, x.repeat(counts, 0), y.repeat(counts), batch_size=None)
    assert_same(weighted, repeated, 1e-5)


def test_clipping_bounds_the_step(data, fresh, fit):
    model = fresh()
    before = model.state_dict()
    optimizer = optim.SGD(model.parameters(), lr=1.0)
    fit(model, *data, optimizer=optimizer, max_grad_norm=0.01, batch_size=None, epochs=1)
    moved = sum(((value - before[key]) ** 2).sum() for key, value in model.state_dict().items())
    assert moved**0.5 == pytest.approx(0.01, rel=1e-3)


def test_validation_and_metrics_are_measured_in_evaluation_mode(data, fresh, fit, mode):
    (x, y), model = data, fresh(dropout=0.2)
    history = fit(model, x, y, validation=(x[:9], y[:9]), metrics=[nn.accuracy], backend=mode)
    outputs = nn.predict(model, x)
    assert history.val_loss[-1] == pytest.approx(nn.cross_entropy(outputs[:9], y[:9]).item())
    assert history.metrics["accuracy"][-1] == np.mean(outputs.argmax(1) == y)
    assert len(history.metrics["val_accuracy"]) == 3
    assert model.training


@pytest.mark.parametrize("validation", [0.25, np.arange(5), [3, 9, 1, 0, 2], np.arange(20) < 5])
def test_held_out_rows_are_never_trained_on(fit, validation):
    model, x = Recorder(False), np.arange(20.0)[:, None]
    for _ in range(2):
        fit(model, x, x, loss=nn.mse_loss, validation=validation, epochs=1)
    trained, held, trained_again, held_again = map(set, model.batches)
    assert (len(trained), len(held), len(trained | held)) == (15, 5, 20)
    assert (trained, held) == (trained_again, held_again)


def test_early_stopping_restores_the_best_weights(data, fresh, fit, mode, assert_same):
    (x, y), model, states = data, fresh(), []
    history = fit(
        model,
        x,
        y,
        validation=(x, np.where(np.arange(70) % 2, y, (y + 1) % 3)),
        optimizer=optim.Adam(model.parameters(), lr=0.02),
        patience=3,
        epochs=100,
        callback=lambda epoch, history: states.append(model.state_dict()),
        backend=mode,
    )
    assert history.best_epoch == np.argmin(history.val_loss) + 1 == len(history.loss) - 3
    assert_same(model, states[history.best_epoch - 1])


def test_a_schedule_steps_once_per_epoch(data, fresh, fit, mode):
    model = fresh()
    optimizer = optim.Adam(model.parameters(), lr=0.08)
    fit(model, *data, schedule=optim.ExponentialLR(optimizer, 0.5), backend=mode)
    assert optimizer.lr == 0.01


def test_the_next_epoch_follows_a_callback(data, fresh, fit, backend, assert_same):
    def train(backend):
        model, settings, key = fresh(dropout=0.2), {"scale": 1.0}, "scale"
        optimizer = optim.Adam(model.parameters())

        def meddle(epoch, history):
            optimizer.lr *= 2
            if epoch == 1:
                settings[key] = 3.0
            if epoch == 2:
                model[2].p, model[0].weight.requires_grad = 0.5, False
            model.eval()
            return epoch == 4

        def loss(prediction, target):
            return settings[key] * nn.cross_entropy(prediction, target)

        options = {"optimizer": optimizer, "callback": meddle, "epochs": 9, "backend": backend}
        return model, fit(model, *data, loss=loss, **options)

    (eager, expected), (compiled, history) = train("eager"), train(backend)
    assert (len(history.loss), history.backend) == (4, backend)
    assert history.loss == pytest.approx(expected.loss, rel=1e-5)
    assert_same(eager, compiled, 1e-5)


def test_modes_are_as_they_were(data, fresh, fit):
    model = fresh(batch_norm=True).eval()
    with autograd.no_grad():
        fit(model, *data)
    assert not model.training
    assert model[1].num_batches_tracked.item() == 9
    model.train()[1].eval()
    fit(model, *data)
    assert model[1].num_batches_tracked.item() == 9


def test_divergence_names_the_epoch_and_keeps_the_one_before(data, fresh, fit, mode, assert_same):
    def train(model, epochs):
        optimizer = optim.SGD(model.parameters(), lr=1.5)
        fit(model, *data, loss=nn.mse_loss, optimizer=optimizer, epochs=epochs, backend=mode)

    model = fresh([4, 1])
    with pytest.raises(nn.DivergenceError, match=r"epoch \d+") as caught:
        train(model, 500)
    epoch = int(str(caught.value).split()[4].rstrip(":"))
    stopped_in_time = fresh([4, 1])
    train(stopped_in_time, epoch - 1)
    assert epoch > 2
    assert np.isfinite(model[0].weight.data).all()
    assert_same(model, stopped_in_time)


def test_weights_that_overflow_on_the_last_step_are_caught(data, fresh, fit, assert_same):
    model = fresh()
    optimizer = optim.SGD(model.parameters(), lr=1e300)
    with pytest.raises(nn.DivergenceError, match="epoch 1: the weights"):
        fit(model, *data, optimizer=optimizer, batch_size=None, epochs=1)
    assert_same(model, fresh())


def test_a_bad_label_changes_nothing(data, fresh, fit, mode, assert_same):
    (x, y), model = data, fresh()
    with pytest.raises(ValueError, match="from 0 to 2"):
        fit(model, x, np.r_[y[:-1], 3], shuffle=False, backend=mode)
    assert_same(model, fresh())


def test_ctrl_c_in_the_middle_of_an_update(data, fresh, fit, assert_same):
    class Interrupted(optim.Adam):
        def step(self):
            super().step()
            self.calls = getattr(self, "calls", 0) + 1
            if self.calls == 8:
                self.parameters[0].assign(123.0)
                raise KeyboardInterrupt

    expected = fresh(batch_norm=True)
    expected_optimizer = Interrupted(expected.parameters())
    fit(expected, *data, optimizer=expected_optimizer, epochs=2)
    model = fresh(batch_norm=True)
    optimizer = Interrupted(model.parameters())
    with pytest.raises(KeyboardInterrupt):
        fit(model, *data, optimizer=optimizer, epochs=50)
    assert_same(model, expected)
    assert_same(optimizer, expected_optimizer)


def test_a_failure_late_in_a_long_epoch_keeps_most_of_it(fit):
    model, x = nn.Linear(1, 2), np.ones((1500, 1))
    optimizer = optim.Adam(model.parameters())
    with pytest.raises(ValueError, match="label"):
        fit(model, x, [0] * 1499 + [2], optimizer=optimizer, batch_size=1, shuffle=False)
    assert optimizer.state_dict()["steps"].tolist() == [1000, 1000]


def test_the_backend_depends_on_the_work_alone():
    assert stepping.backend_for(steps=10, parameters=1000) == "eager"
    assert stepping.backend_for(steps=5000, parameters=1000) is None
    assert stepping.backend_for(steps=10, parameters=10**6) is None


def test_fit_keeps_no_hold_on_the_model(data, fresh, fit, mode):
    model = fresh()
    fit(model, *data, backend=mode)
    weight = weakref.ref(model[0].weight)
    del model
    gc.collect()
    assert weight() is None


def test_the_progress_bar(data, fresh, fit, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)  # the widget's tests may load it
    fit(fresh(), *data)
    assert capsys.readouterr() == ("", "")
    history = fit(fresh(), *data, progress=True, validation=0.2)
    last = capsys.readouterr().err.split("\r")[-1]
    assert "3/3" in last
    assert f"val_loss={history.val_loss[-1]:.4g}" in last


def test_in_a_notebook_the_bar_is_not_an_error_and_says_when_it_compiles(
    data, fresh, fit, capsys, monkeypatch
):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setattr(progress, "SECONDS_OF_QUIET_COMPILING", 0)
    fit(fresh(), *data, progress=True, backend="numpy")
    shown, errors = capsys.readouterr()
    assert "compiling" in shown and "compiling" not in shown.split("\r")[-1]
    assert not errors


def test_a_parameter_that_the_optimizer_cannot_know_is_refused(data, fit):
    class Lazy(nn.Module):
        def forward(self, x):
            if not hasattr(self, "head"):
                self.head = nn.Linear(4, 3)
            return self.head(x)

    model = nn.Sequential(nn.Linear(4, 4), Lazy())
    with pytest.raises(RuntimeError, match=r"1\.head\.weight.*run the model once"):
        fit(model, *data)
    model(data[0])
    assert len(fit(model, *data).loss) == 3


def test_accuracy_leaves_out_the_labels_that_the_loss_ignores(data, fresh, fit):
    (x, y), model = data, fresh()
    loss = functools.partial(nn.cross_entropy, ignore_index=0)
    history = fit(model, x, y, loss=loss, metrics=nn.accuracy)
    outputs = nn.predict(model, x)
    expected = np.mean((outputs.argmax(1) == y)[y > 0])
    assert history.metrics["accuracy"][-1] == expected
    assert nn.accuracy(outputs, np.where(y, y, -100)) == expected


def test_a_failure_puts_back_a_buffer_that_forward_replaces(fit):
    class Counting(nn.Linear):
        def forward(self, x):
            self.rows = self.rows + len(x)
            return super().forward(x)

    model = Counting(1, 2)
    model.rows = autograd.Tensor(0.0)
    with pytest.raises(ValueError, match="label"):
        fit(model, [[1]] * 3, [0, 0, 2], batch_size=1, shuffle=False)
    assert model.rows.item() == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": -1}, "epochs"),
        ({"batch_size": 0}, "batch_size"),
        ({"backend": "gpu"}, "backend"),
        ({"loss": "mse"}, "loss must be a function"),
        ({"loss": lambda p, y: p}, "one number"),
        ({"penalty": 0.1}, "penalty must be a function"),
        ({"metrics": ["accuracy"]}, "nn.accuracy"),
        ({"optimizer": optim.SGD}, "optimizer must be"),
        ({"optimizer": optim.Adam(nn.Linear(1, 1).parameters())}, "none of this model's"),
        ({"validation": 1.5}, "validation is"),
        ({"validation": 0.999}, "at least one"),
        ({"validation": ([[1, 2, 3, 4]], [0, 1])}, "validation x has 1 rows"),
        ({"validation": ([[1, 2]], [0])}, "shape"),
        ({"sample_weight": [1, 2]}, "one per row"),
        ({"resume": True}, "checkpoint"),
    ],
)
def test_bad_arguments_change_nothing(data, fresh, fit, assert_same, options, message):
    model = fresh()
    with pytest.raises((TypeError, ValueError), match=message):
        fit(model, *data, **options)
    assert_same(model, fresh())


def test_predict_is_evaluation_mode_in_batches(data, fresh):
    model, x = fresh(dropout=0.5, batch_norm=True), data[0]
    model[1].eval()
    found = nn.predict(model, x, batch_size=23)
    assert (type(found), found.flags.writeable) == (np.ndarray, True)
    assert [model.training, model[1].training, model[3].training] == [True, False, True]
    np.testing.assert_allclose(found, model.eval()(x).data, atol=1e-6)


def test_predict_with_several_outputs_and_a_squeezed_last_row(data):
    model = nn.Sequential(lambda x: (x[:, :1].squeeze(), 2 * x))
    first, doubled = nn.predict(model, data[0], batch_size=23)
    np.testing.assert_array_equal(first, data[0][:, 0])
    np.testing.assert_array_equal(doubled, 2 * data[0])


@pytest.mark.parametrize(
    ("outputs", "labels"),
    [
        ([[1, 5], [3, 2], [0, 1], [0, 1]], [1, 0, 1, 0]),
        ([[1, 5], [3, 2], [0, 1], [0, 1]], [[0, 1], [1, 0], [0, 1], [1, 0]]),
        ([[0.2], [-1], [3], [2]], [1, -1, 1, -1]),
        ([0, 0, 0.9, 0.6], [[0], [0], [1], [0]]),
        ([[2, 3], [-1, 1]], [[1, 1], [0, 0]]),
    ],
)
def test_accuracy(outputs, labels):
    assert nn.accuracy(outputs, labels) == 0.75


def test_accuracy_never_guesses_between_logits_and_probabilities(fit):
    x, y, model = [0.2, 0.3], [1, 1], nn.Linear(1, 1)
    model.load_state_dict({"weight": [[1]], "bias": [0]})
    with pytest.raises(ValueError, match="threshold"):
        nn.accuracy(x, y)
    for loss, share in (nn.binary_cross_entropy, 0), (nn.binary_cross_entropy_with_logits, 1):
        assert fit(model, x, y, loss=loss, metrics=nn.accuracy).metrics["accuracy"] == [share] * 3


def test_single_rows_get_advice_that_fits(data, fresh, fit):
    with pytest.raises(ValueError, match="batch_size"):
        fit(fresh(batch_norm=True), *data, batch_size=1)
    with pytest.raises(ValueError, match=r"shape \(4,\).*pass \[x\]"):
        nn.predict(fresh(), data[0][0])
