import re
import sys

import numpy as np
import pytest

import autograd
import nn
from autograd import Tensor, draw
from autograd.viz import picture, style
from tests.viz.reading import cards, texts

X = np.random.default_rng(0).normal(size=(8, 2))


def wires(drawing):
    """(from, to) -> (is it positive, its width)"""
    found = re.findall(r'(u\S+) -> (u\S+) \[color="(#.{6}).*penwidth=([\d.]+)', drawing.source)
    return {(a, b): (colour == style.BLUE, float(width)) for a, b, colour, width in found}


def residual():
    block = nn.Sequential(nn.Linear(4, 4), nn.ReLU())
    return nn.Sequential(nn.Linear(2, 4), nn.Residual(block), nn.Linear(4, 1))


def test_cards_show_values_and_gradients_and_arrows_local_derivatives(network):
    net = network()
    drawing = draw(net.loss)
    assert cards(drawing)["w1"] == ["0.15", "-0.02007"]
    assert cards(drawing)["h1"] == ["σ(z1)", "0.4688", "-0.1612"]
    assert cards(drawing)["x1"] == ["0.5"]
    assert ">0.2406<" in drawing.source
    assert cards(draw(net.loss, gradients=False, digits=2))["h1"] == ["σ(z1)", "0.47"]


def test_a_picture_depends_on_the_graph_alone(network):
    net = network(names=False)
    before = draw(net.loss).source
    assert net.w[1].grad is None
    net.loss.backward()
    net.loss.backward()
    net.w[1].assign(9.0)
    assert draw(net.loss).source == before == draw(network(names=False).loss).source
    assert net.w[1].grad.item() == pytest.approx(2 * -0.0200727124)


def test_every_card_has_a_name_of_its_own():
    a, b, c = (Tensor(1.0, True, name=name) for name in ("w", "w", "v₁"))
    assert set(cards(draw(a * b + c))) == {"w", "w #2", "v₁", "v₂", "v₃"}
    copies = [Tensor(value, name="x") for value in (2.0, 2.0, 3.0)]
    assert {name for name in cards(draw(sum(copies, a))) if name[0] == "x"} == {"x", "x #2"}


def test_highlight_marks_just_the_paths(network):
    net = network()
    lines = draw(net.loss, highlight=net.w[6]).source.splitlines()
    marked = [re.search("<b>(.*?)<", line)[1] for line in lines if style.ORANGE_TINT in line]
    assert marked == ["w6", "v₆", "z3", "ŷ", "v₇", "L"]


def test_a_huge_graph_is_cut_and_says_so():
    x = Tensor(1.0, True)
    for _ in range(99_999):
        x = x + 1
    assert "20 of 100,000 nodes" in draw(x).source
    assert len(cards(draw(x, max_nodes=70))) == 70


def test_layers_list_their_parameters_and_keep_the_skip():
    model = residual()
    loss = nn.mse_loss(model(X), X[:, 0]) + nn.l2_penalty(model)
    drawing = draw(loss)
    shown = cards(drawing)
    assert set(shown) > {"input", "0: Linear", "1.block.0: Linear", "1.block.1: ReLU", "add"}
    assert shown["0: Linear"][:2] == ["0.weight", "(4, 2)"]
    assert "n1 -> n4" in drawing.source and "1: Residual" in drawing.source
    assert "folded by layer" in drawing.source
    assert "1.block.0.weight" in cards(draw(loss, "operations"))


def test_a_deep_model_folds_its_blocks():
    blocks = [nn.Residual(nn.MLP([2, 4, 2])) for _ in range(12)]
    shown = cards(draw(nn.Sequential(*blocks)))
    assert 12 < len(shown) <= 30


def test_neurons_show_sign_by_colour_and_size_by_width():
    model = nn.MLP([2, 2, 1])
    model[0].weight.assign([[1.0, -2.0], [0.5, 4.0]])
    found = wires(draw(model))
    first = [found[f"u0_{source}", f"u1_{unit}"] for unit in (0, 1) for source in (0, 1)]
    assert [positive for positive, _ in first] == [True, False, True, True]
    assert np.argsort([width for _, width in first]).tolist() == [2, 0, 1, 3]
    assert len(found) == 6


def test_neuron_modules_are_wired_as_they_are_called():
    class Crossed(nn.Module):
        def __init__(self):
            self.out, self.hidden = nn.Neuron(2), [nn.Neuron(3), nn.Neuron(3)]

        def forward(self, x):
            return self.out([unit(x) for unit in self.hidden][::-1])

    model = Crossed()
    model.out.weights[0].assign(1.0)
    model.out.weights[1].assign(-1.0)
    found = wires(draw(model))
    assert (len(found), found["u1_1", "u2_0"][0], found["u1_0", "u2_0"][0]) == (8, True, False)
    assert cards(draw(model([1.0, 2.0, 3.0]), "operations"))["b₁"][0] == "out.bias"


