"""Where autograd engines go wrong, by kind."""

import asyncio
import copy
import gc
import math
import pickle
import threading
import weakref

import numpy as np
import pytest

import autograd
from autograd import ShapeError, Tensor, where

INF, NAN = math.inf, math.nan


def leaf(value, dtype=None):
    return Tensor(value, requires_grad=True, dtype=dtype)


def halved_and_added(x):
    for _ in range(60):
        x = x / 2 + x / 2
    return x


def added_in_place(x):
    c = x * 1
    c += c + 1
    return c


# A function, a point, and the gradient of the function's sum there.
GRADIENTS = {
    "shared nodes": (halved_and_added, 3.0, 1),
    "in place on an inner node": (added_in_place, 3.0, 2),
    "broadcast in where": (lambda x: where([True, False, True], x, np.zeros(3)), [1.0], [2]),
    "repeated indices": (lambda x: x[[2, 2, 0, -1]], [1.0, 2, 3], [1, 0, 3]),
    "zeroth power": (lambda x: x**0, 0.0, 0),
    "first power": (lambda x: x**1, 0.0, 1),
    "negative base": (lambda x: x**3, -2.0, 12),
    "zero base": (lambda x: 0.0**x, 2.0, 0),
    "array of powers": (lambda x: x ** np.arange(3), 0.0, 1),
    "squared norm": (lambda x: x.norm() ** 2, [0.0, 0], [0, 0]),
    "product with a zero": (autograd.prod, [5.0, 0, 2], [0, 10, 0]),
    "product with two zeros": (autograd.prod, [5.0, 0, 0], [0, 0, 0]),
    "running product": (np.cumprod, [5.0, 0, 2], [1, 15, 0]),
    "kinks": (lambda x: x.relu() + abs(x) + x.norm() + x.std() + np.hypot(x, x), [0.0, 0], [0, 0]),
    "std of equal elements": (autograd.std, [0.1, 0.1, 0.1], [0, 0, 0]),
    "unused root": (lambda x: where(x > 0, x.sqrt(), 0), [-1.0, 4], [0, 0.25]),
    "unused log": (lambda x: where(x > 0, x * x.log(), 0), [0.0, 1], [0, 1]),
    "unused quotient": (lambda x: where(x != 0, 1 / x, 0), [0.0, 2], [0, -0.25]),
    "unused overflow": (lambda x: where(x < 9, x.exp() * x, x), [1000.0, 0], [1, 1]),
    "unused element": (lambda x: x.sqrt()[1], [-1.0, 4], [0, 0.25]),
    "unused row": (lambda x: (np.array([[NAN, 1], [2, 3]]) @ x)[1], [1.0, 1], [2, 3]),
    "unused softmax": (lambda x: x.logsumexp(1)[1], [[-INF, -INF], [0, 0]], [[0, 0], [0.5, 0.5]]),
    "tie with itself": (lambda x: autograd.maximum(x, x), 2.0, 1),
    "tie in max": (autograd.max, [7.0, 7, 1], [0.5, 0.5, 0]),
    "tie in min": (lambda x: x.min(0), [[1.0, 2], [1, 3]], [[0.5, 1], [0.5, 0]]),
    "edge of clip": (lambda x: x.clip(0, 1), [-1.0, 0, 1, 2], [0, 1, 1, 0]),
    "saturation": (lambda x: x.sigmoid() + x.tanh(), [-800.0, 800], [0, 0]),
    "large softplus": (autograd.softplus, [-800.0, 800], [0, 1]),
    "large logit": (lambda x: -x.log_softmax()[1], [1000.0, 0], [1, -1]),
    "masked logit": (autograd.logsumexp, [-INF, 0], [0, 1]),
    "large logaddexp": (lambda x: autograd.logaddexp(x, 0), [-INF, 0, 1000], [0, 0.5, 1]),
}
QUIET = {"saturation", "large softplus", "large logit", "masked logit", "large logaddexp"}


@pytest.mark.parametrize("name", GRADIENTS)
def test_gradient(name, run):
    function, point, expected = GRADIENTS[name]
    x = leaf(point)
    with np.errstate(all="raise" if name in QUIET else "ignore", under="ignore"):
        run(lambda: function(x).sum().backward())()
    np.testing.assert_allclose(x.grad, expected, atol=1e-15)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_values_outside_the_domain_are_numpys(run):
    def values(x, zero, nan, masked):
        return x**0.5, (-4.0) ** (zero + 0.5), 1 / zero, x / 0, nan.relu(), masked.logsumexp()

    found = run(values)(Tensor(-4.0), Tensor(0.0), Tensor(NAN), Tensor([-INF, -INF]))
    np.testing.assert_equal([x.item() for x in found], [NAN, NAN, INF, -INF, NAN, -INF])


