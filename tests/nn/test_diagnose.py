from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd
import nn
import optim

pytestmark = pytest.mark.filterwarnings("error")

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
    assert kinds(model) == {"saturated_units", "overconfident_start"}
    nn.init.xavier_normal(model[-1].weight)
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


class Custom(nn.Module):
    """`Custom(forward, a=layer)` calls `forward(self, x)`."""

    def __init__(self, function, **parts):
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x):
        return self.function(self, x)


@pytest.mark.parametrize(
    ("head", "loss", "y"),
    [
        ([nn.Linear(16, 3)], nn.cross_entropy, Y),
        ([nn.Linear(16, 3)], lambda z, y: nn.cross_entropy(z, y, "sum"), np.eye(3)[Y]),
        ([nn.Linear(16, 1)], nn.binary_cross_entropy_with_logits, Y == 0),
        ([nn.Linear(16, 1)], nn.logistic_loss, np.where(Y, 1, -1)),
        ([nn.Linear(16, 1), nn.Sigmoid()], nn.binary_cross_entropy, Y == 0),
    ],
)
def test_an_overconfident_start_and_a_relu_on_logits(head, loss, y):
    body, (last, *squash) = [nn.Linear(8, 16), nn.Tanh()], head
    nn.init.normal(last.weight, std=4)
    assert kinds(nn.Sequential(*body, *head), y=y, loss=loss) == {"overconfident_start"}
    nn.init.normal(last.weight, std=0.01)
    assert not kinds(nn.Sequential(*body, *head), y=y, loss=loss)
    for relu in (nn.ReLU(), lambda z: z.relu().reshape(len(z), -1)):
        assert "relu_on_logits" in kinds(nn.Sequential(*body, last, relu, *squash), y=y, loss=loss)


def test_a_relu_may_end_a_regression_of_positive_numbers():
    model = nn.Sequential(nn.MLP([8, 16, 1]), nn.ReLU())
    assert not kinds(model, y=abs(X[:, 0]), loss=nn.mse_loss)
    assert kinds(model, y=X[:, 0], loss=nn.mse_loss) == {"relu_on_logits"}


@pytest.mark.parametrize("between", [[], [nn.Dropout()], [nn.Flatten()], [nn.BatchNorm1d(16)]])
def test_linear_layers_with_nothing_between(between):
    model = nn.Sequential(nn.Linear(8, 16), *between, nn.Linear(16, 3))
    assert kinds(model) == {"missing_activation"}


def test_an_activation_whose_result_is_dropped_is_missing():
    def forward(self, x):
        hidden = self.a(x)
        hidden.relu()
        return self.b(hidden)

    assert kinds(Custom(forward, a=nn.Linear(8, 16), b=nn.Linear(16, 3))) == {"missing_activation"}


def test_a_layer_made_in_every_call_of_forward():
    def stores(self, x):
        self.head = nn.Linear(8, 3)
        return self.head(x)

    def lazily(self, x):
        return self.head(x) if hasattr(self, "head") else stores(self, x)

    assert kinds(Custom(lambda self, x: nn.Linear(8, 3)(x))) == {"layer_made_in_forward"}
    assert kinds(Custom(stores)) == {"layer_made_in_forward"}
    assert not kinds(Custom(lazily))
    assert not kinds(Custom(lambda self, x: self.a(nn.Tanh()(x)), a=nn.Linear(8, 3)))


@pytest.mark.parametrize("loss", [nn.mse_loss, nn.mae_loss, lambda z, y: ((y - z) ** 2).mean()])
@pytest.mark.parametrize("y", [X[:, 0] * 1e5, X[:, 0] + 300, X[:, 0] * 1e-4])
def test_unscaled_targets_and_their_fix(y, loss):
    model = nn.MLP([8, 16, 1])
    assert kinds(model, y=y, loss=loss) == {"unscaled_targets"}
    assert not kinds(model, y=(y - y.mean(0)) / y.std(0), loss=loss)
    assert not kinds(nn.Sequential(model, lambda z: y.mean() + y.std() * z), y=y, loss=loss)


def test_large_class_numbers_are_not_unscaled_targets():
    assert not kinds(nn.MLP([8, 16, 96]), y=np.arange(96))


def test_tuple_outputs_and_dict_inputs():
    class Towers(nn.Module):
        def __init__(self):
            self.left, self.right = nn.MLP([8, 8, 3]), nn.MLP([8, 8, 1])

        def forward(self, a, b):
            return self.left(a), {"size": self.right(b), "nothing": None}

    def both(output, y):
        return nn.cross_entropy(output[0], y) + nn.mse_loss(output[1]["size"], y)

    model, x = Towers(), {"a": X, "b": X}
    assert not kinds(model, x, loss=both)
    assert kinds(model, x | {"b": X + 50}, loss=both) == {"unscaled_inputs"}
    assert kinds(model, x, loss=lambda z, y: nn.cross_entropy(z[0], y)) == {"unused_parameters"}
    assert kinds(model, x | {"b": X * np.inf}, loss=both) == {"non_finite"}
    model.left.append(nn.ReLU())
    assert kinds(model, x, loss=both) == {"relu_on_logits"}
    with pytest.raises((TypeError, ValueError), match=r"output\[0\]"):
        kinds(model, x)


