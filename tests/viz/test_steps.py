import html
import json
import re

import numpy as np
import pytest

import autograd
from autograd import Tensor, steps


def test_forward_then_backward(network):
    net = network()
    sequence = steps(net.loss)
    assert [step.phase for step in sequence] == ["forward"] * 14 + ["backward"] * 20
    assert sequence[13].value == pytest.approx(0.5158791560)
    for step in sequence[14:]:
        assert step.upstream * step.local == pytest.approx(step.contribution)
    final = {step.name: step.running_sum for step in sequence[14:]}
    expected = [-0.0200727124, -0.0224974404, 0.0401454247, 0.0449948808, -0.1889340942]
    assert [final[f"w{i}"] for i in range(1, 6)] == pytest.approx(expected)
    assert net.w[1].grad is None and net.h1.grad is None


def test_contributions_add_where_paths_meet():
    x = Tensor(3.0, True, name="x")
    arrivals = [step for step in steps(x * x + 4 * x) if step.tensor is x]
    sums = [(step.earlier_sum, step.contribution, step.running_sum) for step in arrivals]
    assert sums == [(None, 4, 4), (4, 3, 7), (7, 3, 10)]
    assert [step.rule for step in arrivals[:2]] == ["∂v₃/∂x = ∂v₃/∂v₂ × 4", "∂v₃/∂x += ∂v₃/∂v₁ × x"]
    assert str(arrivals[-1]).endswith("1 × 3 = 3; sum 7 + 3 = 10")


def test_arrays_have_a_local_derivative_unless_it_is_a_matrix():
    w, data = Tensor(np.eye(2), True), np.array([[1.0, 2.0], [3.0, 4.0]])
    *_, square, product = steps(((data @ w) ** 2).sum())
    np.testing.assert_array_equal(square.local, 2 * data)
    assert product.local is None
    np.testing.assert_array_equal(product.running_sum, data.T @ (2 * data))
    with pytest.raises(ValueError):
        square.value[0, 0] = 9


def test_a_long_graph_keeps_every_step_and_its_player_says_it_is_cut(graphviz_installed):
    x = Tensor(1.0, True)
    for _ in range(500):
        x = x + 1
    sequence = steps(x, max_nodes=10)
    assert len(sequence) == 1001
    assert "981 steps are cut" in sequence.html


def test_the_page_is_one_file_in_which_names_stay_text(graphviz_installed, awkward_name, tmp_path):
    sequence = steps(Tensor(2.0, True, name=awkward_name).exp())
    page = sequence.save(tmp_path / "player.html").read_text(encoding="utf-8")
    assert page.count("</script>") == 2
    assert not re.search(r"\b(src|href)=|url\(|@import", page)
    data = json.loads(re.search(r'json">(.*?)</script>', page)[1])
    assert data["steps"][-1]["heading"].endswith(f"back to {awkward_name}")
    assert html.unescape(re.search("srcdoc='([^']*)'", sequence._repr_html_())[1]) == page


def test_static_viewers_get_the_finished_picture(graphviz_installed, network):
    loss = network().loss
    assert steps(loss)._repr_svg_() == autograd.draw(loss).svg


def test_bad_input_names_the_fix(tmp_path):
    x = Tensor(1.0, True)
    with pytest.raises(ValueError, match="requires_grad=True"):
        steps(Tensor(1.0) * 2)
    with pytest.raises(ValueError, match=r"\.html"):
        steps(x * 2).save(tmp_path / "player.svg")
    with pytest.raises(ValueError, match="between 1 and"):
        steps(x * 2, max_nodes=10**6)