def test_skips_and_wide_layers_are_marked():
    assert "+ skip" in draw(residual()).source
    assert "skip through a Linear" in draw(nn.MLP([2, 4, 1], skip=True)).source
    wide = draw(nn.MLP([100, 3])).source
    assert "100 inputs" in wide and "Cut to fit" in wide


@pytest.mark.parametrize("training", [True, False])
def test_drawing_a_model_changes_nothing(training):
    model = nn.MLP([2, 4, 1], dropout=0.5, batch_norm=True).train(training)
    state, seed = model.state_dict(), autograd.random.get_state()
    assert all(word in draw(model).source for word in ("BatchNorm1d", "ReLU", "Dropout"))
    draw(model, "layers", example=X)
    np.testing.assert_equal(model.state_dict(), state)
    assert (autograd.random.get_state(), model[1].training) == (seed, training)


def test_other_models_are_drawn_by_layer():
    model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(8, 3))
    assert "weight (2, 1, 3, 3)" in draw(model).source
    images = np.ones((5, 1, 4, 4))
    assert cards(draw(model, example=images))["1: Flatten"][:2] == ["output", "(5, 8)"]
    with pytest.raises(ValueError, match='level="layers"'):
        draw(model, "neurons", example=images)
    with pytest.raises(ValueError, match="example=x"):
        draw(model, "layers")


def test_names_stay_text(graphviz_installed, awkward_name):
    assert awkward_name in texts(draw(Tensor(2.0, True, name=awkward_name).exp()))


def test_any_text_can_be_drawn(either_graphviz):
    names = ["]", "[", "a]]>", "\0", "a\nb", "\ud800", "\\", "<b>", "&#93;", "\uffff", "x" * 50_000]
    own = autograd.primitive(np.sin, lambda g, out, x: g * x.cos(), name="]\0")
    with autograd.Scope("\0]"):
        loss = own(sum(Tensor([1.0, 2.0], True, name=name) for name in names)).sum()
    drawing = draw(loss, "operations", max_nodes=30)
    spelled = ["]", "[", "a]]>", r"\x00", r"a\nb", r"\ud800", "\\", "<b>", "&#93;", r"\uffff"]
    assert set(spelled) <= set(texts(drawing))
    assert r"\x00]" in texts(draw(loss, "layers"))


def test_a_failed_save_leaves_the_old_file(graphviz_installed, network, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    loss = network().loss
    monkeypatch.setattr("os.fsync", full_disk)
    for made, name in ((draw(loss), "a.svg"), (autograd.steps(loss), "a.html")):
        (tmp_path / name).write_text("old")
        with pytest.raises(OSError, match="No space"):
            made.save(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


@pytest.mark.parametrize(
    ("suffix", "start"), [("svg", b"<svg"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digr")]
)
def test_formats(graphviz_installed, network, tmp_path, suffix, start):
    for subject in (network().loss, residual()):
        assert draw(subject).save(tmp_path / f"picture.{suffix}").read_bytes().startswith(start)


def test_pictures_fit_a_page_and_a_slide(graphviz_installed, network):
    width, height = picture.svg_size(draw(network().loss).svg)
    assert 1.5 < width / height < 2.5
    for model in (nn.MLP([2, 16, 16, 1]), residual()):
        loss = nn.mse_loss(model(X), X[:, 0])
        for drawing in (draw(model), draw(model, "layers"), draw(loss), draw(loss, "operations")):
            assert picture.svg_size(drawing.svg)[0] < 1000


def test_without_pygraphviz_a_dot_program_is_used_or_the_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    picture._pygraphviz.cache_clear()
    monkeypatch.setenv("PATH", str(tmp_path))
    drawing = draw(Tensor(1.0, True) * 2)
    assert drawing.save(tmp_path / "a.dot").read_text(encoding="utf-8") == drawing.source
    with pytest.raises(ImportError, match=r"glassgrad\[all\]"):
        drawing.save(tmp_path / "a.svg")
    assert not (tmp_path / "a.svg").exists()
    monkeypatch.setattr("shutil.which", lambda program: program)
    monkeypatch.setattr("graphviz.pipe", lambda *args, **options: repr(args[:2]).encode())
    assert drawing.save(tmp_path / "a.pdf").read_text() == "('dot', 'pdf')"


def test_bad_input_names_the_fix(tmp_path):
    y = Tensor(1.0, True) * 2
    with pytest.raises(TypeError, match="Tensor or a module"):
        draw(y.item())
    with pytest.raises(ValueError, match="'operations', 'layers', 'neurons'"):
        draw(y, "ops")
    with pytest.raises(ValueError, match="for a model"):
        draw(y, "neurons")
    with pytest.raises(ValueError, match="was not computed from"):
        draw(y, highlight=Tensor(1.0, True))
    with pytest.raises(ValueError, match=r"\.svg, \.png"):
        draw(y).save(tmp_path / "picture.bmp")
    with pytest.raises(autograd.CompileError, match="outside the compiled function"):
        autograd.compile(lambda x: draw(x * 2), backend="numpy")(np.ones(2))
