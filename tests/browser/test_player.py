import math
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import nn
from autograd import Tensor, draw, steps

UTF8 = '<meta charset="utf-8">'


def example(at=3.0, name="x"):
    """y = x² + sin x: three operations, then six backward steps, three of which reach x."""
    x = Tensor(at, True, name=name)
    y = x * x + x.sin()
    y.name = "y"
    return y


def number(page, kind):
    return float(page.locator(f"#equations .{kind} .shown").inner_text())


def current_card(page):
    return page.locator(".node.current text:not(.unknown)").all_text_contents()


def test_clicking_through_shows_the_chain_rule(show):
    page = show(steps(example()).html)
    for name, value in [("v₁", 9), ("v₂", math.sin(3)), ("y", 9 + math.sin(3))]:
        expect(page.locator("#phase")).to_have_text("forward")
        assert current_card(page)[0] == name
        assert number(page, "value") == pytest.approx(value, rel=1e-3)
        page.click("#next")
    assert number(page, "contribution") == 1
    cos = math.cos(3)
    backward = [("v₁", 1, 1), ("v₂", 1, 1), ("x", cos, cos), ("x", 3, cos + 3), ("x", 3, cos + 6)]
    for name, local, total in backward:
        page.click("#next")
        shown = [number(page, kind) for kind in ("upstream", "local", "contribution")]
        assert shown == pytest.approx([1, local, local], rel=1e-3)
        assert current_card(page)[0] == name
        assert float(current_card(page)[-1]) == pytest.approx(total, rel=1e-3)
        if local != total:
            assert number(page, "total") == pytest.approx(total, rel=1e-3)
    expect(page.locator("#counter")).to_have_text("9 / 9")


def test_going_back_hides_what_is_not_yet_known(show):
    page = show(steps(example()).html)
    known = page.locator(".node text:not(.unknown)")
    at_first = known.all_text_contents()
    assert "9.141" not in at_first
    page.keyboard.press("End")
    assert {"9.141", "5.01"} <= set(known.all_text_contents())
    page.click("#back")
    assert current_card(page) == ["x", "3", "2.01"]
    page.locator("#slider").fill("0")
    assert known.all_text_contents() == at_first


