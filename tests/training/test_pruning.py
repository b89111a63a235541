import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nn

X = np.random.default_rng(0).normal(size=(600, 4))


def shapes(model):
    return [m.weight.shape for m in model.modules() if isinstance(m, nn.Linear)]


@given(st.sampled_from(["relu", "tanh", "sigmoid", np.sin]), st.booleans(), st.booleans())
def test_constant_and_unused_units_cost_nothing(activation, batch_norm, skip):
    model = nn.MLP([4, 8, 6, 2], activation, dropout=0.3, batch_norm=batch_norm, skip=skip)
    model(X * 2 + 1)  # gives batch normalization some statistics
    first, second, last = [m for m in model.modules() if isinstance(m, nn.Linear)][:3]
    first.weight.assign(first.weight.data * (np.arange(8) % 2)[:, None])
    first.bias.assign(np.linspace(0.5, 1, 8))
    last.weight.assign(last.weight.data * (np.arange(6) < 3))
    before = nn.predict(model, X)
    smaller = nn.prune(model, X, keep=0.5)
    assert shapes(smaller)[:3] == [(4, 4), (3, 4), (2, 3)]
    assert second.weight.shape == (6, 8)
    np.testing.assert_array_equal(nn.predict(model, X), before)
    np.testing.assert_allclose(nn.predict(smaller, X), before, atol=1e-5)


def test_units_are_ranked_by_weight_times_spread_and_fold_into_a_new_bias():
    model = nn.Sequential(nn.Linear(1, 3), nn.Identity(), nn.Linear(3, 1, bias=False))
    state = {"0.weight": [[10], [3], [0.1]], "0.bias": [1, 0, 2], "2.weight": [[0.1, 3, 10]]}
    model.load_state_dict(state)
    smaller = nn.prune(model, X[:, 0], keep=1 / 3)
    assert (smaller[0].weight.item(), smaller[2].weight.item()) == (3, 3)
    assert smaller[2].bias.item() == pytest.approx(20.1 + 2 * X[:, 0].mean())


def test_a_pruned_model_trains_and_saves(data, fresh, fit, tmp_path, assert_same):
    smaller = nn.prune(fresh([4, 10, 10, 3], batch_norm=True), X, keep=[0.01, 0.7])
    assert fit(smaller, *data, backend="numpy").backend == "numpy"
    nn.save(smaller, tmp_path / "small")
    nn.load(twin := nn.MLP([4, 1, 7, 3], batch_norm=True), tmp_path / "small")
    assert_same(smaller, twin)


def test_a_network_inside_a_custom_module():
    class Outer(nn.Module):
        def __init__(self):
            self.inner = nn.MLP([2, 8, 1])

        def forward(self, x):
            return self.inner(x[:, :2])

    assert shapes(nn.prune(Outer(), X, keep=0.25)) == [(2, 2), (1, 2)]


def test_what_cannot_be_pruned():
    shared = nn.Linear(4, 4)
    for between in nn.Softmax(), nn.LayerNorm(4), nn.Residual(nn.Linear(4, 4)), shared:
        with pytest.raises(ValueError, match="no hidden layer"):
            nn.prune(nn.Sequential(shared, between, nn.Linear(4, 1)), X, keep=0.5)
    for keep in 0, 1.5, np.nan, [0.5, 0.5]:
        with pytest.raises(ValueError, match="keep is"):
            nn.prune(nn.MLP([4, 4, 1]), X, keep=keep)


@pytest.mark.parametrize(
    ("y", "sizes"),
    [
        (X @ [1, -2, 0.5, 3] > 0.7, [4, 1]),
        (np.where(X[:, 0] > 0, "yes", "no"), [4, 1]),
        (X[:, 0] * X[:, 1] > 0, [4, 3, 1]),
        (np.r_[X[:-1, 0] > 1, X[-1, 0] <= 1], [4, 3, 1]),
        (X[:, :3].argmax(1), [4, 3]),
        (np.eye(3)[X[:, :3].argmax(1)], [4, 3]),
        (abs(X[:, :3]).argmax(1), [4, 4, 3]),
        (X[:, :2] > 0, [4, 2]),
        (X @ [1, 2, 3, 4], [4, 1]),
        (np.round(100 * X[:, 0] ** 2), [4, 3, 1]),
        (np.sin(3 * X[:, :2]), [4, 3, 2]),
    ],
)
def test_suggest_layers(y, sizes):
    assert nn.suggest_layers(X, y) == sizes
    assert nn.suggest_layers(X * [1e-6, 1, 1e6, 1] + [0, 1e6, 0, 0], y) == sizes


def test_suggest_layers_can_be_told_the_task():
    stars = np.digitize(abs(X[:, 0]), [0.3, 0.6, 1, 1.5])
    assert nn.suggest_layers(X, stars)[-1] == 5
    assert nn.suggest_layers(X, stars, task="regression")[-1] == 1
