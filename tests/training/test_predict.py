import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd
import nn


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
            fit(model, *data, epochs=20, backend=mode)
        finally:
            done.set()
        served.result()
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
        for _ in range(10):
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
