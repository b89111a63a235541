import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import autograd
import nn
from autograd import Tensor, draw, explain, steps
from autograd.composites.functions import apply
from autograd.primitives import PRIMITIVES
from tests.engine.cases import PRIMITIVE_CASES

RNG = np.random.default_rng(0)
NUMPY = vars(np) | {"σ": lambda x: 1 / (1 + np.exp(-x)), "relu": lambda x: np.maximum(x, 0)}
PYTHON = {"⊙": "*", "×": "*", "−": "-", "ᵀ": ".mT", "²": "**2", "^": "**", "≠": "!="}
TOO_LONG_TO_WRITE = ("eigh", "svd", "cofactor_change")


def named(tensor, name):
    tensor.name = name
    return tensor


def as_python(text):
    text = re.sub(r"∂L/∂(\w+?)\b", r"d\1", text.translate(str.maketrans(PYTHON)))
    text = text.translate(str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789"))
    return text.replace("keepdims", "keepdims=True")


def rules_from(y):
    loss = named(named(y, "y").sin().sum(), "L")
    return [step for step in steps(loss) if step.sender is y]


def test_rules_are_written_in_the_tensors_names(attention):
    found = {step.name: step for step in steps(attention.loss) if step.phase == "backward"}
    assert found["L"].rule == "∂L/∂L = 1"
    assert found["A"].rule == "∂L/∂A = ∂L/∂O @ Vᵀ"
    assert found["A"].shapes == "(3, 2) @ (2, 3) → (3, 3)"
    assert found["V"].rule == "∂L/∂V = Aᵀ @ ∂L/∂O"
    assert found["Q"].rule == "∂L/∂Q = ∂L/∂S @ K"
    assert found["A"].rule in str(found["A"])


def test_a_broadcast_is_summed():
    x, b = Tensor(np.ones((4, 3)), name="x"), Tensor(np.ones(3), True, name="b")
    (step,) = rules_from(x + b)
    assert (step.rule, step.shapes) == ("∂L/∂b = sum(∂L/∂y, axis=0)", "(4, 3) summed to (3,)")


@pytest.mark.parametrize("name", [name for name in PRIMITIVES if PRIMITIVES[name].derivatives])
def test_every_primitives_rule_is_written_and_means_what_the_engine_does(name):
    for case in PRIMITIVE_CASES[name]:
        values = dict(zip("abcdef", case.inputs, strict=False))
        inputs = [Tensor(x, x.dtype.kind == "f", name=letter) for letter, x in values.items()]
        y = apply(PRIMITIVES[name], *inputs, **case.settings)
        found = rules_from(y)
        assert found and "∂" in draw(y).source + found[0].rule
        for step in found:
            left, right = step.rule.split(" = ")
            assert left == f"∂L/∂{step.name}" and "∂L/∂y" in right
            assert "_rule(" not in right or name in TOO_LONG_TO_WRITE
            if set(re.findall(r"(\w+)\(", right)) <= NUMPY.keys() - {"place", "array", "convolve"}:
                known = values | {"y": y.numpy(), "dy": step.upstream}
                np.testing.assert_allclose(
                    eval(as_python(right), NUMPY, known), step.contribution, 1e-3
                )


@pytest.mark.parametrize("elementwise", [False, True])
@pytest.mark.parametrize(
    ("rule", "written"),
    [
        (lambda g, out, x: g * (3 * x**2), "∂L/∂y ⊙ (3 × x²)"),
        (lambda g, out, x: np.multiply(g, np.cos(x)), "∂L/∂y ⊙ cos(x)"),
        (lambda g, out, x: g.numpy() * x.numpy(), "add_rule(∂L/∂y, x)"),
        (lambda g, out, x: np.asarray(g), "add_rule(∂L/∂y, x)"),
        (lambda g, out, x: sum([g] * 5000), "add_rule(∂L/∂y, x)"),
    ],
)
def test_a_users_primitive_has_a_rule_too(rule, written, elementwise):
    own = autograd.primitive(lambda x: x**3, rule, name="add", elementwise=elementwise)
    (step,) = rules_from(own(Tensor([1.0, 2.0], True, name="x")))
    assert (step.formula, step.rule) == ("add(x)", f"∂L/∂x = {written}")


def test_the_chain_rule_in_matrix_form(attention):
    explanation = explain(attention.loss, attention.k)
    assert explanation.rules[1:] == [
        "∂L/∂A = ∂L/∂O @ Vᵀ",
        "∂L/∂S = (∂L/∂A − sum(∂L/∂A ⊙ A, axis=1, keepdims)) ⊙ A",
        "∂L/∂K = (∂L/∂S)ᵀ @ Q",
    ]
    assert "(3, 2) @ (2, 3) → (3, 3)" in str(explanation)
    assert r"\frac{\partial L}{\partial O} \mathbin{@} {V}^{\top}" in explanation.latex
    assert attention.k.grad is None
    attention.loss.backward()
    np.testing.assert_array_equal(explanation.total, attention.k.grad.numpy())


OPERATIONS = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: a / (2 + b.sin()),
    "@": lambda a, b: a @ b,
    "T": lambda a, b: (a @ b.T).T,
    "n": lambda a, b: -a,
    "s": lambda a, b: a.softmax(0),
    "b": lambda a, b: a * b.sum(1),
}


