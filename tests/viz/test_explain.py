import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import autograd
import nn
from autograd import Tensor, explain

RNG = np.random.default_rng(0)
DATA = RNG.normal(size=(4, 3))


def values(path):
    return [factor.value for factor in path.factors]


def test_named_quantities_give_five_factors_and_three(network):
    net = network()
    first, last = explain(net.loss, net.w[1]), explain(net.loss, net.w[6])
    (path,) = first.paths
    assert values(path) == pytest.approx([-1.675111, 0.240596, 0.4, 0.249026, 0.5], abs=1e-6)
    assert [factor.wrt for factor in path.factors] == ["ŷ", "z3", "h1", "z1", "w1"]
    assert values(last.paths[0]) == pytest.approx([-1.675111, 0.240596, 0.456361], abs=1e-6)
    assert (first.total, last.total) == pytest.approx((-0.0200727124, -0.1839247766))
    assert "(-1.675111)(0.240596)(0.4)(0.249026)(0.5)" in str(first)
    assert r"\frac{\partial L}{\partial \hat{y}}" in first.latex
    assert all(w.grad is None for w in net.w.values())


def test_without_names_each_operation_is_a_factor(network):
    net = network(names=False)
    (path,) = explain(net.loss, net.w[1]).paths
    expected = [-1, 1.675111, 0.240596, 1, 0.4, 0.249026, 1, 0.5]
    assert values(path) == pytest.approx(expected, abs=1e-6)


def test_runs_of_ones_fold_away():
    x = Tensor(2.0, True, name="x")
    (path,) = explain((x * 3 + 1 + 1 + 1 + 1) * 5, x).paths
    assert [(f.of, f.wrt, f.value) for f in path.factors] == [("v₆", "v₅", 5), ("v₅", "x", 3)]
    assert values(explain((x + 1 + 1 + 1) * 5, x).paths[0]) == [5, 1]


def test_parameters_go_by_their_path():
    model = nn.Sequential(nn.Linear(3, 2), nn.Tanh())
    assert explain(model(DATA).sum(), model[0].weight[1, 2]).wrt == "0.weight[1, 2]"
    model = nn.Sequential(nn.Neuron(3))
    assert explain(model(DATA[0]), model[0].weights[2]).wrt == "0.weights.2"


def test_folding_never_merges_paths():
    x = Tensor(2.0, True, name="x")
    h = x * 3 + x.sin()
    h.name = "h"
    explanation = explain(h * 5, x)
    assert [values(path) for path in explanation.paths] == [[5, 3], [5, pytest.approx(math.cos(2))]]
    assert [path.factors[1].via for path in explanation.paths] == ["v₁", "v₂"]


def test_shared_factors_are_marked(network):
    net = network()
    both = explain(net.loss, net.w[1], net.w[6])
    assert [(f.of, f.wrt) for f in both.shared] == [("L", "ŷ"), ("ŷ", "z3")]
    assert [f.shared for f in both[0].paths[0].factors] == [True, True, False, False, False]
    assert "[-1.675111][0.240596](0.456361)" in str(both)
    assert both.latex.count(r"\boxed") == 8
    assert explain(net.loss, [net.w[1], net.w[6]]).totals == both.totals


def test_too_many_paths_are_counted_and_the_total_stays_exact():
    start = x = Tensor(1.0, True)
    for _ in range(60):
        x = x / 2 + x / 2
    explanation = explain(x, start)
    assert (explanation.total, explanation.path_count, len(explanation.paths)) == (1, 2**60, 8)
    assert {path.value for path in explanation.paths} == {2.0**-60}
    assert "largest 8 of about 1.15e+18 paths" in str(explanation)


@given(st.lists(st.tuples(st.sampled_from("+*s"), st.integers(0), st.integers(0)), max_size=7))
def test_paths_add_up_and_the_largest_come_first(program):
    nodes = [Tensor(0.7, True)]
    for operation, first, second in program:
        a, b = nodes[first % len(nodes)], nodes[second % len(nodes)]
        nodes.append({"+": a + b, "*": a * b, "s": a.sin()}[operation])
    every = explain(nodes[-1], nodes[0], max_paths=1000)
    assert len(every.paths) == every.path_count
    assert sum(path.value for path in every.paths) == pytest.approx(every.total)
    sizes = sorted((abs(path.value) for path in every.paths), reverse=True)
    few = explain(nodes[-1], nodes[0], max_paths=3)
    assert [abs(path.value) for path in few.paths] == pytest.approx(sizes[:3])