def test_second_derivative_where_the_upstream_gradient_happens_to_be_zero(run):
    assert run(autograd.grad(autograd.grad(lambda x: (x.exp() - 1) ** 2)))(Tensor(0.0)).item() == 2


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_second_derivative_beside_an_unused_branch(run):
    hessian = run(autograd.hessian(lambda x: where(x > 0, x.sqrt(), 0).sum()))
    assert hessian(np.array([-1.0, 0, 4, 4])).tolist() == np.diag([0, 0, -1 / 32, -1 / 32]).tolist()


def test_repeated_backward(run):
    x, z = leaf(2.0), leaf(2.0)

    def twice():
        y, h = 3 * (x * x), z * z
        for output in (y, y, 3 * h, 5 * h):
            output.backward()
        return h.grad

    assert run(twice)().item() == 5
    assert (x.grad.item(), z.grad.item()) == (24, 32)


def test_gradients_are_not_aliased(run):
    a, b, seed = leaf([1.0, 2]), leaf([3.0, 4]), np.ones(2)

    def scale():
        (a + b).backward(seed)
        a.grad *= 2
        a.grad.data *= 3

    run(scale)()
    seed[:] = 9
    assert (a.grad.tolist(), b.grad.tolist()) == ([6, 6], [1, 1])


def test_depth_needs_no_recursion():
    x = y = leaf(0.0)
    for _ in range(100_000):
        y = y + 1
    y.backward()
    assert (x.grad.item(), repr(y)) == (1, "Tensor(100000., op=add)")
    for new_x, new_y in (pickle.loads(pickle.dumps((x, y))), copy.deepcopy((x, y))):
        new_y.backward()
        assert (new_x.grad.item(), x.grad.item()) == (2, 1)


@pytest.mark.parametrize("context", [autograd.enable_grad, autograd.detect_anomaly])
def test_a_graph_is_freed_without_the_collector(context):
    gc.disable()
    try:
        with context():
            inner = leaf([1.0, 2]).exp()
            output = (inner * inner).sum()
            output.backward()
        watched = weakref.ref(inner)
        del inner, output
        assert watched() is None
    finally:
        gc.enable()


def test_changes_after_the_forward_pass(run):
    x, source = leaf([1.0, 2]), np.array([3.0, 4])
    y = (x * x * source).sum()
    source[:] = 0
    x.numpy()[:] = 0
    x.data = [9.0, 9]
    y.backward()
    assert x.grad.tolist() == [6, 16]

    w, c = leaf(2.0), Tensor(5.0)

    def changing(x):
        y = c * w * x**3
        c.assign(0.0)
        w.assign(0.0)
        return y

    run(lambda: autograd.grad(autograd.grad(changing))(1.0).backward())()
    assert w.grad.item() == 30


def test_an_index_may_change_after_the_forward_pass():
    x, index = leaf([1.0, 2]), np.array([0, 0])
    y = x[index].sum()
    index[:] = 1
    y.backward()
    assert x.grad.tolist() == [2, 0]


@pytest.mark.parametrize(
    "write",
    [
        "x[0] = 1",
        "x[0] += 1",
        "x.data[0] = 1",
        "x.data[:] -= 1",
        "x.grad[0] = 1",
        "np.add.at(x.data, 0, 1)",
    ],
)
def test_item_writes_say_what_to_write_instead(write):
    x = leaf([5.0, 6])
    x.sum().backward()
    with pytest.raises((TypeError, ValueError), match=r"autograd\.where"):
        exec(write)
    assert x.tolist() == [5, 6]


@pytest.mark.parametrize("shape", [(), (1,), (2, 3)])
def test_manual_updates(shape, run):
    w = leaf(np.ones(shape, np.float32))

    def update(w):
        (w * w).sum().backward()
        w.data -= 0.25 * w.grad
        with autograd.no_grad():
            w -= np.float64(0.125) * w.grad

    run(lambda: update(w))()
    assert w.is_leaf and w.requires_grad
    np.testing.assert_array_equal(w.data, np.full(shape, 0.25, np.float32), strict=True)


def test_in_place_operators_on_leaves():
    w, total, counts = leaf(1.0), Tensor(0.0), Tensor(np.arange(2))
    with pytest.raises(RuntimeError, match="no_grad"):
        w -= 1
    total += 3 * w
    total.backward()
    counts /= 2
    assert (w.item(), w.grad.item(), counts.tolist()) == (1, 3, [0, 0.5])


def test_float32_stays_float32(run):
    x = leaf([1.0, 2], np.float32)

    def results():
        (x * np.ones(2)).sum().backward()
        return x * 0.5, x.mean(), x.std(), 2**x, x.clip(0, 1), where(x > 1, x, 0.0), x.grad

    assert {result.dtype for result in run(results)()} == {np.dtype(np.float32)}


def test_a_gradient_follows_a_conversion_after_the_forward_pass():
    x = leaf(3.0)
    y = x * x
    x.convert(np.float32)
    y.backward()
    assert (x.grad.dtype, x.grad.item()) == (np.float32, 6)


def test_a_constant_keeps_its_name_through_a_cast():
    assert Tensor(1.0, name="x").astype(np.float32).name == "x"


