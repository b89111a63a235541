"""Nested arguments, `jvp`, `vjp` and `vmap`, alone and within each other."""

import collections
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd
import nn
from autograd import ShapeError, Tensor, grad, hessian, jacobian, jvp, value_and_grad, vjp, vmap

RANDOM = np.random.default_rng(0)
W, X = RANDOM.normal(size=(2, 3)), RANDOM.normal(size=(4, 3))
Pair = collections.namedtuple("Pair", "a b")


def test_gradients_are_nested_as_arguments_are(run):
    def f(p):
        return (p["w"] * p["more"][0]).sum() * p["more"][1].a + p["list"].sum() + p["more"][1].b

    nested = {"w": W, "more": [X[0], Pair(2.0, 3.0)], "list": [1.0, 2.0], "unused": X}
    found = run(grad(f))(nested)
    assert list(found) == list(nested) and type(found["more"][1]) is Pair
    assert_allclose(found["w"], [2 * X[0]] * 2)
    assert_allclose(found["more"][1], [(W * X[0]).sum(), 1])
    assert found["list"].tolist() == [1, 1] and not found["unused"].any()


def test_aux_comes_along_with_no_graph(run):
    def f(x):
        return (x**2).sum(), {"double": 2 * x, "label": "kept"}

    (value, aux), gradient = run(value_and_grad(f, has_aux=True))(X[0])
    assert_allclose([value, *gradient], [X[0] @ X[0], *2 * X[0]])
    assert_allclose(aux["double"], 2 * X[0])
    for transform in grad, jacobian:
        assert run(transform(f, has_aux=True))(X[0])[1]["label"] == "kept"
    with pytest.raises(TypeError, match="has_aux=True"):
        grad(f)(X[0])


def test_jvp_and_vjp_of_nested_results(run):
    def f(p, scale):
        return {"y": p["w"] @ p["x"], "rest": (scale * p["x"],)}

    p, v = {"w": W, "x": X[0]}, {"x": X[1], "w": 2 * W}
    _, change = run(lambda p, v: jvp(f, (p, 3.0), (v, 1.0)))(p, v)
    assert_allclose(change["y"], W @ X[1] + 2 * W @ X[0])
    assert_allclose(change["rest"][0], 3 * X[1] + X[0])
    back, by_scale = run(lambda p: vjp(f, p, 3.0)[1]({"y": W[:, 0], "rest": (X[2],)}))(p)
    assert_allclose(back["x"], W[:, 0] @ W + 3 * X[2])
    assert_allclose(by_scale, X[0] @ X[2])
    with pytest.raises(ShapeError, match=r"needs shape \(3,\)"):
        jvp(autograd.sin, (X[0],), (W,))
    with pytest.raises(TypeError, match=r"jvp\(f, \(x,\), \(v,\)\)"):
        jvp(autograd.sin, X[0], X[1])


# Each turns an elementwise function into its derivative, or leaves it as it is.
TRANSFORMS = {
    "grad": lambda f: grad(lambda x: f(x).sum()),
    "jvp": lambda f: lambda x: jvp(f, (x,), (1.0,))[1],
    "vjp": lambda f: lambda x: vjp(f, x)[1](1.0)[0],
    "jacobian": lambda f: jacobian(lambda x: f(x).sum()),
    "vmap": vmap,
}


@pytest.mark.parametrize("names", itertools.product(TRANSFORMS, repeat=2), ids="-".join)
@pytest.mark.parametrize("third", ["grad", "vmap", "jvp"])
def test_they_nest_in_any_order(names, third, run):
    def f(x):
        return x * (2 * x).exp()

    for name in (third, *names):
        f = TRANSFORMS[name](f)
    x, order = X.reshape(2, 3, 2), 3 - [third, *names].count("vmap")
    assert_allclose(run(f)(x), 2**order * (x + order / 2) * np.exp(2 * x))


@given(st.integers(1, 6), st.integers(1, 6))
def test_jacobians_wide_and_tall(rows, columns):
    a, x = np.random.default_rng(rows).normal(size=(rows, columns)), np.arange(columns) / 4
    by_x, by_shift = jacobian(lambda x, shift: (a @ x + shift).sin(), (0, 1))(x, 0.5)
    assert_allclose(by_x, np.cos(a @ x + 0.5)[:, None] * a)
    assert_allclose(by_shift, np.cos(a @ x + 0.5))


def test_a_tall_jacobian_can_be_differentiated():
    t = np.linspace(0, 1, 9)
    assert autograd.gradcheck(jacobian(lambda p: p[0] * (-p[1] * t).exp()), [2.0, 0.5])


def test_hessian_by_a_list_of_arrays():
    blocks = hessian(lambda p: (p[0] ** 2 * p[1]).sum())([X[0], X[1]])
    assert_allclose(blocks[0][1], np.diag(2 * X[0]))
    assert not blocks[1][1].any()


