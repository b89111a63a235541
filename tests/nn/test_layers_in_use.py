"""Every family of layers goes through the whole toolkit."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import autograd
import nn
import optim

RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=24)
X = (RNG.normal(size=(24, 3, 4)) + Y[:, None, None]).astype(np.float32)


class Reader(nn.Module):
    """A classifier around a layer that takes or returns more than one tensor."""

    def __init__(self, layer, read):
        self.layer, self.read, self.head = layer, read, nn.Linear(4, 2)

    def forward(self, x):
        return self.head(self.read(self.layer, x))


def last_output(layer, x):
    return layer(x)[0][:, -1]


def two_steps(cell, x):
    state = cell(x[:, 1], cell(x[:, 0]))
    return state[0] if isinstance(state, tuple) else state


def self_attention(layer, x):
    return layer(x, x, x, x[..., 0] > 2)[0].mean(1)


MODELS = {
    "RNN": lambda: Reader(nn.RNN(4, 4, batch_first=True), last_output),
    "GRU": lambda: Reader(nn.GRU(4, 2, batch_first=True, bidirectional=True), last_output),
    "LSTM": lambda: Reader(nn.LSTM(4, 4, 2, batch_first=True, dropout=0.1), last_output),
    "GRUCell": lambda: Reader(nn.GRUCell(4, 4), two_steps),
    "LSTMCell": lambda: Reader(nn.LSTMCell(4, 4), two_steps),
    "attention": lambda: Reader(nn.MultiheadAttention(4, 2, batch_first=True), self_attention),
    "transformer": lambda: nn.Sequential(
        nn.TransformerEncoderLayer(4, 2, 8, activation="gelu", batch_first=True),
        *(nn.Conv1d(3, 3, 2, dilation=2, groups=3), nn.SiLU()),
        *(nn.Flatten(), nn.RMSNorm(6), nn.Linear(6, 2)),
    ),
    "images": lambda: nn.Sequential(
        *(nn.Unflatten(1, (1, 3)), nn.Upsample(scale_factor=2), nn.Conv2d(1, 2, 3, 2, 1)),
        *(nn.BatchNorm2d(2), nn.GELU(), nn.ConvTranspose2d(2, 4, 2, 2), nn.MaxPool2d(3, 2, 1)),
        *(nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 2)),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_it_learns_compiled_and_its_file_restores_it(name, backend, tmp_path):
    model, other = MODELS[name](), MODELS[name]()
    options = {"optimizer": optim.Adam(model.parameters(), 0.03), "progress": False}
    history = nn.fit(model, X, Y, loss=nn.cross_entropy, epochs=30, backend=backend, **options)
    assert history.backend == backend, history.eager_reason
    assert nn.accuracy(nn.predict(model, X), Y) > 0.8
    nn.save(model, tmp_path / "model")
    nn.load(other, tmp_path / "model")
    np.testing.assert_array_equal(nn.predict(other, X), nn.predict(model, X))


@pytest.mark.parametrize("name", MODELS)
def test_it_is_drawn_and_diagnosed(name):
    model = MODELS[name]()
    kinds = [type(layer).__name__ for layer in model.children()]
    picture = autograd.draw(model, example=X[:2]).source
    assert [kind for kind in kinds if kind not in picture] == []
    report = nn.diagnose(model, X, Y, loss=nn.cross_entropy)
    assert "unused_parameters" not in [finding.kind for finding in report.findings]
    assert len(report.layers) >= 2


@pytest.mark.parametrize("name", MODELS)
def test_it_is_rebuilt_from_its_file(name, tmp_path):
    model = MODELS[name]().eval()
    layer, read = (model.layer, model.read) if isinstance(model, Reader) else (model, nn.predict)
    nn.save(layer, tmp_path / "layer")
    rebuilt = nn.load_model(tmp_path / "layer").eval()
    np.testing.assert_array_equal(
        autograd.as_tensor(read(rebuilt, X)).data, autograd.as_tensor(read(layer, X)).data
    )


@pytest.mark.parametrize("name", MODELS)
def test_it_gives_per_example_gradients(name):
    model = MODELS[name]().eval()

    def slope(x, y):
        return autograd.grad(
            lambda x: nn.cross_entropy(model(x[None]), y[None], label_smoothing=0.1)
        )(x)

    expected = [
        autograd.as_tensor(slope(x, np.array(y))).data for x, y in zip(X[:3], Y[:3], strict=True)
    ]
    np.testing.assert_allclose(autograd.vmap(slope)(X[:3], Y[:3]).data, expected, atol=1e-6)


def test_a_boolean_mask_reaches_the_layer_as_one():
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True).eval()
    inputs = {"src": X, "src_key_padding_mask": X[..., 0] > 1}
    np.testing.assert_allclose(nn.predict(layer, inputs), layer(**inputs).data, atol=1e-5)


def test_layers_pickled_by_0_3_0_still_work_and_start_alike(tmp_path):
    """The fixture holds this model as 0.3.0 made it from seed 0, its output, and a loss."""
    old, output, loss = pickle.loads((Path(__file__).parent / "layers-0.3.0.pickle").read_bytes())
    new = nn.Sequential(
        *(nn.Conv2d(1, 2, 3, padding="same"), nn.MaxPool2d(2, 1, 1), nn.LeakyReLU(0.1)),
        *(nn.Flatten(2), nn.BatchNorm1d(2), nn.LayerNorm(20), nn.Dropout(), nn.Linear(20, 2)),
    ).eval()
    for model in old, new:
        np.testing.assert_allclose(model(X[:, None]).data, output, atol=1e-5)
    assert loss is nn.cross_entropy
    nn.save(old, tmp_path / "old")
    nn.load(new, tmp_path / "old")
