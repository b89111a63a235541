"""Recurrent layers and attention: PyTorch's state keys, values and gradients."""

import numpy as np
import pytest

import nn
from autograd import Tensor

torch = pytest.importorskip("torch")

RNG = np.random.default_rng(0)


def flat(outputs):
    if isinstance(outputs, tuple):
        return [x for part in outputs for x in flat(part)]
    return [] if outputs is None else [outputs]


def compare(run, ours, theirs, call, shapes, options):
    """`call(layer, *inputs)` gives both the same outputs, and gradients for inputs and weights."""
    rng = np.random.default_rng(1)
    inputs = [rng.normal(size=shape) for shape in shapes]
    their_inputs = [torch.tensor(x, requires_grad=True) for x in inputs]
    their_options = {k: torch.tensor(v) if np.ndim(v) else v for k, v in options.items()}
    expected = flat(call(theirs, *their_inputs, **their_options))
    upstream = [rng.normal(size=y.shape) for y in expected]
    torch.autograd.backward(expected, [torch.tensor(g) for g in upstream])
    expected += [x.grad for x in their_inputs]

    def step(inputs, upstream, options):
        inputs = [Tensor(x, requires_grad=True) for x in inputs]
        outputs = flat(call(ours, *inputs, **options))
        sum((y * g).sum() for y, g in zip(outputs, upstream, strict=True)).backward()
        return outputs + [x.grad for x in inputs]

    found = run(step)(inputs, upstream, options)
    if isinstance(ours, nn.Module):
        found = [*found, *(w.grad for w in ours.parameters())]
        expected += [w.grad for w in theirs.parameters()]
    for mine, reference in zip(found, expected, strict=True):
        assert mine.shape == reference.shape
        np.testing.assert_allclose(mine.data, reference.detach(), rtol=1e-8, atol=1e-10)


def twins(make):
    torch.manual_seed(0)
    ours, theirs = make(nn).astype(np.float64), make(torch.nn).double()
    for w in theirs.parameters():
        torch.nn.init.normal_(w, std=0.5)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict({name: x.numpy() for name, x in theirs.state_dict().items()})
    return ours, theirs


def recur(layer, x, *state):
    return layer(x, state[0] if len(state) == 1 else state or None)


def apply(layer, *inputs, **options):
    return layer(*inputs, **options)


@pytest.mark.parametrize(
    ("make", "shapes"),
    [
        (lambda n: n.RNNCell(3, 4), [(2, 3)]),
        (lambda n: n.RNNCell(3, 4, False, "relu"), [(3,), (4,)]),
        (lambda n: n.GRUCell(3, 4), [(2, 3), (2, 4)]),
        (lambda n: n.LSTMCell(3, 4), [(2, 3), (2, 4), (2, 4)]),
        (lambda n: n.RNN(3, 4, 2, "relu", batch_first=True), [(2, 3, 3), (2, 2, 4)]),
        (lambda n: n.GRU(3, 2, bias=False, bidirectional=True, batch_first=True), [(4, 3)]),
        (lambda n: n.GRU(3, 2, 2, dropout=1), [(3, 2, 3)]),
        (lambda n: n.LSTM(3, 4), [(3, 2, 3)]),
        (lambda n: n.LSTM(3, 2, 2, bidirectional=True), [(3, 5, 3), (4, 5, 2), (4, 5, 2)]),
    ],
)
def test_recurrent_layers_match(run, make, shapes):
    compare(run, *twins(make), recur, shapes, {})


HIDDEN = np.array([[0, 0, 1, 0, 1], [0, 1, 0, 0, 0], [1, 0, 0, 1, 1]], bool)
FUTURE = ~np.tri(4, dtype=bool)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"is_causal": True, "scale": 0.3},
        {"attn_mask": HIDDEN},
        {"attn_mask": HIDDEN & [[True], [False], [True]]},  # the second query sees nothing
        {"attn_mask": np.where(HIDDEN, -np.inf, RNG.normal(size=(2, 1, 3, 5)))},
    ],
)
def test_scaled_dot_product_attention_matches(run, options):
    theirs = torch.nn.functional.scaled_dot_product_attention
    shapes = [(2, 2, 3, 4), (2, 2, 5, 4), (2, 2, 5, 6)]
    compare(run, nn.scaled_dot_product_attention, theirs, apply, shapes, options)


@pytest.mark.parametrize(
    ("settings", "shapes", "options"),
    [
        ({}, [(3, 2, 4), (5, 2, 4), (5, 2, 4)], {"attn_mask": HIDDEN}),
        (
            {"batch_first": True, "bias": False},
            [(3, 2, 4), (3, 5, 4), (3, 5, 4)],
            {"key_padding_mask": HIDDEN, "average_attn_weights": False},
        ),
        (
            {"batch_first": True},
            [(2, 3, 4), (2, 5, 4), (2, 5, 4)],
            {"attn_mask": RNG.normal(size=(4, 3, 5)), "key_padding_mask": RNG.normal(size=(2, 5))},
        ),
        (
            {"kdim": 3, "vdim": 2},
            [(3, 4), (5, 3), (5, 2)],
            {"key_padding_mask": HIDDEN[0], "need_weights": False},
        ),
    ],
)
def test_multihead_attention_matches(run, settings, shapes, options):
    compare(run, *twins(lambda n: n.MultiheadAttention(4, 2, **settings)), apply, shapes, options)


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {"src_key_padding_mask": HIDDEN[:, :4]}),
        (
            {"norm_first": True, "activation": "gelu", "bias": False, "layer_norm_eps": 1e-3},
            {"src_mask": FUTURE, "is_causal": True},
        ),
    ],
)
def test_transformer_layer_matches(run, settings, options):
    layers = twins(lambda n: n.TransformerEncoderLayer(6, 2, 5, 0.0, **settings))
    compare(run, *layers, apply, [(4, 3, 6)], options)
