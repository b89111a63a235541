from functools import partial

import numpy as np
import pytest

import nn
from autograd import Tensor

torch = pytest.importorskip("torch")
F = torch.nn.functional


def assert_same(ours, theirs):
    np.testing.assert_allclose(np.asarray(ours), theirs.detach().numpy(), rtol=1e-9, atol=1e-11)


LAYERS = [
    (lambda n: n.Linear(3, 4), (2, 5, 3)),
    (lambda n: n.Linear(3, 4, bias=False), (3,)),
    (lambda n: n.Sequential(n.Linear(3, 4), n.Sequential(n.Tanh(), n.BatchNorm1d(4))), (5, 3)),
    (lambda n: n.Sigmoid(), (4, 3)),
    (lambda n: n.ReLU(), (4, 3)),
    (lambda n: n.LeakyReLU(0.2), (4, 3)),
    (lambda n: n.Softmax(0), (4, 3)),
    (lambda n: n.BatchNorm1d(3, 1e-3, 0.3), (1, 3, 4)),
    (lambda n: n.BatchNorm1d(3, momentum=None, affine=False), (5, 3, 3)),
    (lambda n: n.LayerNorm((3, 4)), (2, 3, 4)),
    (lambda n: n.LayerNorm(4, bias=False), (2, 3, 4)),
    (lambda n: n.LayerNorm(4, elementwise_affine=False), (4,)),
    (lambda n: n.Embedding(3, 2), (4, 5)),
    (lambda n: n.Embedding(3, 2, padding_idx=-1), (9,)),
    (lambda n: n.Conv2d(2, 3, 3), (2, 2, 6, 5)),
    (lambda n: n.Conv2d(2, 3, (3, 2), (2, 1), (1, 2), bias=False), (2, 6, 5)),
    (lambda n: n.Conv2d(1, 2, (2, 3), padding="same"), (2, 1, 4, 5)),
    (lambda n: n.MaxPool2d(2), (2, 3, 5, 7)),
    (lambda n: n.MaxPool2d((3, 2), (2, 1), 1), (3, 6, 5)),
    (lambda n: n.Flatten(0, -2), (2, 3, 4)),
    (lambda n: n.Unflatten(-2, (2, -1)), (2, 6, 4)),
    (lambda n: n.GELU(), (4, 3)),
    (lambda n: n.GELU("tanh"), (4, 3)),
    (lambda n: n.SiLU(), (4, 3)),
    (lambda n: n.BatchNorm2d(3), (2, 3, 4, 2)),
    (lambda n: n.RMSNorm((3, 4)), (2, 3, 4)),
    (lambda n: n.RMSNorm(4, 1e-3, False), (3, 4)),
    (lambda n: n.Conv1d(4, 6, 3, 2, 2, 2, 2), (2, 4, 9)),
    (lambda n: n.Conv1d(2, 2, 4, padding="same", dilation=3, padding_mode="reflect"), (2, 9)),
    (lambda n: n.Conv2d(3, 6, 2, 1, 1, (2, 1), 3, padding_mode="circular"), (2, 3, 5, 4)),
    (lambda n: n.Conv2d(1, 2, 3, padding=2, padding_mode="replicate"), (1, 1, 2, 3)),
    (lambda n: n.ConvTranspose2d(2, 3, 3, 2, 1, 1), (2, 2, 3, 4)),
    (lambda n: n.ConvTranspose2d(4, 2, (2, 3), (3, 1), (0, 2), (2, 1), 2, False, 2), (4, 3, 4)),
    (lambda n: n.MaxPool2d(3, 2, 1, ceil_mode=True), (2, 1, 6, 5)),
    (lambda n: n.AvgPool2d(2), (2, 3, 5, 7)),
    (lambda n: n.AvgPool2d((3, 2), 2, 1, True), (3, 6, 5)),
    (lambda n: n.AvgPool2d(3, 2, 1, True, False), (2, 1, 6, 5)),
    (lambda n: n.AdaptiveAvgPool2d(1), (2, 3, 5, 7)),
    (lambda n: n.AdaptiveAvgPool2d((3, 5)), (2, 7, 3)),
    (lambda n: n.AdaptiveAvgPool2d((None, 2)), (1, 2, 2, 5)),
    (lambda n: n.Upsample(scale_factor=2), (2, 1, 3, 4)),
    (lambda n: n.Upsample((7, 3)), (2, 1, 3, 4)),
    (lambda n: n.Upsample(scale_factor=1.7), (2, 2, 5)),
]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("make", "shape"), LAYERS)
def test_layers_match_step_for_step(run, make, shape):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    ours, theirs = make(nn).astype(np.float64), make(torch.nn).double()
    for w in theirs.parameters():
        torch.nn.init.normal_(w)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict({name: x.numpy() for name, x in theirs.state_dict().items()})
    takes_indices = isinstance(ours, nn.Embedding)

    def step(x, upstream):
        x = Tensor(x, requires_grad=not takes_indices)
        output = ours(x)
        output.backward(upstream)
        return output, x.grad

    step = run(step)
    for training in (True, True, False):
        ours.train(training)
        theirs.train(training)
        # Small whole numbers, so that there are ties and zeros.
        x = rng.integers(0, 3, shape) if takes_indices else rng.integers(-2, 2, shape) * 1.0
        their_x = torch.tensor(x, requires_grad=not takes_indices)
        expected = theirs(their_x)
        upstream = rng.normal(size=expected.shape)
        expected.backward(torch.tensor(upstream))
        output, gradient = step(x, upstream)
        assert_same(output.data, expected)
        if not takes_indices:
            assert_same(gradient.data, their_x.grad)
        for w, their_w in zip(ours.parameters(), theirs.parameters(), strict=True):
            assert_same(w.grad.data, their_w.grad)
        for name, value in ours.state_dict().items():
            assert_same(value, theirs.state_dict()[name])


