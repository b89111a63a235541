"""A gradient is never dropped in silence, and checking one changes nothing."""

import copy

import numpy as np
import pytest

import autograd
import nn
from autograd import GradientError, Tensor, grad

X = np.random.default_rng(0).normal(size=(5, 2))


@pytest.mark.parametrize("frozen", [False, True])
def test_a_parameter_that_the_function_finds_by_itself(frozen):
    model = nn.Linear(2, 1)
    model.bias.requires_grad = not frozen
    with pytest.raises(ValueError, match="functional_call"):
        grad(lambda *_: model(X).sum())(model.bias)


def test_a_parameter_that_is_both_passed_and_found():
    model, w = nn.Linear(2, 1), Tensor(3.0, requires_grad=True)
    with pytest.raises(ValueError, match="functional_call"):
        grad(lambda bias: model(X).sum() + bias.sum())(model.bias)
    assert grad(lambda x: x * w)(w).item() == 3


@pytest.mark.parametrize(
    "store",
    [
        lambda model, z: model.bias.assign(z),
        lambda model, z: setattr(model.bias, "data", 2 * z),
        lambda model, z: model.load_state_dict({"bias": z}, strict=False),
        autograd.no_grad()(lambda model, z: model.bias.assign(z)),
    ],
)
def test_storing_the_argument_in_a_model(store):
    model = nn.Linear(2, 1)
    before = model.bias.item()
    with pytest.raises(RuntimeError, match="functional_call"):
        grad(lambda z: (store(model, z), model(X).sum())[1])([5.0])
    assert model.bias.item() == before


@pytest.mark.parametrize("rule", [lambda g, out, x: 2 * x, lambda g, out, x: abs(g) * 2 * x])
def test_gradcheck_finds_a_rule_that_misuses_g(rule):
    with pytest.raises(GradientError):
        autograd.gradcheck(autograd.primitive(np.square, rule), 3.0)


def test_gradcheck_leaves_a_model_and_the_generator_alone():
    model = nn.MLP([2, 3, 1], "tanh", batch_norm=True, dropout=0.2)
    before, state = model.state_dict(), autograd.random.get_state()
    assert autograd.gradcheck(lambda *_: model(X).sin().sum(), *model.parameters())
    np.testing.assert_equal(model.state_dict(), before)
    assert autograd.random.get_state() == state
    assert {p.grad for p in model.parameters()} == {None}


def test_gradcheck_takes_nested_arguments():
    assert autograd.gradcheck(lambda p: {"y": p["a"] @ p["b"][0]}, {"a": X, "b": [X.T]})


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "SLSQP"])
def test_scipy_minimizes_over_a_models_input(method):
    optimize = pytest.importorskip("scipy.optimize")
    model = nn.Linear(2, 1).astype(float)
    objective = autograd.value_and_grad(lambda z: model(z).sum() + z @ z)
    with autograd.no_grad():
        found = optimize.minimize(objective, np.ones(2), jac=True, method=method)
    np.testing.assert_allclose(found.x, -model.weight.data[0] / 2, atol=1e-4)


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_pythons_copies_keep_the_gradient_inside_a_transform(copied):
    def square(x):
        return copied(x) * copied(x + 0)

    assert grad(square)(3.0).item() == 6
    assert grad(grad(square))(3.0).item() == 2
    assert autograd.vmap(square)([1.0, 3]).tolist() == [1, 9]
    assert autograd.vmap(grad(square))([1.0, 3]).tolist() == [2, 6]
    assert grad(lambda x: autograd.vmap(square)(x).sum())([1.0, 3]).tolist() == [2, 6]


def test_backward_under_vmap_cannot_reach_the_batch():
    with pytest.raises(RuntimeError, match="in place of backward"):
        autograd.vmap(lambda x: (x * x).backward())(Tensor([1.0, 2], requires_grad=True))