def test_a_loss_may_use_the_model():
    def forward(self, x):
        self.hidden = self.a(x).tanh()
        return self.b(self.hidden)

    model = Custom(forward, a=nn.Linear(8, 8), b=nn.Linear(8, 3), heat=nn.Parameter(1.0))

    def loss(z, y):
        return nn.cross_entropy(z / model.heat, y) + nn.l2_penalty(model) + model.hidden.mean()

    report = nn.diagnose(model, X, Y, loss=loss)
    assert not report.findings and not hasattr(model, "hidden")
    loss(model(X), Y).backward()
    assert report.layers[0].weight_gradient == pytest.approx(model.a.weight.grad.norm().item())


def tokens(x):
    return autograd.floor(abs(x) * 7).astype(int)


def recurrent(kind, **settings):
    layer = kind(1, 16, batch_first=True, **settings)
    return nn.Sequential(
        lambda x: autograd.concatenate([x] * 3, 1)[..., None],
        layer,
        lambda output: output[0][:, -1],
        nn.Linear(16, 3),
    )


def loop():
    def forward(self, x):
        h = autograd.Tensor(np.zeros((len(x), 16)))
        for step in range(24):
            h = (self.a(x[:, [step % 8]]) + self.b(h)).tanh()
        return self.c(h)

    return Custom(forward, a=nn.Linear(1, 16), b=nn.Linear(16, 16), c=nn.Linear(16, 3))


def by_hand():
    shapes = {"table": (40, 2), "w1": (16, 16), "w2": (16, 3)}
    parts = {name: nn.Parameter(autograd.random.normal(s) / 3) for name, s in shapes.items()}
    return Custom(lambda s, x: (s.table[tokens(x)].reshape(-1, 16) @ s.w1).gelu() @ s.w2, **parts)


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
    "gelu and silu": lambda: nn.MLP([8, 16, 16, 3], ["gelu", "silu"]),
    "low rank": lambda: nn.Sequential(nn.Linear(8, 2), nn.MLP([2, 16, 3])),
    "rnn": lambda: recurrent(nn.RNN, nonlinearity="relu"),
    "lstm": lambda: recurrent(nn.LSTM, num_layers=2, dropout=0.5),
    "loop": loop,
    "by hand": by_hand,
    "attention": lambda: Custom(
        lambda s, x: s.head(s.attend(*[s.lift(x[..., None])] * 3)[0][:, 0]),
        lift=nn.Linear(1, 8),
        attend=nn.MultiheadAttention(8, 2, batch_first=True),
        head=nn.Linear(8, 3),
    ),
    "transformer": lambda: nn.Sequential(
        tokens,
        nn.Embedding(40, 8),
        nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True),
        nn.Flatten(),
        nn.Linear(64, 3),
    ),
    "signal": lambda: nn.Sequential(
        lambda x: x[:, None],
        nn.Conv1d(1, 8, 3),
        nn.BatchNorm1d(8),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(48, 3),
    ),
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
    for _ in range(40 if name in ("rnn", "lstm", "loop") else 150):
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


def test_a_model_is_diagnosed_from_several_threads_while_it_trains():
    def train(model):
        optimizer = optim.SGD(model.parameters(), lr=0.1)
        with autograd.random.seeded(1):
            for _ in range(100):
                optimizer.zero_grad()
                nn.cross_entropy(model(X), Y).backward()
                optimizer.step()
        return model.state_dict()

    def make():
        with autograd.random.seeded(0):
            return nn.MLP([8, 16, 3], dropout=0.2, batch_norm=True)

    model = make()
    with ThreadPoolExecutor(3) as pool:
        training = pool.submit(train, model)
        assert not any(pool.map(lambda _: kinds(model), range(30)))
    np.testing.assert_equal(training.result(), train(make()))


def test_a_loop_has_a_row_for_each_layer_and_a_shared_relu_one_for_each_depth():
    def rows(model):
        return [row.kind for row in nn.diagnose(model, X, Y, loss=nn.cross_entropy).layers]

    assert rows(loop()) == ["Linear", "Linear", "tanh", "Linear"]
    assert rows(recurrent(nn.LSTM)) == ["LSTM", "Linear"]
    assert rows(by_hand()) == ["gelu", "Custom"]
    relu = nn.ReLU()
    shared = nn.Sequential(nn.Linear(8, 4), relu, nn.Linear(4, 4), relu, nn.Linear(4, 3))
    assert rows(shared) == ["Linear", "ReLU", "Linear", "ReLU", "Linear"]


def test_dead_channels_of_a_signal():
    model = HEALTHY["signal"]()
    model[2].bias.assign([-100] * 6 + [0] * 2)
    assert nn.diagnose(model, X, Y, loss=nn.cross_entropy).layers[2].dead == 0.75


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