RNG = np.random.default_rng(1)
SHARES, LABELS, WEIGHTS = RNG.dirichlet([1, 1, 1], 5), RNG.integers(0, 3, 5), RNG.random(3)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("ours", "theirs", "target"),
    [
        (nn.mse_loss, F.mse_loss, SHARES),
        (nn.mae_loss, F.l1_loss, SHARES),
        (partial(nn.huber_loss, delta=0.3), partial(F.huber_loss, delta=0.3), SHARES),
        (nn.binary_cross_entropy, F.binary_cross_entropy, SHARES),
        (nn.binary_cross_entropy_with_logits, F.binary_cross_entropy_with_logits, SHARES),
        (nn.logistic_loss, F.soft_margin_loss, np.sign(SHARES - 0.3)),
        (nn.cross_entropy, F.cross_entropy, LABELS),
        (nn.cross_entropy, F.cross_entropy, SHARES),
        (
            lambda z, y, reduction: nn.cross_entropy(z, y, reduction, class_weight=WEIGHTS),
            lambda z, y, reduction: F.cross_entropy(
                z, y, torch.tensor(WEIGHTS), reduction=reduction
            ),
            LABELS,
        ),
    ],
)
def test_losses_match(ours, theirs, target, reduction):
    values = np.random.default_rng(2).random((5, 3))
    z, their_z = Tensor(values, requires_grad=True), torch.tensor(values, requires_grad=True)
    loss = ours(z, target, reduction)
    expected = theirs(their_z, torch.tensor(target), reduction=reduction)
    loss.sum().backward()
    expected.sum().backward()
    assert_same(loss.data, expected)
    assert_same(z.grad.data, their_z.grad)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize(
    ("weights", "ignored", "smoothing"),
    [(None, -100, 0), (None, None, 0.1), ([0.5, 0, 2], 2, 0.2), ([1, 2, 3], -100, 1)],
)
def test_ignored_and_smoothed_labels_match(run, reduction, weights, ignored, smoothing):
    values = np.random.default_rng(2).normal(size=(2, 3, 4))
    labels = np.array([[0, 1, 2, 0], [ignored or 1, 1, 0, ignored or 1]])

    def both(z, y):
        z = Tensor(z, requires_grad=True)
        loss = nn.cross_entropy(
            z, y, reduction, class_weight=weights, ignore_index=ignored, label_smoothing=smoothing
        )
        loss.sum().backward()
        return loss, z.grad

    their_z = torch.tensor(values, requires_grad=True)
    expected = F.cross_entropy(
        their_z,
        torch.tensor(labels),
        weights and torch.tensor(weights).double(),
        reduction=reduction,
        ignore_index=ignored or -100,
        label_smoothing=smoothing,
    )
    expected.sum().backward()
    loss, gradient = run(both)(values, labels)
    assert_same(loss.data, expected)
    assert_same(gradient.data, their_z.grad)
