"""`export_onnx`, with onnxruntime's results against `predict`."""

import numpy as np
import pandas as pd
import pytest

import autograd
import nn

pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

RNG = np.random.default_rng(0)


@pytest.fixture
def exported(tmp_path):
    """Exports a model, and gives a function that runs the file."""

    def export(model, example, **options):
        nn.export_onnx(model, example, tmp_path / "model.onnx", **options)
        session = onnxruntime.InferenceSession(str(tmp_path / "model.onnx"))
        names = [x.name for x in session.get_inputs()]
        return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))

    return export


class Reader(nn.Module):
    def __init__(self, kind):
        self.recurrent = kind(4, 4, num_layers=2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(8, 2)

    def forward(self, x):
        self.latest, _ = self.recurrent(x)
        return self.head(self.latest[:, -1])


class Transformer(nn.Module):
    def __init__(self):
        self.tokens, self.places = nn.Embedding(9, 8, padding_idx=0), nn.Embedding(4, 8)
        self.block = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)

    def forward(self, words, padding):
        h = self.tokens(words) + self.places(np.arange(words.shape[1]))
        h = self.block(h, src_key_padding_mask=padding, is_causal=True)
        return {"words": h @ self.tokens.weight.T, "summary": h.mean(1)}


def cnn():
    return nn.Sequential(
        *(nn.Conv2d(4, 4, 3, padding=1, groups=2), nn.BatchNorm2d(4), nn.SiLU(), nn.MaxPool2d(2)),
        *(
            nn.ConvTranspose2d(4, 2, 3, stride=2, padding=1, output_padding=1),
            nn.Upsample(scale_factor=2),
        ),
        *(
            nn.MaxPool2d(3, 2, 1),
            nn.AvgPool2d(2),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Softmax(),
        ),
    )


MODELS = {
    "mlp": (lambda: nn.MLP([4, 4, 4, 3], dropout=0.5, batch_norm=True, skip=True), (4,)),
    "neuron": (lambda: nn.Neuron(4), (4,)),
    "cnn": (cnn, (4, 4, 4)),
    "cnn in float64": (lambda: cnn().astype(np.float64), (4, 4, 4)),
    "lstm": (lambda: Reader(nn.LSTM), (4, 4)),
    "gru": (lambda: Reader(nn.GRU), (4, 4)),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_file_predicts_as_the_model_does(name, exported):
    make, shape = MODELS[name]
    model = make()
    model(RNG.normal(size=(9, *shape)))  # moves any running statistics
    run = exported(model, RNG.normal(size=(4, *shape)).astype(np.float32))
    assert model.training
    for size in 1, 4, 13:
        x = RNG.normal(size=(size, *shape)).astype(np.float32)
        np.testing.assert_allclose(run(x)[0], nn.predict(model, x), atol=1e-5, strict=True)


def test_a_transformer_with_two_inputs_and_two_outputs(exported):
    model, words = Transformer(), RNG.integers(0, 9, (7, 4))
    padding = np.arange(4) >= RNG.integers(1, 5, (7, 1))
    run = exported(model, {"words": words[:4], "padding": padding[:4]})
    expected = nn.predict(model, {"words": words, "padding": padding})
    for found, wanted in zip(run(words, padding), expected.values(), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_batch_on_the_second_axis(exported):
    model, x = nn.LSTM(3, 2), RNG.normal(size=(4, 6, 3)).astype(np.float32)
    with pytest.raises(autograd.CompileError, match="batch_axis"):
        exported(model, x)
    found = exported(model, x[:, :2], batch_axis=1)(x)
    for array, tensor in zip(found, autograd.trees.leaves(model(x)), strict=True):
        np.testing.assert_allclose(array, tensor.data, atol=1e-5)


def test_bytes_go_in_as_they_do_for_predict(exported):
    model, pixels = nn.Sequential(lambda x: x - 200, nn.Linear(2, 1)), np.uint8([[1, 255], [9, 0]])
    np.testing.assert_allclose(
        exported(model, pixels[:1])(pixels)[0], nn.predict(model, pixels), 1e-5
    )


def test_a_failed_export_leaves_the_older_file(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"older")
    with pytest.raises(autograd.CompileError, match="reads a tensor's value"):
        nn.export_onnx(nn.Sequential(lambda x: x[x > 0]), np.ones((2, 2)), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"older"]


X = RNG.normal(size=(60, 3)) * [1, 1e3, 1e-3] + [0, 1e9, 0]
TABLE = pd.DataFrame(X, columns=list("abc"))


@pytest.mark.parametrize(
    "y",
    [np.where(X[:, 0] > 0, "jä", "no"), 10 * np.digitize(X[:, 0], [-1, 0]), 1 * (X[:, ::2] > 0)],
)
def test_a_classifier_gives_labels_and_probabilities(y, exported):
    pytest.importorskip("sklearn")
    fitted = nn.estimators.MLPClassifier((5,), max_iter=9).fit(TABLE, y)
    labels, probabilities = exported(fitted, TABLE[:3])(X)
    assert labels.tolist() == fitted.predict(TABLE).tolist()
    np.testing.assert_allclose(probabilities, fitted.predict_proba(TABLE), atol=1e-9)


@pytest.mark.parametrize(("y", "loss"), [(X[:, :2], "squared_error"), (X[:, 0] ** 2, "poisson")])
def test_a_regressor_gives_the_targets_own_units(y, loss, exported):
    pytest.importorskip("sklearn")
    fitted = nn.estimators.MLPRegressor((5,), max_iter=9, loss=loss).fit(X, y)
    np.testing.assert_allclose(exported(fitted, X[:3])(X)[0], fitted.predict(X), strict=True)
