from types import SimpleNamespace

import numpy as np
import pytest

import autograd
import nn
import optim

plt = pytest.importorskip("matplotlib.pyplot")
X = np.random.default_rng(0).normal(size=(40, 2))
Y = (X[:, 0] > X[:, 1]).astype(int)
LOSS = nn.binary_cross_entropy_with_logits


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    plt.close("all")


def line(ax, label):
    return next(each for each in ax.lines if each.get_label() == label).get_xydata()


def contours(ax):
    """The points of each unfilled contour."""
    drawn = [each for each in ax.collections if getattr(each, "filled", True) is False]
    return [each.get_paths()[0].vertices for each in drawn]


def test_history_draws_on_the_given_axes():
    run = SimpleNamespace(loss=[3, 2], val_loss=[4, 5], metrics={"f1": [0, 1]}, best_epoch=1)
    _, ax = plt.subplots()
    assert nn.plot.history(run, ax) is ax
    np.testing.assert_array_equal(line(ax, "validation"), [[1, 4], [2, 5]])
    assert line(nn.plot.history({"a": run}, metric="f1"), "a")[:, 1].tolist() == [0, 1]
    with pytest.raises(ValueError, match="f1"):
        nn.plot.history(run, metric="f2")


def test_labels_stay_text():
    run = SimpleNamespace(loss=[3, 2], val_loss=[], metrics={}, best_epoch=None)
    ax = nn.plot.history({r"$\oops$": run, "_hidden": run})
    ax.figure.canvas.draw()
    assert len(ax.get_legend().texts) == 2


def test_size_curve_averages_the_folds():
    curve = SimpleNamespace(sizes=[8, 2], scores=np.array([[1, 0.5], [0, 0.5]]), label="units")
    np.testing.assert_array_equal(
        nn.plot.size_curve(curve).lines[0].get_xydata(), [[2, 0.25], [8, 0.75]]
    )


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "leaky_relu"])
def test_hidden_lines_are_where_the_first_sums_are_zero(activation):
    network, scale = nn.MLP([2, 3, 4, 1], activation), nn.Standardize(5 * X + 9)
    ax = nn.plot.decision_boundary(nn.Sequential(scale, network), 5 * X + 9, Y)
    for unit, points in enumerate(contours(ax)[-3:]):
        np.testing.assert_allclose(network[0](scale(points)).data[:, unit], 0, atol=1e-4)


@pytest.mark.parametrize(
    "head", [lambda z: z, autograd.sigmoid, lambda z: autograd.stack([-z, z], 1)]
)
def test_the_boundary_is_the_same_for_logits_and_probabilities(head):
    ax = nn.plot.decision_boundary(lambda x: head(x[:, 0] - x[:, 1]), X, np.array(["a", "b"])[Y])
    (points,) = contours(ax)
    np.testing.assert_allclose(points[:, 0], points[:, 1], atol=1e-3)


def test_paths_follow_the_optimizer():
    ax = nn.plot.loss_surface(
        lambda a, b: a * a + 2 * b * b,
        optimizers={"slow": lambda p: optim.SGD(p, 0.1), "wild": lambda p: optim.SGD(p, 1e6)},
        start=(1, 1),
        paths={"mine": [(0, 1), (1, 0)]},
    )
    np.testing.assert_allclose(line(ax, "slow"), np.power([0.8, 0.6], np.arange(101)[:, None]))
    assert line(ax, "mine").tolist() == [[0, 1], [1, 0]]


def test_a_models_loss_curve_is_true_and_leaves_it_alone():
    model = nn.MLP([2, 3, 1], dropout=0.5, batch_norm=True)
    before = [model.state_dict(), autograd.random.get_state(), True]
    ax = nn.plot.loss_curve(
        model, X, Y, loss=LOSS, weight=("4.bias", 0), optimizers=optim.Adam, batch_size=4, steps=5
    )
    np.testing.assert_equal(
        [model.state_dict(), autograd.random.get_state(), model.training], before
    )
    bias, height = ax.lines[0].get_xydata()[7]
    model[4].bias.assign(bias)
    assert height == pytest.approx(LOSS(model.eval()(X), Y).item())
    with pytest.raises(ValueError, match="choose one element"):
        nn.plot.loss_curve(model, X, Y, loss=LOSS, weight="0.weight")


def test_models_are_compared_layer_by_layer():
    models = {name: nn.MLP([2, *[16] * 6, 1], name) for name in ("sigmoid", "relu")}
    ax = nn.plot.gradient_sizes(models, X, Y, loss=LOSS)
    assert line(ax, "sigmoid")[0, 1] < line(ax, "relu")[0, 1] / 100
    spreads = line(nn.plot.activation_spread(models, X), "relu")[:, 1]
    assert len(spreads) == 6
    assert spreads[1] == pytest.approx(models["relu"][:4](X).data.std())


def test_activations_come_with_their_derivatives():
    ax = nn.plot.activations(["sigmoid", autograd.sin])
    assert line(ax, "sigmoid, derivative")[:, 1].max() == pytest.approx(0.25)
    z, slope = line(ax, "sin, derivative").T
    np.testing.assert_allclose(slope, np.cos(z))


@pytest.mark.parametrize(("sizes", "scale"), [([1, 64], "log"), ([0, 64], "linear")])
def test_widely_spread_sizes_get_a_log_axis(sizes, scale):
    curve = SimpleNamespace(sizes=sizes, scores=np.eye(2), label="units")
    assert nn.plot.size_curve(curve).get_xscale() == scale


def test_small_positive_logits_are_not_taken_for_probabilities():
    model = nn.Linear(2, 1)
    model.load_state_dict({"weight": [[0.05, 0.0]], "bias": [0.5]})
    assert contours(nn.plot.decision_boundary(model, X, Y)) == []
    (boundary,) = contours(nn.plot.decision_boundary(model, X, Y, threshold=0.5))
    np.testing.assert_allclose(boundary[:, 0], 0, atol=1e-4)


def test_histograms_show_each_activation_and_its_gradient():
    model = nn.MLP([2, 16, 16, 1], ["tanh", "relu"])
    values, gradients = nn.plot.histograms(model, X, Y, loss=LOSS)
    assert model[0].weight.grad is None
    with nn.record(model) as outputs:
        LOSS(model(X), Y).backward()
    assert [label.get_text() for label in values.get_yticklabels()] == ["1 Tanh", "3 ReLU"]
    for ax, tensor in ((values, outputs["1"]), (gradients, outputs["1"].grad)):
        heights, edges, _ = ax.patches[0].get_data()
        counts, _ = np.histogram(tensor.data.clip(edges[0], edges[-1]), edges)
        np.testing.assert_allclose(heights / heights.max(), counts / counts.max(), atol=0.05)
        assert f"std {tensor.data.std():.2g}" in ax.texts[0].get_text()
    assert f"{(outputs['3'].data == 0).mean():.0%} zero" in values.texts[1].get_text()


@pytest.mark.parametrize("weight", [0, 1e30, np.nan])
def test_histograms_of_a_broken_network_go_on_the_given_axes(weight):
    model = nn.MLP([2, 4, 4, 1])
    for layer in model[::2]:
        layer.weight.assign(weight)
    figure, pair = plt.subplots(1, 2)
    assert nn.plot.histograms(model, X, Y, loss=LOSS, ax=pair) == tuple(pair)
    figure.canvas.draw()
