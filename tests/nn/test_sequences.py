"""Recurrent layers and attention, checked against their own definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import autograd
import nn
from autograd import ShapeError, Tensor

attend = nn.scaled_dot_product_attention


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape)


def test_an_lstm_cell_follows_its_equations():
    cell, x, h, c = nn.LSTMCell(3, 2).astype(float), normal(3), normal(2), normal(2) + 1
    w = cell.state_dict()
    sums = w["weight_ih"] @ x + w["bias_ih"] + w["weight_hh"] @ h + w["bias_hh"]
    i, f, _, o = 1 / (1 + np.exp(-sums.reshape(4, 2)))
    expected = f * c + i * np.tanh(sums[4:6])
    np.testing.assert_allclose([x.data for x in cell(x, (h, c))], [o * np.tanh(expected), expected])


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_a_layer_is_its_cell_in_a_loop(kind):
    layer, cell = getattr(nn, kind)(3, 2), getattr(nn, f"{kind}Cell")(3, 2)
    cell.load_state_dict({key.removesuffix("_l0"): w for key, w in layer.state_dict().items()})
    x, state = normal(4, 5, 3), None
    for step, output in zip(x, layer(x)[0], strict=True):
        state = cell(step, state)
        h = state[0] if kind == "LSTM" else state
        np.testing.assert_allclose(output.data, h.data, atol=1e-6)


@given(st.sampled_from([nn.RNN, nn.GRU, nn.LSTM]), st.integers(1, 2), st.integers(1, 4))
def test_a_sequence_can_be_read_in_two_parts(kind, layers, cut):
    layer, x = kind(3, 2, layers, batch_first=True).astype(float), normal(2, 5, 3)
    _, state = layer(x[:, :cut])
    np.testing.assert_allclose(layer(x[:, cut:], state)[0].data, layer(x)[0].data[:, cut:])


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.GRU(4, 2, 2, bidirectional=True),
        lambda: nn.LSTM(4, 2),
        lambda: nn.TransformerEncoderLayer(4, 2, 3, 0.0, "gelu"),
    ],
)
def test_gradients_match_finite_differences(make):
    layer = make().astype(float)
    autograd.gradcheck(lambda x: layer(x)[0], normal(3, 2, 4))


@pytest.mark.parametrize(
    "make", [lambda: nn.GRU(4, 4, 2, dropout=0.5), lambda: nn.TransformerEncoderLayer(4, 2, 3)]
)
def test_dropout_acts_only_in_training(run, make):
    layer, x = make(), normal(3, 2, 4)
    first = run(lambda x: layer(x)[0])
    assert (first(x).numpy() != first(x).numpy()).any()
    layer.eval()
    np.testing.assert_array_equal(first(x).numpy(), first(x).numpy())


def test_attention_follows_its_formula():
    q, k, v = normal(2, 3, 4), normal(2, 5, 4), normal(2, 5, 6)
    powers = np.exp(q @ k.mT / 2)
    np.testing.assert_allclose(attend(q, k, v).data, powers / powers.sum(-1, keepdims=True) @ v)


@given(st.lists(st.booleans(), min_size=5, max_size=5).filter(any))
def test_hiding_a_key_is_the_same_as_removing_it(seen):
    q, k = normal(3, 4), normal(5, 4)
    for mask in seen, np.where(seen, 0, -np.inf):
        np.testing.assert_allclose(attend(q, k, k, mask).data, attend(q, k[seen], k[seen]).data)
    layer = nn.MultiheadAttention(4, 2).astype(float)
    hidden, removed = layer(q, k, k, ~np.array(seen))[0], layer(q, k[seen], k[seen])[0]
    np.testing.assert_allclose(hidden.data, removed.data)


def test_a_causal_layer_cannot_see_ahead():
    layer, x = nn.TransformerEncoderLayer(4, 2, 8, 0.0).astype(float), normal(5, 4)
    whole, start = (layer(part, is_causal=True).data for part in (x, x[:3]))
    np.testing.assert_allclose(whole[:3], start)


def test_a_query_that_sees_nothing_gives_zeros(run):
    layer = nn.MultiheadAttention(4, 2, batch_first=True)

    def step(x, padding):
        x = Tensor(x, requires_grad=True)
        output, weights = layer(x, x, x, padding, is_causal=True)
        output.sum().backward()
        return output, weights, x.grad

    padding = np.array([[True, False, False], [True, True, True]])
    output, weights, slope = run(step)(normal(2, 3, 4), padding)
    np.testing.assert_allclose(weights.data.sum(-1), [[0, 1, 1], [0, 0, 0]], atol=1e-6)
    assert not output.data[padding].any()
    assert np.isfinite(slope.data).all()


def test_masks_are_no_anomaly():
    x = Tensor(normal(3, 4), requires_grad=True)
    with autograd.detect_anomaly():
        for mask in None, [False, True, True], [-np.inf, 0, 1]:
            attend(x, x, x, mask, is_causal=True).sum().backward()
    assert np.isfinite(x.grad.data).all()


X, HEADS = normal(5, 2, 4), nn.MultiheadAttention(4, 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.GRU(4, 3)(X, np.ones((2, 3))), ShapeError, r"state h of shape \(1, 2, 3\)"),
        (lambda: nn.LSTM(4, 3)(X, np.ones((1, 2, 3))), TypeError, r"pair, \(h, c\)"),
        (lambda: nn.GRU(4, 3)(X, (np.ones((1, 2, 3)),) * 2), ShapeError, "state h"),
        (lambda: nn.Sequential(nn.GRU(4, 4), nn.Linear(4, 1))(X), ShapeError, "given a tuple"),
        (lambda: attend(X, X[..., :3], X), ShapeError, "a key"),
        (lambda: attend(X, X[:3], X[:3]), ShapeError, r"\(5, 2, 4\)"),
        (lambda: attend(X, X, X, np.ones((3, 2), bool)), ShapeError, "attn_mask"),
        (lambda: attend(X, X, X, [[1, 0], [1, 1]]), TypeError, "booleans"),
        (lambda: HEADS(X, X, X[:3]), ShapeError, "a value for each key"),
        (lambda: HEADS(X, X, X, np.ones((5, 2), bool)), ShapeError, r"padding_mask .*\(2, 5\)"),
        (lambda: HEADS(X, X, X, attn_mask=np.ones((2, 5), bool)), ShapeError, r"\(5, 5\) or"),
    ],
)
def test_a_wrong_state_or_mask_says_what_is_wanted(call, error, message):
    with pytest.raises(error, match=message):
        call()
