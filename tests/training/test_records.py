"""What a file records about its model: telling a wrong model or a damaged file, and rebuilding."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd
import nn
from nn.saving.files import read_file, write_file
from nn.saving.values import decode, encode

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def after_linear(*layers):
    return nn.Sequential(nn.Linear(4, 4), *layers)


def own_class(name, body, **fields):
    scope = {}
    exec(f"def forward(self, x): return {body}", scope)
    model = type(name, (nn.Module,), {"forward": scope["forward"]})()
    vars(model).update(fields, layer=nn.Linear(4, 4))
    return model


@pytest.mark.parametrize(
    ("saved", "other", "message"),
    [
        (nn.MLP([4, 8, 3], "tanh"), nn.MLP([4, 8, 3]), "layer 1 is Tanh in the file, and ReLU"),
        (after_linear(autograd.tanh), after_linear(autograd.relu), "tanh in the file, and relu"),
        (after_linear(lambda x: x.tanh()), after_linear(lambda x: x.relu()), "'tanh'"),
        (after_linear(nn.LeakyReLU()), after_linear(nn.LeakyReLU(0.2)), "negative_slope=0.01"),
        (after_linear(nn.Softmax()), after_linear(), "Softmax in the file, and nothing here"),
        (nn.Conv2d(1, 1, 3), nn.Conv2d(1, 1, 3, stride=2), r"stride=\[1, 1\]"),
        (nn.LayerNorm(4), nn.LayerNorm(4, eps=0.1), "eps"),
        (own_class("A", "self.layer(x)"), own_class("B", "x + self.layer(x)"), "A in the file"),
        (own_class("A", "self.layer(x).tanh()"), own_class("A", "self.layer(x).relu()"), "tanh"),
        (own_class("A", "self.f(x)", f=np.tanh), own_class("A", "self.f(x)", f=np.sin), "tanh"),
        (own_class("A", "self.how", how="sum"), own_class("A", "self.how", how="max"), "'sum'"),
    ],
)
def test_another_architecture_is_refused_unless_asked_for(saved, other, message, path, assert_same):
    nn.save(saved, path)
    before = other.state_dict()
    with pytest.raises(ValueError, match=f"(?s){message}.*strict=False"):
        nn.load(other, path)
    assert_same(other, before)
    nn.load(other, path, strict=False)
    assert_same(other, saved)


@pytest.mark.parametrize(
    ("saved", "other"),
    [
        (nn.MLP([4, 4, 4]), after_linear(autograd.relu, nn.Linear(4, 4))),
        (after_linear(nn.Dropout(0.1)), after_linear(nn.Dropout(0.5), nn.Identity())),
        (after_linear(), nn.Sequential(autograd.compile(nn.Linear(4, 4)))),
        (own_class("A", "self.n", n=1, title="a"), own_class("A", "self.n", n=2, title="b")),
    ],
)
def test_the_same_computation_loads(saved, other, path, assert_same):
    nn.save(saved, path)
    nn.load(other, path)
    assert_same(other, saved)


def test_without_strict_the_weights_that_fit_are_taken(path):
    saved, model = nn.MLP([4, 8, 3]), nn.MLP([4, 8, 5])
    head = model[2].weight.numpy()
    nn.save(saved, path)
    nn.load(model, path, strict=False)
    np.testing.assert_array_equal(model[0].weight.data, saved[0].weight.data)
    np.testing.assert_array_equal(model[2].weight.data, head)
    with pytest.raises(ValueError, match="no weight"):
        nn.load(nn.Linear(4, 8), path, strict=False)


def test_a_changed_byte_never_loads_as_another_model(fresh, path, assert_same):
    saved = nn.MLP([4, 8, 3])
    nn.save(saved, path)
    content = path.read_bytes()
    for at in range(0, len(content), 5):
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        try:
            assert_same(nn.load_model(path), saved)
            assert b"format" in content[max(0, at - 12) : at + 16]  # only "pt" can change unseen
        except ValueError:
            pass
    path.write_bytes(content[:-200] + bytes(200))
    with pytest.raises(ValueError, match="checksum"):
        nn.load(fresh(), path, strict=False)


def test_a_number_that_the_dtype_cannot_hold_is_refused(fresh, path, assert_same):
    saved, model = fresh().astype(np.float64), fresh()
    saved[0].bias.assign(1.0)
    saved[2].bias.assign(1e300)
    nn.save(saved, path)
    with pytest.raises(ValueError, match=r"2.bias holds 1e\+300, which float32 cannot"):
        nn.load(model, path)
    assert_same(model, fresh())


def test_column_names_are_saved(data, fresh, fit, path):
    table, model, other = pd.DataFrame(data[0], columns=list("abcd")), fresh(), fresh()
    fit(model, table, data[1])
    nn.save(model, path)
    nn.load(other, path)
    for each in other, nn.load_model(path):
        np.testing.assert_array_equal(nn.predict(each, table), nn.predict(model, table))
        with pytest.raises(ValueError, match="another order"):
            nn.predict(each, table[list("dcba")])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_pytorch_and_glassgrad_read_each_others_files(dtype, data, path):
    torch = pytest.importorskip("torch")
    import safetensors.torch

    def tied(library):
        layers = library.Linear(4, 4), library.BatchNorm1d(4), library.Linear(4, 4)
        layers[2].weight = layers[0].weight
        return library.Sequential(*layers).eval()

    theirs, ours = tied(torch.nn).to(getattr(torch, dtype)), tied(nn)
    theirs[1].num_batches_tracked = None
    safetensors.torch.save_model(theirs, str(path))
    nn.load(ours, path)
    x = torch.tensor(data[0]).float()
    expected = theirs.float()(x).detach()
    np.testing.assert_allclose(nn.predict(ours, data[0]), expected, atol=1e-5)
    nn.save(ours, path)
    again = tied(torch.nn)
    again.load_state_dict(safetensors.torch.load_file(path))
    assert torch.equal(again(x), expected)


def test_a_model_that_the_last_release_pickled(path):
    model = pickle.loads((FIXTURES / "model.pickle").read_bytes())  # XOR, with dropout switched off
    assert [module.training for module in model.modules()] == [True, True, True, False, True]
    nn.save(model, path)
    for each in model, nn.load_model(path):
        assert each([[0, 0], [0, 1], [1, 0], [1, 1]]).ravel().tolist() == [0, 1, 1, 0]


def shared():
    layer, other = nn.Linear(4, 4), nn.Linear(4, 4, bias=False)
    other.weight, layer.bias.requires_grad = layer.weight, False
    return nn.Sequential(layer, np.sin, nn.Residual(nn.Sequential(layer, autograd.tanh)), other)


MODELS = {
    "MLP": (lambda: nn.MLP([4, 5, 2], "tanh", dropout=0.3, batch_norm=True, skip=True), (4,)),
    "float64": (lambda: nn.Sequential(nn.Standardize(4), nn.LayerNorm(4)).astype(float), (4,)),
    "shared": (shared, (4,)),
    "scalars": (lambda: nn.Neuron(4), (4,)),
    "no weights": (lambda: nn.Softmax(0), (4,)),
    "words": (lambda: nn.Sequential(nn.Embedding(3, 2, 0), nn.Flatten()), (4,)),
    "LSTM": (lambda: nn.LSTM(2, 3, 2, batch_first=True, bidirectional=True), (4, 2)),
    "RNN": (lambda: nn.RNN(2, 3, nonlinearity="relu", bias=False, batch_first=True), (4, 2)),
    "cells": (lambda: nn.Sequential(nn.GRUCell(4, 3), nn.RNNCell(3, 3), nn.LSTMCell(3, 2)), (4,)),
    "transformer": (lambda: nn.TransformerEncoderLayer(4, 2, 8, 0.1, autograd.gelu), (3, 4)),
    "signals": (
        lambda: nn.Sequential(nn.Conv1d(2, 2, 2, groups=2), nn.RMSNorm(3), nn.SiLU()),
        (2, 4),
    ),
    "decoder": (
        lambda: nn.Sequential(
            *(nn.Unflatten(1, (1, 2, 2)), nn.Upsample(scale_factor=2), nn.ConvTranspose2d(1, 2, 2)),
            *(nn.BatchNorm2d(2), nn.GELU(), nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1)),
        ),
        (4,),
    ),
    "images": (lambda: nn.Sequential(nn.Conv2d(1, 2, 3, 1, "same"), nn.MaxPool2d(2)), (1, 4, 4)),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_file_rebuilds_its_model(name, path):
    make, shape = MODELS[name]
    model, x = make(), np.random.default_rng(0).integers(0, 3, (5, *shape))
    model(x)
    nn.save(model, path)
    state = autograd.random.get_state()
    twin = nn.load_model(path)
    assert autograd.random.get_state() == state
    assert (type(twin), repr(twin)) == (type(model), repr(model))
    np.testing.assert_equal(nn.predict(twin, x), nn.predict(model, x))
    facts = [
        [(key, type(w), w.dtype, w.requires_grad) for key, w in each.named_parameters()]
        for each in (model, twin)
    ]
    assert facts[0] == facts[1]


def test_what_needs_code_is_refused_by_name(path):
    class Linear(nn.Linear):
        pass

    for layer, name in (Linear(4, 4), "Linear in layer 1"), (lambda x: x, "<lambda>"):
        nn.save(after_linear(layer), path)
        with pytest.raises(ValueError, match=rf"{name}.*nn\.load\(model, path\)"):
            nn.load_model(path)
    with pytest.raises(ValueError, match="no record of its layers"):
        nn.load_model(FIXTURES / "weights.safetensors")


def test_what_a_user_hangs_on_a_layer_stays_out_of_the_file(path):
    model = after_linear()
    model.author = "private"
    nn.save(model, path)
    assert b"private" not in path.read_bytes()


def chain(depth, width):
    """Containers that each hold the next one `width` times."""
    names = ["", *map(str, range(depth))]
    inside = [[{"layer": name}] * width for name in names[1:]] + [[]]
    return {
        name: {"class": "Sequential", "attributes": {"layers": layers}}
        for name, layers in zip(names, inside, strict=True)
    }


def one(kind, **attributes):
    return {"": {"class": kind, "attributes": attributes}}


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (chain(5000, 1), "nested more than"),
        (chain(60, 2), "more than 100,000 layers"),
        (one("Sequential", layers=[{"layer": ""}]), "nested more than"),
        (one("MaxPool2d", padding={"tuple": [10**12, 1]}), "padding above"),
        (
            one("Sequential", layers=[{"function": "write_whole", "from": "autograd"}]),
            "write_whole",
        ),
        (one("ReLU", forward=1), "forward of its own"),
        (one("fit"), "has fit"),
        (one("Linear", weight={"parameter": "absent"}), "damaged"),
        ([], "damaged"),
    ],
)
def test_an_absurd_record_is_refused(layers, message, path):
    write_file(path, {}, {"model": {"layers": layers}})
    with pytest.raises(ValueError, match=message):
        nn.load_model(path)


def test_a_file_is_plain_safetensors_with_json(fresh, path, assert_same):
    nn.save(fresh(), path)
    assert_same(safetensors.numpy.load_file(path), fresh())
    assert read_file(path).records["model"]["layers"]["1"]["class"] == "ReLU"


PLAIN = st.none() | st.booleans() | st.integers() | st.floats() | st.text('a"é\0') | st.binary()
NUMPY = st.sampled_from(
    [
        *(np.float32(0.1), np.uint64(2**64 - 1), np.True_, np.array(["a", "bc"])),
        *(np.array([[1, "a", None]], object), np.array(["2020-01-02"], "M8[D]")),
    ]
)
NESTED = st.recursive(
    PLAIN | NUMPY,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers(), inner),
    max_leaves=5,
)


@settings(max_examples=40)
@given(NESTED)
def test_plain_values_come_back_from_json(value):
    assert repr(decode(json.loads(json.dumps(encode(value, None))), None)) == repr(value)


@pytest.mark.parametrize("kind", ["MLPClassifier", "MLPRegressor"])
def test_a_fitted_estimator_comes_back(kind, data, path):
    pytest.importorskip("sklearn")
    table = pd.DataFrame(data[0], columns=list("abcd"))
    y = np.array(["x", "yy", "z"])[data[1]] if kind == "MLPClassifier" else 100 * data[1]
    estimator = getattr(nn.estimators, kind)((3,), max_iter=2, tol=0, backend="eager").fit(table, y)
    nn.save(estimator, path)
    again = nn.load_model(path)
    assert again.get_params() == estimator.get_params()
    np.testing.assert_array_equal(again.predict(table), estimator.predict(table))
    with pytest.raises(ValueError, match="order"):
        again.predict(table[list("dcba")])
