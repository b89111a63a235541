import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import nn
from autograd import Tensor, draw, explain, steps
from autograd.viz import style
from tests.viz.reading import cards, texts


def cell_colours(drawing):
    """Of the first grid, row by row."""
    grid = re.search(r'<table href="#value".*?</table>', drawing.source)[0]
    return [re.findall('bgcolor="(.*?)"', row) for row in grid.split("</tr>")[:-1]]


def test_a_small_array_is_a_grid_of_its_values_and_gradients():
    w = Tensor([[1.0, 2.5, 3.0], [4.0, -5.0, np.nan]], True, name="w")
    shown = cards(draw((w * Tensor([1.0, 2.0, 3.0], name="c")).sum()))
    assert shown["w"] == ["(2, 3)", "1.0", "2.5", "3.0", "4.0", "-5.0", "nan", *"123123"]
    assert shown["c"] == ["(3,)", *"123"]
    assert cards(draw(Tensor(np.ones((0, 2)), True, name="e").sum()))["e"] == ["(0, 2)", "[]", "[]"]


@given(arrays.arrays(float, st.sampled_from([(2,), (6, 6), (2, 3, 2), (1, 2, 1, 3)])))
def test_a_grid_reads_as_its_array(array):
    _, *written = cards(draw(Tensor(array, name="a")))["a"]
    read, finite = np.reshape([*map(float, written)], array.shape), abs(array) < 1e308
    peak = abs(array[finite]).max(initial=0)
    np.testing.assert_allclose(read[finite], array[finite], rtol=0, atol=0.051 * peak)
    np.testing.assert_array_equal(np.sign(read), np.sign(array))


def test_a_heat_map_has_its_range_and_hides_no_spike():
    array = np.zeros((1000, 700))
    array[999, 0], array[0, 699], array[500, 351] = 3, -3, np.nan
    drawing = draw(Tensor(array, name="w"))
    assert cards(drawing)["w"] == ["(1000, 700)", "-3 … 3, 1 nan"]
    colours = cell_colours(drawing)
    assert (colours[-1][0], colours[0][-1]) == (style.BLUE, style.NEGATIVE)
    assert colours[14][14] == style.ALARM


def test_a_stack_of_images_says_how_many_show():
    assert "first 4 of 60 slices" in cards(draw(Tensor(np.ones((20, 3, 12, 12)), name="x")))["x"]


@pytest.mark.parametrize("shape", [(-1,), (-1, 50), (50, -1), (-1, 5, 5), (2, -1, 30, 5)])
def test_a_picture_does_not_grow_with_its_arrays(graphviz_installed, shape):
    def sizes(count):
        w = Tensor(np.random.default_rng(0).normal(size=count).reshape(shape), True)
        loss = w.tanh().sum()
        return np.array([len(draw(loss).svg), len(steps(loss).html), len(explain(loss, w).latex)])

    assert (sizes(300_000) < 1.3 * sizes(3000)).all()


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
@pytest.mark.parametrize("shape", [(2, 2), (40, 3), (3, 0), (1, 1), (2, 1, 1, 9)])
def test_any_array_can_be_drawn(graphviz_installed, dtype, shape):
    loss = (Tensor(2.0, True) * Tensor(np.ones(shape, dtype), name="mask")).sum()
    assert str(shape) in texts(draw(loss))
    assert "mask" in steps(loss).html


def test_graphviz_groups_each_grid_and_does_not_complain(either_graphviz, attention, capfd):
    svg = ElementTree.fromstring(draw(attention.loss, highlight=attention.q[0, 1]).svg)
    grids = svg.findall(".//{*}g[@class='array value']")
    assert len(grids) == len(svg.findall(".//{*}g[@class='array gradient']")) == 7
    written = [[float(text.text) for text in grid.iterfind("{*}text")] for grid in grids]
    assert attention.q.numpy().ravel().tolist() in written
    assert capfd.readouterr().err == ""


def test_cards_show_axes_and_arrows_rules(graphviz_installed, attention):
    drawing = draw(attention.loss)
    assert cards(drawing)["A"][:2] == ["(3, 3)", "softmax(S, axis=1)"]
    assert {"∂L/∂A = ∂L/∂O @ Vᵀ", "(3, 2) @ (2, 3) → (3, 3)"} <= set(texts(drawing))
    assert "sum(Q, axis=0)" in texts(draw(attention.q.sum(0)))
    assert "∂" not in draw(attention.loss, gradients=False).source


@pytest.mark.parametrize("level", ["operations", "layers"])
@pytest.mark.parametrize("max_nodes", [None, 1, 3])
def test_a_highlighted_element_shows_with_its_index(level, max_nodes):
    model = nn.MLP([8, *[16] * 12, 1], "tanh")
    loss, weight = model(np.ones((4, 8))).sum(), model[0].weight
    drawing = draw(loss, level, highlight=weight[3, 5], max_nodes=max_nodes)
    loss.backward()
    expected = ["0.weight[3, 5]", f"{weight[3, 5].item():.4g}", f"{weight.grad[3, 5].item():.4g}"]
    assert any(" ".join(expected) in " ".join(lines) for lines in cards(drawing).values())
    assert "paths from 0.weight[3, 5" in drawing.source


def test_parts_of_an_array_can_be_highlighted():
    w = Tensor(np.arange(12.0).reshape(3, 4), True, name="W")
    loss = w[0].sum() * w[1].sum()
    assert cards(draw(loss, highlight=w[1, 1:3]))["W"][-3:] == ["W[1, 1:3]", "[5, 6]", "[6, 6]"]
    assert cards(draw(loss, highlight=w[[0, 1], [0, 1]]))["W"][-3] == "2 elements of W"
    marked = re.findall(
        r"<b>(\S+)</b>.*penwidth=2 ", draw(loss, highlight=w[1, 1]).source.replace("]", " ")
    )
    assert "v₁" not in marked and "v₅" in marked