def test_a_list_of_results_is_one_array():
    assert jacobian(lambda x: [x[0] * x[1], x[0]])([2.0, 3.0]).tolist() == [[3, 2], [1, 0]]


def test_axes(run):
    def f(p, y, *, z):
        return {"sum": p["a"] + p["b"] + y + z, "shared": 2 * p["b"]}

    mapped = vmap(f, ({"a": -1, "b": None}, 0), {"sum": 1, "shared": None})
    found = run(mapped)({"a": X.T, "b": W[0]}, X, z=X[:, 0])
    assert_allclose(found["sum"], (2 * X + W[0] + X[:, :1]).T)
    assert_allclose(found["shared"], 2 * W[0])
    assert vmap(lambda x: x.reshape(-1, 1) @ x[None])(X[:0]).shape == (0, 3, 3)
    with pytest.raises(ShapeError, match="4 and 2"):
        vmap(lambda x, w: x + w)(X, W)
    with pytest.raises(ValueError, match="differs"):
        vmap(autograd.sin, out_axes=None)(X)


def test_per_example_gradients_of_a_model(run):
    model, y = nn.MLP([3, 5, 2], "tanh").astype(float), np.array([0, 1, 1, 0])

    def loss(parameters, x, y):
        return nn.cross_entropy(nn.functional_call(model, parameters, x[None]), y[None])

    parameters = {name: p.detach() for name, p in model.named_parameters()}
    found = run(vmap(grad(loss), (None, 0, 0)))(parameters, X, y)
    for row in range(4):
        model.zero_grad()
        nn.cross_entropy(model(X[row : row + 1]), y[row : row + 1]).backward()
        for name, p in model.named_parameters():
            assert_allclose(found[name][row], p.grad, atol=1e-12)


def test_backward_reaches_what_a_mapped_derivative_closes_over(run):
    w = Tensor(1.5, requires_grad=True)
    run(lambda x: vmap(grad(lambda x: (w * x) ** 2))(x).sum().backward())(X[0])
    assert w.grad.item() == pytest.approx(4 * 1.5 * X[0].sum())


@pytest.mark.parametrize(
    "read", [lambda x: x if x[0] > 0 else -x, lambda x: x[0].item(), lambda x: x[x > 0], np.i0]
)
def test_one_examples_value_never_stands_for_all(read):
    with pytest.raises(TypeError, match="each example has its own"):
        vmap(lambda x: read(x.numpy() if read is np.i0 else x))(X)


def test_examples_cannot_write_to_shared_state():
    total = Tensor(0.0)
    with pytest.raises(RuntimeError, match="Return the value"):
        vmap(lambda x: total.assign(x.sum()))(X)
    with pytest.raises(RuntimeError, match=r"autograd\.grad in place of backward"):
        vmap(lambda x, w=Tensor(1.0, True): (w * x).sum().backward())(X)  # noqa: B008
    assert total.item() == 0


def test_each_example_draws_its_own_numbers(run):
    draw = vmap(vmap(lambda x: autograd.random.uniform(2) + autograd.random.uniform(2) + 0 * x))
    with autograd.random.seeded(1):
        expected = draw(X).numpy()
    with autograd.random.seeded(1):
        first, second = (compiled(X).numpy() for compiled in [run(draw)] * 2)
    assert_allclose(first, expected)
    assert len({*first.flat, *second.flat}) == 2 * first.size


def test_users_primitives_under_vmap_and_jvp(run):
    total = autograd.primitive(np.cumsum, lambda g, out, x: g[::-1].cumsum()[::-1])
    assert_allclose(run(vmap(total))(X), X.cumsum(1))
    assert_allclose(run(lambda x, v: jvp(total, (x,), (v,))[1])(X[0], X[1]), X[1].cumsum())
    opaque = autograd.primitive(np.cumsum, lambda g, out, x: g.numpy()[::-1].cumsum()[::-1])
    assert_allclose(jacobian(opaque)(X[0]), np.tri(3))
    with pytest.raises(TypeError, match="from the tensor g"):
        jvp(opaque, (X[0],), (X[1],))


@given(st.lists(st.integers(-6, 5) | st.slices(6), min_size=1, max_size=8))
def test_gradients_of_many_slices_add_up(keys):
    x, counts = np.arange(6.0), np.ones(6)
    for key in keys:
        counts[key] += 1

    def f(x):
        return sum((x[key] ** 3).sum() for key in keys) + (x**3).sum()

    assert_allclose(grad(f)(x), 3 * counts * x**2)
    assert_allclose(hessian(f)(x), np.diag(6 * counts * x))


def test_an_anomaly_under_vmap_names_its_line():
    with autograd.detect_anomaly(), pytest.raises(autograd.AnomalyError, match=r"x\.sqrt\(\)"):
        vmap(grad(lambda x: x.sqrt()))(np.array([1.0, 0]))
