"""The playground without a browser: `ask` plays the browser's part."""

import base64
import json
import pickle
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd
import nn
import optim
from nn.live.network import FEATURES
from nn.live.settings import CHOICES

pytest.importorskip("anywidget")

RNG = np.random.default_rng(0)
X = RNG.normal([1000, -3], [200, 0.01], (60, 2))
OWN = {
    "two words": np.where(X[:, 0] > 1000, "tall", "short"),
    "booleans": (X[:, :1] > 1000).tolist(),
    "three classes": 10 * np.digitize(X[:, 0], [900, 1100]),
    "prices": 5e5 + 300 * X[:, 0],
}


def ask(playground, action="look", **request):
    """Send a request down the widget's channel, and return the answer after a trip through JSON."""
    answers = []
    playground.send = answers.append
    content = {"action": action, "id": "test", **request}
    playground._handle_custom_msg(json.loads(json.dumps(content)), [])
    (answer,) = json.loads(json.dumps(answers, allow_nan=False))
    assert "failure" not in answer, answer
    return answer


def displayed(playground):
    """The data of each output that showing the widget gives."""
    with mock.patch("nn.live.widget.publish_display_data") as publish:
        playground._ipython_display_()
    return [call.args[0] for call in publish.call_args_list]


def chain_rule(playground, **selected):
    scene = ask(playground)["scene"]["number"]
    return ask(playground, scene=scene, selected=selected)["chain"]


def run_code(playground, **names):
    with autograd.random.seeded(99):
        exec(playground.code, names)
    return names


def assert_code_repeats(playground, **names):
    names = run_code(playground, **names)
    np.testing.assert_equal(names["model"].state_dict(), playground.model.state_dict())
    if np.isfinite(playground.test_loss):
        loss = names["loss"](names["model"](names["x_test"]), names["y_test"])
        assert loss.item() == pytest.approx(playground.test_loss, rel=1e-5)


def choice(name):
    return st.sampled_from([value for value in CHOICES[name] if value != "yours"])


CHANGES = st.one_of(
    st.fixed_dictionaries({"optimizer": choice("optimizer")}),
    st.fixed_dictionaries({"lr": st.floats(0, 0.1)}),
    st.fixed_dictionaries({"batch_size": st.integers(2, 30)}),
    st.fixed_dictionaries({"l1": st.floats(0, 0.1), "l2": st.floats(0, 0.1)}),
    st.fixed_dictionaries({"noise": st.floats(0, 0.5), "seed": st.integers(0, 9)}),
)


@settings(max_examples=25)
@given(
    st.fixed_dictionaries(
        {name: choice(name) for name in CHOICES}
        | {
            "features": st.lists(st.sampled_from(list(FEATURES)), min_size=1),
            "hidden": st.lists(st.integers(1, 8), max_size=3),
            "dropout": st.sampled_from([0, 0.3]),
            "batch_norm": st.booleans(),
        }
    ),
    st.lists(CHANGES, max_size=3),
)
def test_the_code_repeats_the_run_with_every_change_on_the_way(start, changes):
    playground = nn.playground(**start, points=40, epochs=1)
    for change in changes:
        ask(playground, "set", changes=change)
        autograd.random.normal(3)  # another cell draws numbers
        ask(playground, "step")
    ask(playground, "weight", weight={"layer": 0, "unit": 0, "source": 0, "value": 0.25})
    ask(playground, "play")
    assert_code_repeats(playground)


@pytest.mark.parametrize("name", OWN)
def test_your_own_data_is_learned_in_its_own_units(name):
    y = OWN[name]
    playground = nn.playground((X, y), features=["x1", "x2", "x1*x2"], optimizer="Adam", epochs=40)
    output = nn.predict(pickle.loads(pickle.dumps(playground.model)), X)
    if name == "prices":
        assert np.abs(output.ravel() - y).mean() < 0.2 * y.std()
    else:
        winners = output.argmax(1) if output.shape[1] > 1 else (output.ravel() > 0).astype(int)
        assert np.mean(np.array(playground.classes)[winners] == np.ravel(y)) > 0.85
    assert not playground.findings
    assert_code_repeats(playground, x=X, y=y)