def test_arrow_keys_move_one_step_even_on_the_slider(show):
    page = show(steps(example()).html)
    page.locator("#slider").focus()
    for key in ("ArrowLeft", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#counter")).to_have_text("3 / 9")


def test_play_pauses_and_stops_at_the_end(show):
    page = show(steps(example()).html)
    page.click("#play")
    page.clock.run_for(3000)
    page.click("#play")
    paused = page.inner_text("#counter")
    page.clock.run_for(9000)
    assert page.inner_text("#counter") == paused != "1 / 9"
    page.click("#play")
    page.clock.run_for(60_000)
    assert (page.inner_text("#counter"), page.inner_text("#play")) == ("9 / 9", "Play")


def test_players_share_a_page(show):
    page = show(UTF8 + "".join(steps(example(at))._repr_html_() for at in (3.0, 5.0)))
    first, second = (page.locator("iframe").nth(at).content_frame for at in (0, 1))
    first.locator("#next").click()
    page.keyboard.press("ArrowRight")
    expect(first.locator("#counter")).to_have_text("3 / 9")
    expect(second.locator("#counter")).to_have_text("1 / 9")
    assert number(second, "value") == 25


def test_a_still_shows_where_frames_are_stripped(show):
    page = show(re.sub("<iframe.*</iframe>", "", steps(example())._repr_html_(), flags=re.DOTALL))
    assert page.locator("img").evaluate("image => image.naturalWidth") > 200


def test_a_wide_picture_shrinks_to_a_narrow_column(show):
    page = show(f'<div style="width:600px">{draw(nn.MLP([2, 16, 16, 1]))._repr_html_()}</div>')
    assert page.locator("img").bounding_box()["width"] == pytest.approx(600, abs=1)


def arrays():
    """L = Σ (W @ W + b): W gets two contributions, and b's is summed."""
    w = Tensor([[1.0, 2.0], [3.0, 4.0]], True, name="W")
    loss = (w @ w + Tensor([0.5, 0.25], True, name="b")).sum()
    loss.name = "L"
    return loss


def pointed_at(page, cells, across, down):
    box = cells.bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
    return page.inner_text("#tip")


def test_a_step_through_a_product_shows_its_matrices(show):
    page = show(steps(arrays()).html)
    gradient = page.locator(".node.current .array.gradient")
    page.keyboard.press("End")
    page.click("#back")
    assert page.inner_text("#rule") == "∂L/∂W = ∂L/∂v₁ @ Wᵀ"
    assert page.inner_text("#shapes") == "(2, 2) @ (2, 2) → (2, 2)"
    assert page.locator("#equations .operand text").all_text_contents() == ["1", "3", "2", "4"]
    assert gradient.locator("text").all_text_contents() == ["3", "7", "3", "7"]
    assert pointed_at(page, page.locator("#equations .operand svg"), 0.75, 0.25) == "Wᵀ[0, 1] = 3"
    page.click("#next")
    assert gradient.locator("text").all_text_contents() == ["7", "11", "9", "13"]
    assert pointed_at(page, gradient, 0.25, 0.75) == "∂L/∂W[1, 0] = 9"
    page.mouse.move(0, 0)
    expect(page.locator("#tip")).to_be_hidden()
    page.keyboard.press("Home")
    expect(page.locator(".array.gradient:visible")).to_have_count(0)


def test_pointing_at_a_heat_map_names_an_element(show):
    array = np.zeros((300, 500))
    array[299, 1] = -7.125
    page = show(steps(Tensor(array, True, name="W").sum()).html)
    tip = pointed_at(page, page.locator(".array.value").first, 0.01, 0.99)
    assert tip == "W[299, 1] = -7.125, the largest of its block"


@pytest.mark.parametrize("rank", [0, 2])
def test_nothing_is_cut_off_on_a_phone(show, rank):
    value = np.random.default_rng(0).normal(size=(6,) * rank) * -1.2345e-7
    x = Tensor(value, True, name="the_first_hidden_layers_input")
    sequence = steps((x * x + x.softmax() if rank else x * x + x.tanh()).sum())
    page = show(sequence.html)
    page.set_viewport_size({"width": 375, "height": 667})
    for _ in sequence:
        boxes = page.locator("#panel :is(span, div, svg), nav *").evaluate_all(
            "all => all.map(e => e.getBoundingClientRect())"
        )
        assert all(box["left"] >= 0 and box["right"] <= 375 for box in boxes)
        expect(page.locator("#next")).to_be_in_viewport(ratio=1)
        page.keyboard.press("ArrowRight")


def test_a_name_cannot_become_markup(show):
    name = '</script><i>"{&%'
    player = show(UTF8 + steps(example(name=name))._repr_html_()).locator("iframe").content_frame
    player.locator("#slider").fill("8")
    expect(player.locator("#heading")).to_contain_text(f"back to {name}")
    assert current_card(player)[0] == name
    assert player.locator("i").count() == 0


def test_a_tall_graph_follows_the_current_step(show):
    sequence = steps(nn.MLP([2, 16, 16, 1])(np.ones((8, 2))).sum())
    page = show(sequence.html)
    for _ in sequence:
        expect(page.locator(".node.current")).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("panel.scrollHeight <= panel.clientHeight")
        page.keyboard.press("ArrowRight")


def pictures():
    x = np.random.default_rng(0).normal(size=(32, 2))
    block = nn.Residual(nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8)))
    residual = nn.Sequential(nn.Linear(2, 8), block, nn.Linear(8, 1))
    for model in (nn.MLP([2, 2, 1]), nn.MLP([3, 3, 3]), nn.MLP([2, 16, 16, 1]), residual):
        yield draw(model)
    for model in (nn.MLP([2, 16, 16, 1]), residual):
        for level in ("layers", "operations"):
            yield draw(nn.mse_loss(model(x), x[:, 0]), level)
    hidden = [nn.Neuron(2)(x[0]) for _ in range(2)]
    yield draw(-nn.Neuron(2)(hidden).log())


def test_no_text_overlaps_is_cut_off_or_is_tiny(show):
    for picture in pictures():
        page = show(UTF8 + picture.svg)
        frame, *boxes = page.locator("svg, text").evaluate_all(
            "all => all.filter(e => e.textContent.trim()).map(e => e.getBoundingClientRect())"
        )
        assert frame["width"] <= 900
        for at, box in enumerate(boxes):
            assert box["height"] > 9.5
            assert frame["left"] <= box["left"] and box["right"] <= frame["right"]
            assert frame["top"] <= box["top"] and box["bottom"] <= frame["bottom"]
            for other in boxes[:at]:
                across = min(box["right"], other["right"]) - max(box["left"], other["left"])
                down = min(box["bottom"], other["bottom"]) - max(box["top"], other["top"])
                assert min(across, down) < 4, picture
