import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd
import nn
from autograd import Tensor, draw, explain, steps
from tests.viz.reading import cards, texts

RNG = np.random.default_rng(0)
SEQUENCE, IMAGES = RNG.normal(size=(5, 2, 4)), RNG.normal(size=(2, 2, 6, 6))


class Pair(nn.Module):
    def __init__(self):
        self.words, self.numbers = nn.Embedding(5, 3), nn.Linear(2, 3)

    def forward(self, tokens, features, scale=1):
        return {"sum": (self.words(tokens) + self.numbers(features)) * scale, "mask": None}


class Scalars(nn.Module):
    def __init__(self):
        sizes = [(2, 16), (16, 16), (16, 1)]
        self.layers = [[nn.Neuron(inputs) for _ in range(units)] for inputs, units in sizes]

    def forward(self, x):
        for layer in self.layers:
            x = [neuron(x) for neuron in layer]
        return x[0]


def test_an_example_may_hold_several_inputs():
    tokens, features = np.array([0, 4, 1]), np.ones((3, 2))
    by_name = {"features": features, "tokens": tokens}
    for example in ((tokens, features), (tokens, features.tolist(), 2), by_name):
        shown = cards(draw(Pair(), example=example))
        assert set(shown) > {"tokens", "features", "words: Embedding", "numbers: Linear"}
    with pytest.raises(TypeError, match=r"forward\(tokens, features, scale\).*tuple"):
        draw(Pair(), example=tokens)
    assert cards(draw(nn.Linear(2, 1), "layers", example=(1.0, 2.0)))["input"] == ["(2,)", "1", "2"]


def test_every_output_of_a_recurrent_layer_shows():
    lstm = nn.LSTM(4, 3)
    state = (np.zeros((1, 2, 3)), np.zeros((1, 2, 3)))
    examples = (SEQUENCE, (SEQUENCE, state))
    for drawing in (*(draw(lstm, example=x) for x in examples), draw(lstm(SEQUENCE))):
        assert {"output[0]", "output[1][0]", "output[1][1]"} < set(cards(drawing)["LSTM"])


LAYERS = {
    "lstm": lambda: (nn.LSTM(4, 3, bidirectional=True), [SEQUENCE]),
    "gru": lambda: (nn.GRU(4, 3), [SEQUENCE[:2]]),
    "attention": lambda: (nn.MultiheadAttention(4, 2), [SEQUENCE] * 3),
    "transformer": lambda: (nn.TransformerEncoderLayer(4, 2, 8), [SEQUENCE]),
    "images": lambda: (
        nn.Sequential(
            nn.Conv2d(2, 4, 3, padding=1, groups=2),
            nn.BatchNorm2d(4),
            nn.MaxPool2d(2),
            nn.ConvTranspose2d(4, 1, 2),
            nn.Upsample(scale_factor=2),
        ),
        [IMAGES],
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_can_be_drawn_stepped_through_and_explained(graphviz_installed, name):
    model, inputs = LAYERS[name]()
    model.astype(np.float64)
    loss = autograd.trees.leaves(model(*inputs))[0].sin().sum()
    path, weight = model.named_parameters()[0]
    element = weight[(0,) * weight.ndim]
    assert path in texts(draw(model, example=tuple(inputs)))
    assert any(f"{path}[0, 0" in text for text in texts(draw(loss, highlight=element)))
    sequence, whole, one = steps(loss, max_nodes=12), explain(loss, weight), explain(loss, element)
    assert "∂" in sequence.html and not any("_rule(" in step.rule for step in sequence)
    loss.backward()
    np.testing.assert_allclose(whole.total, weight.grad.numpy())
    assert f"/∂{path} = " in whole.rules[-1]
    assert one.total == whole.total.flat[0] and one.paths


@pytest.mark.parametrize("level", [None, "operations", "layers"])
def test_any_highlighted_weight_of_a_scalar_network_shows(level):
    model = Scalars()
    loss = (model([1.0, 2.0]) - 1) ** 2
    loss.backward()
    for path, w in model.named_parameters()[::67]:
        shown = [" ".join(lines) for lines in cards(draw(loss, level, highlight=w)).values()]
        assert any(f"{path} {w.item():.4g} {w.grad.item():.4g}" in card for card in shown)


def test_a_highlighted_constant_or_inner_tensor_shows_among_layers():
    model, x = nn.Sequential(nn.Linear(2, 2), nn.Tanh()), Tensor([[1.0, 2.0]])
    inner = model(x) * 2
    scale = Tensor(7.5)
    loss = (inner * scale).sum()
    assert "7.5" in str(cards(draw(loss, "layers", highlight=scale)))
    assert "(1, 2)" in cards(draw(loss, "layers", highlight=inner))["3 operations"]


def test_self_attention_is_one_card_with_one_input():
    drawing = draw(nn.TransformerEncoderLayer(4, 2, 8, dropout=0.5)(SEQUENCE).sum())
    assert drawing.source.count(">input<") == 1
    assert "self_attn.out_proj.weight" in cards(drawing)["self_attn: MultiheadAttention"]


def test_drawing_leaves_alone_what_a_copy_would_share():
    class Entangled(nn.Module):
        def __init__(self):
            self.linear, self.norm = nn.Linear(2, 2), nn.BatchNorm1d(2)
            self.lock, self.calls = threading.Lock(), []
            self.finish = lambda x: self.norm(x)

        def forward(self, x):
            self.calls.append(1)
            return self.finish(self.linear(x))

    model = Entangled()
    state = model.state_dict()
    assert "BatchNorm1d" in draw(model, "layers", example=RNG.normal(size=(4, 2))).source
    np.testing.assert_equal(model.state_dict(), state)
    assert model.calls == []


def test_threads_draw_and_predict_side_by_side(graphviz_installed):
    model, x = nn.MLP([2, 3, 1], dropout=0.5, batch_norm=True), RNG.normal(size=(6, 2))
    state = model.state_dict()

    def work(_):
        return draw(model, "layers", example=x).svg, nn.predict(model, x).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [work(0)] * 8
    np.testing.assert_equal(model.state_dict(), state)
    assert model.training