@given(
    st.lists(
        st.tuples(st.sampled_from([*OPERATIONS]), st.integers(0), st.integers(0), st.booleans()),
        max_size=3,
    )
)
def test_the_equations_can_be_run_and_give_the_gradient(program):
    w = Tensor(RNG.normal(size=(2, 2)), True, name="W")
    nodes = [w, named(w.tanh(), "H")]
    for at, (operation, first, second, has_name) in enumerate(program):
        node = OPERATIONS[operation](nodes[-1 - first % 2], nodes[second % len(nodes)])
        nodes.append(named(node, f"N{at}" if has_name else None))
    loss = named(nodes[-1].sin().sum(), "L")
    known = {as_python(step.name): step.value for step in steps(loss)}
    explanation = explain(loss, w)
    for rule in explanation.rules:
        exec(as_python(rule), NUMPY, known)
    np.testing.assert_allclose(known["dW"], explanation.total, 1e-3, 1e-9)


def test_factors_of_one_fold_away_and_unnamed_tensors_are_defined():
    model = nn.Sequential(nn.Linear(3, 2))
    loss = named(
        (model(Tensor(np.ones((4, 3), np.float32), name="X")) + 1 + 2 + 3).tanh().sum(), "L"
    )
    explanation = explain(loss, model[0].weight)
    assert explanation.rules[1:] == ["∂L/∂v₄ = ∂L/∂v₅ ⊙ (1 − v₅²)", "∂L/∂0.weight = (∂L/∂v₄)ᵀ @ X"]
    assert "v₅ = tanh(v₄)" in str(explanation)


def test_several_arrays_share_equations(attention):
    both = explain(attention.loss, attention.q, attention.k, attention.v[0, 0])
    assert [str(equation).split()[0] for equation in both.shared] == [
        "[∂L/∂O]",
        "[∂L/∂A]",
        "[∂L/∂S]",
    ]
    assert [np.shape(total) for total in both.totals] == [(3, 2), (3, 2), ()]


def test_a_long_chain_is_cut_in_the_middle_and_its_total_is_whole():
    w, h = Tensor(np.eye(2), True, name="W"), np.ones(2)
    for _ in range(2000):
        h = w @ h
    explanation = explain(h.sum(), w)
    assert len(str(explanation).splitlines()) < 120
    assert "1,994 more terms" in str(explanation) and "more tensors" in str(explanation)
    np.testing.assert_array_equal(explanation.total, np.full((2, 2), 2000))


def test_names_stay_text_in_matrix_form():
    w = Tensor([1.0, 2.0], True, name=r"\x{$")
    latex = explain((w * w).sum(), w).latex
    assert r"\backslash \text{x}\{\$" in latex and r"\x" not in latex
