import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd
import nn

X = np.random.default_rng(0).normal(size=(5, 3))


class Reader(nn.Module):
    def __init__(self):
        self.cell, self.heads = nn.RNNCell(1, 4), {"a": nn.MLP([4, 4, 1])}

    def forward(self, x):
        h = None
        for column in autograd.as_tensor(x).T:
            h = self.cell(column[:, None], h)
        return self.heads["a"](h)


def test_outputs_and_their_gradients_go_by_path():
    model = nn.MLP([3, 4, 2], "tanh")
    with nn.record(model) as outputs:
        result = model(X)
    (result**2).sum().backward()
    assert list(outputs) == ["0", "1", "2"] and outputs["2"] is result
    np.testing.assert_allclose(outputs["1"].data, np.tanh(outputs["0"].data), rtol=1e-6)
    expected = 2 * result.data @ model[2].weight.data
    np.testing.assert_allclose(outputs["1"].grad.data, expected, rtol=1e-5)


def test_every_call_of_a_cell_is_kept_but_not_every_step_of_training():
    model = Reader()
    with nn.record(model) as outputs:
        model(X)
        first = weakref.ref(outputs["cell"])
        model(X).sum().backward()
    assert list(outputs) == ["cell", "heads.a.0", "heads.a.1", "heads.a.2", "heads.a"]
    assert [h.grad.shape for h in outputs.calls["cell"]] == [(5, 4)] * 3
    assert outputs.calls["cell"][-1] is outputs["cell"] and first() is None


def test_a_lone_layer_is_recorded_as_it_returns():
    layer = nn.LSTM(3, 2)
    with nn.record(layer) as outputs:
        result = layer(X)
    assert outputs[""] is result


def test_only_this_block_thread_and_model_are_recorded():
    model, other = nn.MLP([3, 4, 2]), nn.MLP([3, 4, 2])
    with nn.record(model) as outer, ThreadPoolExecutor() as pool:
        with nn.record(model) as inner:
            first = model(X)
        second = model(X)
        other(X)
        pool.submit(model, X).result()
        nn.diagnose(model, X, X[:, :2], loss=nn.mse_loss)
    model(X)
    assert inner["2"] is first and outer["2"] is second


def test_repeated_predictions_are_recorded_too():
    model = nn.MLP([3, 4, 1])
    with nn.record(model) as outputs:
        for scale in range(1, 40):
            expected = nn.predict(model, X * scale)
    np.testing.assert_array_equal(outputs["2"].numpy(), expected)


def test_compiled_code_never_leaves_a_stale_recording():
    model = nn.MLP([3, 4, 1])
    with nn.record(model) as outputs:
        nn.fit(model, X, X[:, 0], loss=nn.mse_loss, epochs=300, progress=False)
        assert outputs["1"].grad.numpy().shape == (5, 4)
        with pytest.raises(autograd.CompileError):
            autograd.compile(lambda x: model(x), backend="numpy")(X)

    @autograd.compile(backend="numpy")
    def hidden(x):
        with nn.record(model) as outputs:
            model(x)
        return outputs["1"]

    for x in (X, -X):
        np.testing.assert_allclose(hidden(x).data, model[:2](x).data, rtol=1e-5)


def test_a_missing_path_is_explained():
    model = nn.MLP([3, 1])
    with nn.record(model) as outputs:
        with pytest.raises(KeyError, match="inside the `with` block"):
            outputs["0"]
        model(X)
    with pytest.raises(KeyError, match="these have: '0'"):
        outputs[0]
