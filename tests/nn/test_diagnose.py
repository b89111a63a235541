import numpy as np
import pytest

import autograd
import nn
import optim

RNG = np.random.default_rng(0)
X = RNG.normal(size=(96, 8))
Y = (X[:, :3] * X[:, 3:6]).argmax(1)


def kinds(model, x=X, y=Y, loss=nn.cross_entropy):
    report = nn.diagnose(model, x, y, loss=loss)
    assert all(f.evidence and f.fix and f.kind in str(report) for f in report.findings)
    return {finding.kind for finding in report.findings}


def started(model, initializer, *settings):
    for w in model.parameters():
        if w.ndim == 2:
            initializer(w, *settings)
    return model


class Functional(nn.Module):
    def __init__(self):
        self.hidden, self.out = nn.Linear(8, 16), nn.Linear(16, 3)

    def forward(self, x):
        self.latest = self.hidden(x).relu()
        return self.out(self.latest)


def test_vanishing_gradients():
    assert kinds(nn.MLP([8, *[16] * 8, 3], "sigmoid")) == {"vanishing_gradients"}
    assert kinds(started(nn.MLP([8, *[32] * 5, 3]), nn.init.normal, 0, 0.01)) == {
        "vanishing_gradients"
    }


@pytest.mark.parametrize("initializer", [nn.init.normal, nn.init.uniform])
def test_exploding_gradients(initializer):
    assert kinds(started(nn.MLP([8, *[32] * 5, 3]), initializer)) == {"exploding_gradients"}


def test_dead_units_are_found_without_a_relu_layer():
    model = Functional()
    model.hidden.bias.assign([-100] * 12 + [0] * 4)
    assert kinds(model) == {"dead_units"}
    assert nn.diagnose(model, X, Y, loss=nn.cross_entropy).layers[1].dead == 0.75


@pytest.mark.parametrize("activation", ["sigmoid", "tanh"])
def test_saturated_units(activation):
    model = started(nn.MLP([8, 32, 3], activation), nn.init.normal, 0, 5)
    assert kinds(model) == {"saturated_units"}


@pytest.mark.parametrize("value", [0, 0.1])
def test_identical_units(value):
    assert "identical_units" in kinds(started(nn.MLP([8, 16, 3], "tanh"), nn.init.constant, value))


@pytest.mark.parametrize(
    "x", [X * 100, X + 50, X * 1e-4, X * [1e-5, *[1] * 7], X * [300, *[1] * 7]]
)
def test_unscaled_inputs_and_their_fix(x):
    model = nn.MLP([8, 16, 3])
    assert "unscaled_inputs" in kinds(model, x)
    assert not kinds(nn.Sequential(nn.Standardize(x), model), x)


def test_double_softmax():
    assert kinds(nn.Sequential(nn.MLP([8, 16, 3]), nn.Softmax())) == {"double_softmax"}
    squashed = nn.Sequential(nn.MLP([8, 16, 1]), nn.Sigmoid())
    assert kinds(squashed, y=Y == 0, loss=nn.binary_cross_entropy_with_logits) == {"double_softmax"}
    assert not kinds(squashed, y=Y == 0, loss=nn.binary_cross_entropy)


def test_non_finite_data_weights_outputs_and_gradients():
    def evidence(model, x=X):
        first = nn.diagnose(model, x, Y, loss=nn.cross_entropy).findings[0]
        assert first.kind == "non_finite"
        return first.evidence

    assert "column 5" in evidence(nn.Linear(8, 3), np.where(np.arange(8) == 5, np.nan, X))
    assert "0.weight" in evidence(started(nn.MLP([8, 4, 3]), nn.init.constant, np.nan))
    assert "layer 2" in evidence(started(nn.MLP([8, 4, 3]), nn.init.normal, 0, 1e30))
    assert "gradient" in evidence(nn.Sequential(started(nn.MLP([8, 3]), nn.init.zeros), np.sqrt))


def test_unused_parameters_are_not_frozen_ones():
    model = Functional()
    model.hidden.weight.requires_grad = False
    assert not kinds(model)
    model.spare = nn.Linear(2, 2)
    assert kinds(model) == {"unused_parameters"}


def closed_residual():
    block = nn.MLP([8, 16, 8])
    nn.init.zeros(block[-1].weight)
    return nn.Sequential(nn.Residual(block), nn.Linear(8, 3))


HEALTHY = {
    "linear": lambda: nn.Linear(8, 3),
    "functional": Functional,
    "narrow": lambda: nn.MLP([8, 4, 4, 3]),
    "deep relu": lambda: nn.MLP([8, *[32] * 8, 3]),
    "deep tanh": lambda: nn.MLP([8, *[32] * 6, 3], "tanh"),
    "sigmoid": lambda: nn.MLP([8, 16, 16, 3], "sigmoid"),
    "normalized sigmoid": lambda: nn.MLP([8, *[16] * 8, 3], "sigmoid", batch_norm=True).eval(),
    "everything": lambda: nn.MLP([8, 16, 16, 3], "leaky_relu", dropout=0.5, skip=True),
    "closed residual": closed_residual,
    "embedding": lambda: nn.Sequential(
        lambda x: autograd.floor(abs(x) * 20), nn.Embedding(99, 2), nn.Flatten(), nn.Linear(16, 3)
    ),
    "convolution": lambda: nn.Sequential(
        lambda x: x.reshape(-1, 1, 2, 4),
        nn.Conv2d(1, 8, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.LayerNorm(16),
        nn.Linear(16, 3),
    ),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_networks_get_no_findings(name):
    for seed in range(3):
        autograd.manual_seed(seed)
        model = HEALTHY[name]()
        assert not kinds(model)
    optimizer = optim.Adam(model.train().parameters(), lr=0.02)
    for _ in range(150):
        optimizer.zero_grad()
        nn.cross_entropy(model(X), Y).backward()
        optimizer.step()
    assert not kinds(model)


@pytest.mark.parametrize("labels", [Y, Y + 1])
def test_everything_is_left_as_it_was_even_after_an_error(labels):
    model = nn.Sequential(nn.MLP([8, 8, 8], dropout=0.5, batch_norm=True), Functional())
    model(X).sum().backward()
    model[0][1].eval()
    model[1].out.bias.requires_grad, model[1].out.weight.grad = False, None
    temperature = autograd.Tensor(1.0, requires_grad=True)

    def snapshot():
        return [
            model.state_dict(),
            [
                (w.requires_grad, None if w.grad is None else w.grad.numpy())
                for w in model.parameters()
            ],
            [module.training for module in model.modules()],
            [autograd.random.get_state(), id(model[1].latest), temperature.grad],
        ]

    before = snapshot()
    try:
        with autograd.no_grad():
            kinds(model, y=labels, loss=lambda z, y: nn.cross_entropy(z / temperature, y))
    except ValueError:
        assert labels is not Y
    np.testing.assert_equal(snapshot(), before)


def test_the_table_holds_the_real_figures():
    model = nn.MLP([8, 5, 3], "tanh")
    report = nn.diagnose(model, X, Y, loss=nn.cross_entropy)
    loss = nn.cross_entropy(model(X), Y)
    loss.backward()
    assert report.loss == loss.item()
    assert [row.kind for row in report.layers] == ["Linear", "Tanh", "Linear"]
    assert report.layers[1].std == pytest.approx(model[:2](X).data.std())
    gradient = model[0].weight.grad.data
    assert report.layers[0].weight_gradient == pytest.approx(np.linalg.norm(gradient))