def test_require(run):
    checked = run(lambda x: autograd.require(x > 0, "not positive", ArithmeticError))
    assert checked(np.ones(2)) is None
    with pytest.raises(ArithmeticError, match="not positive"):
        checked(np.arange(2.0))


def test_what_data_becomes():
    integers = np.arange(2, dtype=np.int32)
    assert [Tensor(data).dtype for data in (1, [1, 2], integers, [True])] == ["d", "d", "i", "?"]
    assert leaf(integers).dtype == Tensor(integers).exp().dtype == np.float64
    assert not leaf([1.5]).astype(int).requires_grad
    for data in ("1", None, 1j, {"a": 1}):
        with pytest.raises(TypeError, match="real numbers"):
            Tensor(data)
    for value in (0.5, INF):
        with pytest.raises(TypeError, match="fractions"):
            Tensor(integers).assign(value)


def test_python_protocols():
    x = leaf(2.0)
    total = sum([(np.ones(2) * x).sum(), 2**x, np.float64(1) - x, np.float32(4) / x])
    total.backward()
    assert x.grad.item() == pytest.approx(2 + 4 * math.log(2) - 1 - 1)
    assert (f"{total:.3f}", f"{Tensor([1, 2]):.1f}", round(x / 3, 2)) == (
        "9.000",
        "[1.0, 2.0]",
        0.67,
    )
    assert not Tensor(0.0) and {x: 1}[x] and 2 in leaf([1.0, 2]) and x != "two"
    assert [row.item() for row in leaf(np.arange(200.0))] == list(range(200))


def test_pandas_on_either_side():
    pandas = pytest.importorskip("pandas")
    x, series = leaf([1.0, 2]), pandas.Series([1.0, 4])
    (series * x + x * series).sum().backward()
    assert (x.grad.tolist(), (x == series).tolist()) == ([2, 8], [True, False])


@pytest.mark.parametrize(
    "detach",
    [math.exp, float, np.asarray, np.float64, Tensor, np.i0, lambda x: np.sum([x, x]),
     lambda x: Tensor([x, x])],
)  # fmt: skip
def test_nothing_detaches_silently(detach):
    with pytest.raises(TypeError, match=r"\.item\(\) or \.detach\(\)"):
        detach(leaf(1.0))


def test_threads_have_their_own_grad_mode():
    x, inside, done = leaf(1.0), threading.Event(), threading.Event()

    @autograd.no_grad()
    def wait():
        inside.set()
        done.wait()

    thread = threading.Thread(target=wait)
    thread.start()
    inside.wait()
    recorded = (x * x).requires_grad
    done.set()
    thread.join()
    assert recorded


def test_tasks_have_their_own_grad_mode():
    async def records(context):
        with context():
            await asyncio.sleep(0)
            return (leaf(1.0) * 2).requires_grad

    async def both():
        return await asyncio.gather(records(autograd.enable_grad), records(autograd.no_grad))

    assert asyncio.run(both()) == [True, False]


def test_backward_with_nothing_to_do():
    with pytest.raises(RuntimeError, match="requires_grad=True"):
        (Tensor(1.0) * 2).backward()
    with pytest.raises(ValueError, match=r"shape \(2,\).*gradient"):
        leaf([1.0, 2]).backward()
    with pytest.raises(ShapeError, match=r"\(2,\), not \(3,\)"):
        leaf([1.0, 2]).backward(np.ones(3))


@pytest.mark.parametrize(
    "name", ["add", "multiply", "maximum", "matmul", "logaddexp", "less", "concatenate", "stack"]
)
def test_shape_errors_name_the_operation_and_both_shapes(name):
    operands = leaf(np.ones((2, 3))), leaf(np.ones((4, 5)))
    with pytest.raises(ShapeError, match=rf"{name}.*\(2, 3\) and \(4, 5\)"):
        getattr(np, name)(*([operands] if name in ("concatenate", "stack") else operands))


@pytest.mark.parametrize("value", [1.0, [1.0, 2]])
def test_matrix_transpose_needs_a_matrix(value):
    with pytest.raises(ShapeError, match="two axes or more"):
        _ = leaf(value).mT


def test_the_2_2_1_network(run):
    weights = [leaf(value) for value in (0.15, 0.25, 0.2, 0.3, 0.4, 0.45)]

    def step(x1, x2):
        w1, w2, w3, w4, w5, w6 = weights
        h1, h2 = (w1 * x1 + w3 * x2).sigmoid(), (w2 * x1 + w4 * x2).sigmoid()
        prediction = (w5 * h1 + w6 * h2).sigmoid()
        loss = -prediction.log()
        loss.backward()
        return prediction, loss

    found = [x.item() for x in run(step)(Tensor(0.5), Tensor(-1.0))]
    assert found == pytest.approx([0.5969755292, 0.5158791560], abs=1e-10)
    assert [w.grad.item() for w in weights] == pytest.approx(
        [-0.0200727124, -0.0224974404, 0.0401454247, 0.0449948808, -0.1889340942, -0.1839247766],
        abs=1e-10,
    )
