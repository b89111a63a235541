"""The textbook networks, and what is said about them."""

import numpy as np
import pytest

import nn
import optim
from autograd import Tensor

XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]), np.array([0, 1, 1, 0])
X = np.random.default_rng(0).normal(size=(64, 32))


def train(model, x, y, loss, steps=300):
    optimizer = optim.Adam(model.parameters(), lr=0.05)
    for _ in range(steps):
        optimizer.zero_grad()
        loss(model(x), y).backward()
        optimizer.step()
    return model(x).numpy()


def test_a_neuron_with_the_log_loss_is_logistic_regression():
    neuron, x, y = nn.Neuron(2).astype(float), X[:, :2], X[:, 2] > 0
    p = 1 / (1 + np.exp(-(x @ [w.item() for w in neuron.weights])))
    np.testing.assert_allclose(neuron(x).data, p)
    assert neuron(x[0].tolist()).item() == pytest.approx(p[0])
    nn.binary_cross_entropy(neuron(x), y).backward()
    np.testing.assert_allclose([w.grad.item() for w in neuron.weights], (p - y) @ x / len(x))


def test_only_the_bias_learns_from_a_zero_input():
    neuron = nn.Neuron(2)
    nn.binary_cross_entropy(neuron([0, 0]), 1).backward()
    assert [w.grad.item() for w in neuron.parameters()] == [0, 0, -0.5]


def test_the_2_2_1_network(run):
    h1, h2, out = (nn.Neuron(2, bias=False).astype(float) for _ in range(3))
    (w1, w3), (w2, w4), (w5, w6) = h1.weights, h2.weights, out.weights
    weights = [w1, w2, w3, w4, w5, w6]
    for w, value in zip(weights, (0.15, 0.25, 0.2, 0.3, 0.4, 0.45), strict=True):
        w.assign(value)

    def step(x):
        loss = nn.binary_cross_entropy(out([h1(x), h2(x)]), 1)
        loss.backward()
        return loss

    assert run(step)(np.array([0.5, -1])).item() == pytest.approx(0.5158791560, abs=1e-10)
    expected = [-0.0200727124, -0.0224974404, 0.0401454247, 0.0449948808, -0.1889340942]
    found = [w.grad.item() for w in weights]
    assert found == pytest.approx([*expected, -0.1839247766], abs=1e-10)


def test_xor_needs_a_hidden_layer():
    loss = nn.binary_cross_entropy_with_logits
    np.testing.assert_allclose(train(nn.MLP([2, 1]), *XOR, loss), 0, atol=1e-3)
    np.testing.assert_array_equal(train(nn.MLP([2, 8, 1], "tanh"), *XOR, loss).ravel() > 0, XOR[1])


def test_one_hidden_layer_fits_a_curve_by_sgd():
    x = np.linspace(-2, 2, 32)[:, None]
    model = nn.MLP([1, 16, 1], "tanh")
    optimizer = optim.SGD(model.parameters(), lr=0.03, momentum=0.9)
    for step in range(800):
        optimizer.zero_grad()
        nn.mse_loss(model(x[step % 2 :: 2]), np.sin(2 * x[step % 2 :: 2])).backward()
        optimizer.step()
    assert nn.mse_loss(model(x), np.sin(2 * x)).item() < 0.02


def test_skip_connections():
    model = nn.MLP([32, 5, 1], "tanh", skip=True).astype(float)
    big_w, v, w = (p.data for p in model.parameters() if p.ndim == 2)
    np.testing.assert_allclose(model(X).data, X @ w.T + np.tanh(X @ big_w.T) @ v.T)
    np.testing.assert_allclose(nn.Residual(nn.Tanh())(X).data, X + np.tanh(X))


def test_heads_for_several_classes_and_several_labels():
    x = X[:, :3]
    classes = train(nn.MLP([3, 3]), x, x.argmax(1), nn.cross_entropy)
    assert (nn.Softmax()(classes).data.argmax(1) == x.argmax(1)).mean() > 0.95
    labels = train(nn.MLP([3, 3]), x, np.sign(x), nn.logistic_loss)
    assert ((nn.Sigmoid()(labels).data > 0.5) == (x > 0)).mean() > 0.95


def signal_and_gradient(activation, depth, initializer=None):
    """How much larger than they came in the values come out, and the gradients go back."""
    model, x = nn.MLP([32] * (depth + 2), activation), Tensor(X, requires_grad=True)
    for w in model.parameters():
        if initializer and w.ndim == 2:
            initializer(w)
    output = model(x)
    output.backward(X[::-1])
    return output.data.std(), x.grad.data.std()


def test_gradients_vanish_explode_or_hold_with_depth():
    def near_zero(w):
        nn.init.normal(w, std=0.01)

    assert signal_and_gradient("sigmoid", 8)[1] < 2 * 0.25**8
    assert min(signal_and_gradient("relu", 8, nn.init.normal)) > 1e4
    assert min(signal_and_gradient("relu", 8, nn.init.uniform)) > 1e4
    assert signal_and_gradient("relu", 8, nn.init.zeros) == (0, 0)
    assert signal_and_gradient("tanh", 1, near_zero)[1] > 1e-3
    assert signal_and_gradient("tanh", 8, near_zero)[1] < 1e-10
    for activation in ("relu", "leaky_relu", "tanh"):
        assert all(0.1 < size < 10 for size in signal_and_gradient(activation, 8))


@pytest.mark.parametrize(("activation", "learns"), [("relu", False), ("leaky_relu", True)])
def test_a_leak_keeps_dead_units_learning(activation, learns):
    model = nn.MLP([32, 16, 1], activation)
    assert (model[:2](X).data <= 0).mean() == pytest.approx(0.5, abs=0.1)
    model[0].bias.assign(-100)
    model(X).sum().backward()
    assert model[0].weight.grad.data.any() == learns