def test_a_dataframe_lends_its_names_but_not_to_the_code():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame(X, columns=["'); 1/0 #", "<b>"], index=range(60, 0, -1))
    y = pandas.Series(OWN["two words"], dtype="category")
    playground = nn.playground((table, y), epochs=1)
    scene = ask(playground)["scene"]
    assert (scene["columns"], scene["classes"]) == (list(table), ["short", "tall"])
    assert_code_repeats(playground, x=table, y=y)


@pytest.mark.parametrize("data", ["circle", "xor", "blobs", "moons", "spiral", "plane", "bumps"])
def test_every_data_set_can_be_learned(data):
    playground = nn.playground(
        data, features=list(FEATURES), hidden=[8, 8], optimizer="Adam", batch_size=50, epochs=60
    )
    assert playground.test_loss < (0.2 if playground.classes else 0.02)


def test_the_maps_and_figures_are_the_live_models():
    playground = nn.playground("xor", hidden=[3], epochs=2)
    frame, names = ask(playground), run_code(playground)
    side, (low, high) = frame["output"]["side"], frame["scene"]["box"]
    shown = np.frombuffer(base64.b64decode(frame["output"]["values"]), "<f4").reshape(side, side)
    top_left = [low[0], high[1]]
    assert shown[0, 0] == pytest.approx(playground.model(top_left).item(), abs=1e-5)
    units = [np.frombuffer(base64.b64decode(unit["values"]), np.int8) for unit in frame["units"][0]]
    expected = playground.model[:2](top_left).data
    np.testing.assert_allclose([unit[0] / 127 for unit in units], expected, atol=0.01)
    assert frame["weights"][0] == playground.model[0].weight.tolist()
    names["model"].zero_grad()
    names["loss"](names["model"](names["x_train"]), names["y_train"]).backward()
    sizes = [np.linalg.norm(names["model"][at].weight.grad.data) for at in (0, 2)]
    assert frame["gradients"] == pytest.approx(sizes, rel=1e-4)


@pytest.mark.parametrize("activation", CHOICES["activation"])
@pytest.mark.parametrize("data", ["moons", "plane", "three classes"])
def test_the_chain_rule_is_the_gradient(data, activation):
    own = (X, OWN[data]) if data in OWN else data
    playground = nn.playground(own, hidden=[3, 2], activation=activation, batch_norm=True, epochs=1)
    names = run_code(playground, x=X, y=OWN.get(data))
    names["model"].zero_grad()
    names["loss"](names["model"](names["x_train"][7:8]), names["y_train"][7:8]).backward()
    first = names["network"][0]
    for source, expected in ((0, first.weight.grad[1, 0]), (None, first.bias.grad[1])):
        chain = chain_rule(playground, layer=0, unit=1, source=source, row=7)
        products = [np.prod([f["value"] for f in path["factors"]]) for path in chain["paths"]]
        assert chain["total"] == pytest.approx(expected.item(), rel=1e-3, abs=1e-6)
        assert sum(products) + chain["remainder"] == pytest.approx(chain["total"], abs=1e-5)


def test_a_path_has_one_factor_for_each_sum_and_each_activation():
    chain = chain_rule(
        nn.playground(hidden=[2], activation="leaky_relu"), layer=0, unit=1, source=0
    )
    (path,) = chain["paths"]
    assert [factor["wrt"] for factor in path["factors"]] == ["z2", "h1[1]", "z1[1]", "W1[1,0]"]


