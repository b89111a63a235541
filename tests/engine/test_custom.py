"""Users' own primitives, and the tools that find what is wrong with a gradient."""

import pickle

import numpy as np
import pytest

import autograd
from autograd import AnomalyError, GradientError, ShapeError, Tensor, grad, gradcheck, primitive
from autograd.primitives import PRIMITIVES


def sine_rule(g, out, x):
    return g * np.cos(x)


sine = primitive(np.sin, sine_rule, name="sine", elementwise=True)
growth = primitive(lambda x: np.exp(x), lambda g, out, x: g * growth(x))
root = primitive(lambda x: np.sqrt(x), lambda g, out, x: g / (2 * out), elementwise=True)
scaled = primitive(
    lambda a, b, by: a * b * by,
    lambda g, out, a, b, by: g * b * by,
    lambda g, out, a, b, by: g * a * by,
)


def test_first_and_second_derivatives(run):
    def f(x):
        return (sine(x) + growth(x) + scaled(x, x[0], by=2)).sum()

    x = np.array([0.5, 1.0])
    first, second = run(lambda x: (grad(f)(x), autograd.hessian(f)(x)))(x)
    np.testing.assert_allclose(first, np.cos(x) + np.exp(x) + [4, 1])
    np.testing.assert_allclose(second, np.diag(np.exp(x) - np.sin(x)) + np.array([[4, 2], [2, 0]]))
    assert "sine" not in PRIMITIVES


def test_a_rule_may_call_scipy(run):
    special = pytest.importorskip("scipy.special")
    log_gamma = primitive(special.gammaln, lambda g, out, x: g * special.digamma(x))
    gradient = run(grad(log_gamma))
    assert [gradient(Tensor(x)).item() for x in (1, 2)] == pytest.approx([-0.5772157, 0.4227843])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_zero_upstream_gradient_gives_zero(run):
    gradient = run(grad(lambda x: autograd.where(x > 0, root(x), 0).sum()))
    assert gradient(np.array([-1.0, 0, 4])).tolist() == [0, 0, 0.25]
    assert grad(grad(lambda x: sine(x) ** 2))(0.0).item() == 2


def test_users_functions_cannot_change_the_graph():
    x, buffer = Tensor([1.0, 2], requires_grad=True), np.zeros(2)
    with pytest.raises(ValueError, match="read-only"):
        primitive(lambda x: np.negative(x, out=x), sine_rule)(x)

    def doubling_rule(g, out, x):
        g *= 2
        return g

    y = primitive(lambda x: np.multiply(x, 2, out=buffer), doubling_rule)(x)
    buffer[:] = 0
    (y + x).sum().backward()
    assert (x.tolist(), y.tolist(), x.grad.tolist()) == ([1, 2], [2, 4], [3, 3])


def test_a_graph_with_a_users_primitive_can_be_pickled():
    x = Tensor(0.0, requires_grad=True)
    x, y = pickle.loads(pickle.dumps((x, sine(x))))
    y.backward()
    assert x.grad.item() == 1


def test_mistakes_in_a_declaration():
    x = Tensor([1.0, 2], requires_grad=True)
    with pytest.raises(TypeError, match="one rule for each"):
        primitive(np.sin)
    with pytest.raises(TypeError, match=r"add has rules for 1 input\(s\), but got 2"):
        primitive(np.add, sine_rule)(x, x)
    with pytest.raises(ShapeError, match=r"input 0 of sum returned shape \(\).*\(2,\)"):
        primitive(np.sum, lambda g, out, x: g)(x).backward()
    with pytest.raises(ShapeError, match="declared elementwise"):
        primitive(np.sum, sine_rule, elementwise=True)(x)
    with pytest.raises(TypeError, match="is None"):
        primitive(np.sum, None)(x).backward()
    assert x.grad is None


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gradcheck_says_where_a_rule_is_wrong(dtype):
    wrong = primitive(np.sin, lambda g, out, x: g * np.cos(x) * np.array([1, 1.001]))
    x = np.array([0.5, 0.0], dtype)
    assert gradcheck(lambda a, x: a * sine(x), 2.0, x)
    with pytest.raises(GradientError, match=r"output\[1\].*argument 1, element \[1\].*2\.002.* 2$"):
        gradcheck(lambda a, x: a * wrong(x), 2.0, x)


def test_gradcheck_of_parameters_that_the_function_closes_over():
    w = Tensor(np.float32([0.5, 1]), requires_grad=True, name="w")
    assert gradcheck(lambda _: (w * autograd.random.uniform(2)).astype(np.float32).exp(), w)
    with pytest.raises(GradientError, match=r"argument 0 \(w\)"):
        gradcheck(lambda _: w * w.detach(), w)
    assert (w.tolist(), w.dtype, w.grad) == ([0.5, 1], np.float32, None)


def test_gradcheck_at_awkward_points():
    assert gradcheck(autograd.log, [1e-8, 1e8])
    assert gradcheck(lambda x, labels, axis: x[labels].sum(axis), np.eye(2), [1, 1], 0)
    with pytest.raises(GradientError, match="nan"):
        gradcheck(primitive(np.sin, lambda g, out, x: g * np.nan), 1.0)
    with pytest.raises(TypeError, match="needs a number"):
        gradcheck(autograd.log)


def test_an_anomaly_in_the_forward_pass(run):
    def f(x):
        return (x - 2).log().sum()

    message = r"log gave NaN.*test_custom.py, line \d+: return \(x - 2\)\.log"
    with autograd.detect_anomaly(), pytest.raises(AnomalyError, match=message):
        run(f)(Tensor([3.0, 1]))


@pytest.mark.parametrize("way", ["backward", "grad", "hessian"])
def test_an_anomaly_in_the_backward_pass_names_the_forward_line(way):
    def f(x):
        roots = x.sqrt()
        return roots.sum()

    x = Tensor([1.0, 0, 1, 1], requires_grad=True)
    message = r"backward.*sqrt gave infinity.*\[1\].*roots = x\.sqrt\(\)"
    with autograd.detect_anomaly(), pytest.raises(AnomalyError, match=message):
        f(x).backward() if way == "backward" else getattr(autograd, way)(f)(x)
    assert x.grad is None


def test_masks_and_kinks_are_not_anomalies():
    def f(x):
        return autograd.where([True, False], x, -np.inf).softmax()[0] + x.norm()

    with autograd.detect_anomaly():
        assert autograd.hessian(f)([0.0, 0]).tolist() == [[0, 0], [0, 0]]
