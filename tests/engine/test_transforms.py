import math

import numpy as np
import pytest

import autograd
from autograd import ShapeError, Tensor, grad, hessian, jacobian, value_and_grad


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_any_order(run):
    fifth = grad(grad(grad(grad(grad(autograd.sin)))))
    assert run(fifth)(Tensor(0.3)).item() == pytest.approx(math.cos(0.3))


@pytest.mark.parametrize("x", [3, 3.0, np.float32(3), np.array([3]), [3], Tensor(3.0, True)])
def test_kinds_of_argument(x):
    value, gradient = value_and_grad(lambda x: x * x)(x)
    assert (value.item(), gradient.item(), gradient.shape) == (9, 6, np.shape(x))


def test_nested_variables_are_not_confused():
    assert grad(lambda x: x * grad(lambda y: x + y)(x))(1.0).item() == 1
    assert grad(lambda x: x * grad(lambda y: x * y)(2.0))(3.0).item() == 6
    x = Tensor(2.0, requires_grad=True)
    assert [g.item() for g in grad(lambda a, b: a * b**2 * x, (0, 1))(x, x)] == [8, 16]


def test_unused_arguments_get_zeros():
    first, second = grad(lambda a, b, scale: a * scale, (0, -1))(1.0, np.ones(2, "f"), scale=3)
    assert (first.item(), second.tolist(), second.dtype) == (3, [0, 0], np.float32)
    assert grad(lambda x: 7)(1.0).item() == hessian(lambda x: x)(1.0).item() == 0
    assert jacobian(lambda x: x[:0])(np.ones(3)).shape == (0, 3)


def test_grad_is_left_alone_and_the_result_can_be_differentiated(run):
    w = Tensor(3.0, requires_grad=True)

    def step():
        slope = grad(lambda x: (w * x) ** 2)(2.0)
        assert w.grad is None
        slope.backward()

    run(step)()
    assert w.grad.item() == 24


def test_results_have_no_graph_unless_one_is_needed():
    w = Tensor(3.0, requires_grad=True)
    with autograd.no_grad():
        results = value_and_grad(lambda x: w * x * x)(w)
    results += value_and_grad(lambda x: x * grad(lambda y: x * y.sin())(0.0))(3.0)
    assert [(x.item(), x.requires_grad) for x in results] == [(n, False) for n in (27, 18, 9, 6)]


def test_jacobian_and_hessian(run):
    a, x = np.arange(20.0).reshape(5, 4) / 20, np.array([0.1, -0.2, 0.3, 0.4])
    slopes = 1 - np.tanh(a @ x) ** 2
    np.testing.assert_allclose(run(jacobian(lambda x: np.tanh(a @ x)))(x), slopes[:, None] * a)
    np.testing.assert_allclose(run(hessian(lambda x: x @ a[:4] @ x))(x), a[:4] + a[:4].T)


def test_a_jacobian_too_large_for_one_walk():
    x = np.linspace(0, 1, 1001)
    found = jacobian(lambda x: x.sin().cumsum())(x)
    np.testing.assert_allclose(found, np.tri(len(x)) * np.cos(x))


def test_blocks_of_a_hessian():
    (aa, ab), (ba, bb) = hessian(lambda a, b: (a * a).sum() * b, (0, 1))([1.0, 2], 3.0)
    assert aa.tolist() == [[6, 0], [0, 6]]
    assert (ab.tolist(), ba.tolist(), bb.item()) == ([2, 4], [2, 4], 0)


def test_differentiating_a_compiled_function(backend):
    cube = autograd.compile(lambda x: x**3, backend=backend)
    assert (cube(Tensor(2.0)).item(), grad(grad(cube))(2.0).item()) == (8, 12)


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "CG", "SLSQP", "Newton-CG", "trust-exact"])
def test_scipy_needs_no_glue(method):
    optimize = pytest.importorskip("scipy.optimize")
    second = hessian(rosenbrock) if method in ("Newton-CG", "trust-exact") else None
    result = optimize.minimize(
        value_and_grad(rosenbrock), [-1.2, 1], jac=True, hess=second, method=method, tol=1e-9
    )
    np.testing.assert_allclose(result.x, 1, atol=1e-3)


def test_errors():
    with pytest.raises(ShapeError, match=r"shape \(2,\).*jacobian"):
        grad(lambda x: x)([1.0, 2])
    with pytest.raises(TypeError, match="argnums is 1"):
        grad(lambda x: x, 1)(1.0)
    with pytest.raises(TypeError, match="returned None"):
        grad(lambda x: None)(1.0)
    with pytest.raises(TypeError, match=r"\.backward\(\)"):
        grad(Tensor(1.0))