def test_divergence_is_reported_and_reset_recovers():
    playground = nn.playground("plane", activation="identity", lr=10, epochs=3)
    frame = ask(playground, "play", scene=0, selected={"layer": 0, "unit": 0, "source": 0})
    assert frame["diverged"] and frame["findings"][0]["kind"] == "non_finite"
    assert frame["epoch"] == 1
    assert "loss nan" in displayed(playground)[0]["text/plain"]
    ask(playground, "set", changes={"lr": 0.01})
    assert not ask(playground, "reset")["diverged"]
    playground.train(10)
    assert playground.test_loss < 0.01


def test_findings_say_when_they_arose():
    playground = nn.playground(activation="relu", hidden=[4], epochs=3)
    assert ask(playground)["findings"] == []
    playground.model[0].bias.assign(-100)
    ask(playground)
    (finding,) = ask(playground, "step")["findings"]
    assert (finding["kind"], finding["since"]) == ("dead_units", 3)


def test_training_settings_keep_the_model_and_others_start_again():
    playground = nn.playground(epochs=2)
    model = playground.model
    playground.set(lr=0.1, optimizer="adam", batch_size=1000, l2=0.01, hidden=[4, 2])
    assert playground.model is model and playground.epoch == 2
    playground.set(hidden=[])
    assert playground.model is not model and playground.epoch == 0


def test_a_cell_may_use_the_model_and_the_code_admits_to_a_change():
    playground = nn.playground(dropout=0.2, batch_norm=True, epochs=1)
    state = autograd.random.get_state()
    playground.model(X).sum().backward()
    with autograd.no_grad():
        playground.train(1)
    assert autograd.random.get_state() == state
    assert "Other code" not in playground.code
    assert_code_repeats(playground)
    optim.SGD(playground.model.parameters(), lr=1).step()
    assert "Other code changed the model" in playground.code


def test_a_long_run_keeps_a_short_curve_from_its_start():
    playground = nn.playground(hidden=[], points=4)
    for _ in range(3):
        playground.train(200)
    epochs = [point[0] for point in ask(playground)["curve"]]
    assert len(epochs) <= 400 and (epochs[0], epochs[-1]) == (0, 600)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"features": []}, "at least one"),
        ({"hidden": [9]}, "1 to 8"),
        ({"hidden": [2] * 7}, "6 hidden layers"),
        ({"batch_norm": True, "batch_size": 1}, "2 or more"),
        ({"lr": "0.1; 1/0"}, "lr must be"),
        ({"activation": "swish"}, "'tanh'"),
        ({"data": "iris"}, "'spiral'"),
    ],
)
def test_a_bad_setting_is_refused_and_changes_nothing(changes, words):
    with pytest.raises(ValueError, match=words):
        nn.playground(**changes)
    playground = nn.playground(points=20, epochs=1)
    before = playground.code
    assert words in ask(playground, "set", changes=changes)["refusal"]
    assert playground.code == before


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (X, r"pair \(x, y\)"),
        ((np.ones((9, 3)), range(9)), "two columns"),
        ((X, range(5)), "60 rows"),
        ((X, np.zeros(60)), "2 to 8 classes"),
        ((X, np.eye(3)[np.arange(60) % 3]), "argmax"),
        ((X, [None, *OWN["two words"][1:]]), "None in row 0"),
        ((X, [np.nan, *range(59)]), "NaN in row 0"),
        ((np.ones((100_001, 2)), np.ones(100_001)), "100,000"),
    ],
)
def test_bad_data_is_named(data, words):
    with pytest.raises((TypeError, ValueError), match=words):
        nn.playground(data)


@pytest.mark.parametrize("data", ["spiral", "bumps", (X, OWN["three classes"])])
def test_a_notebook_with_no_kernel_has_a_small_still_picture(data):
    pytest.importorskip("matplotlib")
    widget, still = displayed(nn.playground(data, epochs=2))
    png = base64.b64decode(still["image/png"])
    assert png.startswith(b"\x89PNG") and len(png) < 50_000
    assert "at epoch 2" in widget["text/plain"]