REVERSE = autograd.primitive(lambda x: x[::-1] ** 2, lambda g, out, x: 2 * x * g[::-1])
ARRAY_FUNCTIONS = {
    "matmul": lambda w: (DATA @ w.T).tanh() @ DATA[:2],
    "twice": lambda w: w @ w.T @ w,
    "stack of matrices": lambda w: (DATA.reshape(2, 2, 3) @ w.T) @ DATA.reshape(2, 2, 3),
    "vector": lambda w: (w @ DATA[0]) @ DATA[:2],
    "broadcast": lambda w: (w[:, None] * DATA).sum(0) / w.sum(),
    "softmax": lambda w: (DATA @ w.T).log_softmax(),
    "statistics": lambda w: (w * w.T.sum(1)).std(0).cumsum() + w.logsumexp(0) + w.max(0),
    "repeated index": lambda w: w[[0, 0, 1], [1, 1, 2]] * autograd.concatenate([w, w])[2],
    "windows": lambda w: autograd.windows(w.exp().cumsum(1), (2, 2)).sum((0, 1)),
    "user's own": lambda w: REVERSE(DATA @ w.T),
}


@pytest.mark.parametrize("name", ARRAY_FUNCTIONS)
def test_paths_from_one_element_add_up_to_finite_differences(name):
    def loss(w):
        return ARRAY_FUNCTIONS[name](w).sin().sum()

    start, step = np.random.default_rng(1).normal(size=(2, 3)), np.zeros((2, 3))
    step[0, 1] = 1e-6
    expected = (loss(Tensor(start + step)) - loss(Tensor(start - step))).item() / 2e-6
    w = Tensor(start, True)
    explanation = explain(loss(w), w[0, 1], max_paths=5000)
    assert len(explanation.paths) == explanation.path_count
    assert explanation.total == pytest.approx(expected, rel=1e-5)
    assert sum(path.value for path in explanation.paths) == pytest.approx(explanation.total)


def test_one_weight_of_a_model_has_a_path_for_each_example_and_unit():
    model = nn.MLP([3, 5, 6, 1], "tanh")
    loss = model(DATA).sum()
    weight = model[0].weight
    explanation = explain(loss, weight[4, 1], max_paths=100)
    loss.backward()
    assert (explanation.wrt, explanation.path_count) == ("0.weight[4, 1]", 4 * 6)
    assert explanation.total == weight.grad[4, 1].item()
    assert sum(p.value for p in explanation.paths) == pytest.approx(explanation.total, rel=1e-4)
    for spelling in (weight[-1][1], weight.T[1, 4], weight.ravel()[13]):
        assert explain(loss, spelling).wrt == "0.weight[4, 1]"


def test_zero_and_undefined_factors():
    x = Tensor(-1.0, True)
    assert values(explain(x.relu() * 3, x).paths[0]) == [3, 0]
    with np.errstate(invalid="ignore"):
        untaken = explain(autograd.where(x > 0, x.sqrt(), 0), x)
        assert math.isnan(explain(x.sqrt() + x, x).paths[0].value)
    assert (untaken.total, untaken.paths[0].value) == (0, 0)
    w = Tensor(np.ones((2, 3)), True)
    assert explain((np.zeros((4, 3)) @ w.T).sum(), w[0, 0]).path_count == 4
    assert "No path" in str(explain(w[1].sum(), w[0, 0]))


def test_the_forward_values_are_used_and_no_grad_makes_no_difference():
    w = Tensor([[1.0, 2.0], [3.0, 4.0]], True)
    loss, element = (w @ w).sum(), w[0, 1]
    w.assign(0)
    with autograd.no_grad():
        explanation = explain(loss, element)
    assert sorted(path.value for path in explanation.paths) == [1, 3, 3, 4]


def test_names_stay_text_in_latex():
    x = Tensor(2.0, True, name=r"a_b%{\x}$")
    explanation = explain(x * 3, x)
    assert x.name in str(explanation)
    assert r"\text{a}\_\text{b}\%\{\backslash \text{x}\}\$" in explanation.latex


def test_bad_input_names_the_fix(network, monkeypatch):
    net, w = network(), Tensor(np.ones((2, 2)), True, name="W")
    with pytest.raises(ValueError, match=r"such as W\[0, 0\]"):
        explain(w.sum(), w[0])
    with pytest.raises(ValueError, match="index or sum it"):
        explain(w * 2, w[0, 0])
    with pytest.raises(ValueError, match="L was not computed from 'W'"):
        explain(net.loss, w)
    with pytest.raises(ValueError, match="requires_grad=True"):
        explain(net.loss, net.x1)
    with pytest.raises(TypeError, match="must be a Tensor"):
        explain(net.loss, "w1")
    monkeypatch.setattr("autograd.viz.paths.MOST_DERIVATIVES", 3)
    with pytest.raises(ValueError, match="smaller batch"):
        explain(net.loss, net.w[1])


@pytest.mark.parametrize("rows", [1, 3])
def test_a_zero_weight_in_a_matrix_product_is_a_factor_like_any_other(rows):
    x = Tensor([1.0, 2.0], requires_grad=True, name="x")
    weights = np.array([[0.0, 3.0], [2.0, 0.0], [1e-20, 1.0]])[:rows]
    for output in ((weights @ x).sum(), (x @ weights.T).sum()):
        explanation = explain(output, x[0])
        assert explanation.path_count == rows
        assert [path.value for path in explanation.paths] == sorted(weights[:, 0], reverse=True)
