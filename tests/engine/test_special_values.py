"""Infinities, signed zeros, singular matrices, narrow floats and long sums."""

import itertools
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import autograd
import optim
from autograd import ShapeError, Tensor, grad, hessian

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SPECIAL = np.array([0.0, -0.0, 1, -1, 0.5, -2.5, 1e-300, 1e300, 710, np.inf, -np.inf, np.nan])
OF_NUMPY = "arctan2 hypot sinh cosh arcsinh arccosh arctanh arcsin arccos cbrt tan fmax heaviside"
OF_SCIPY = "erf erfc ndtr gammaln digamma xlogy expit logit"


def ufunc(name):
    return getattr(np if name in OF_NUMPY.split() else pytest.importorskip("scipy.special"), name)


@pytest.mark.parametrize("name", f"{OF_NUMPY} {OF_SCIPY}".split())
def test_special_values_are_the_librarys(name, run):
    function = ufunc(name)
    inputs = np.array(list(itertools.product(SPECIAL, repeat=function.nin))).T
    found = run(lambda *xs: function(*xs))(*map(Tensor, inputs))
    assert_allclose(found, function(*inputs), 1e-12, 1e-305)


@pytest.mark.parametrize("name", OF_SCIPY.split())
def test_scipys_functions_to_second_order(name):
    function = ufunc(name)
    inputs = [np.array([0.2, 0.7])] * function.nin
    assert autograd.gradcheck(function, *inputs)
    assert autograd.gradcheck(grad(lambda *xs: function(*xs).sum()), *inputs)


@given(st.floats(-30, 30), st.sampled_from([np.float32, np.float64]))
def test_erf_gelu_and_silu(x, dtype):
    x, tolerance = dtype(x), 200 * float(np.finfo(dtype).eps)
    gelu = x * math.erfc(-float(x) / math.sqrt(2)) / 2
    assert_allclose(autograd.erf(x), math.erf(x), tolerance, 1e-37)
    assert_allclose(autograd.gelu(x), gelu, tolerance * 10, 1e-30)
    assert_allclose(autograd.silu(x), x / (1 + math.exp(-x)), tolerance, 1e-37)


@pytest.mark.parametrize("a", [np.arange(9.0).reshape(3, 3), np.ones((3, 3)), np.zeros((2, 2))])
def test_determinant_of_a_singular_matrix(a, run):
    assert autograd.gradcheck(np.linalg.det, a) and autograd.gradcheck(grad(np.linalg.det), a)
    assert_allclose(run(hessian(np.linalg.det))(a), hessian(np.linalg.det)(a), atol=1e-12)


def test_repeated_eigenvalues_and_a_deficient_rank(run):
    assert_allclose(run(grad(lambda a: np.linalg.eigvalsh(a).sum()))(np.eye(3)), np.eye(3))
    assert_allclose(run(grad(lambda a: np.linalg.norm(a, "nuc")))(np.eye(3)), np.eye(3))
    assert_allclose(run(grad(lambda a: np.linalg.pinv(a).sum()))(np.eye(3)), -np.ones((3, 3)))
    assert autograd.gradcheck(lambda v: np.linalg.pinv(np.outer(v, v[:2]), 1e-9), [1.0, 2, 3])


def test_float16_is_widened(run):
    x = np.float16([300, 400])
    assert run(autograd.norm)(x).item() == 500
    assert Tensor([1.0]).astype(np.float16).dtype == np.float32
    w = Tensor([1.0], requires_grad=True, dtype=np.float16)
    w.grad = 1e-4
    run(optim.Adam([w]).step)()
    assert w.item() == pytest.approx(0.999)


def test_long_float32_sums_keep_their_digits(run):
    x = np.full((2, 1_000_001), 0.1, np.float32)
    means, square = run(lambda x: (autograd.mean(x, 1), autograd.mean_square(x)))(x)
    assert_allclose([*means, square], [0.1, 0.1, 0.01], 1e-5)


@pytest.mark.parametrize("small", [(), (4,), (300, 1), (300, 4)])
def test_zero_wins_in_the_gradient_of_a_broadcast_factor(small, run):
    x = np.tile([0, 3, np.inf, np.nan], (300, 1))
    g = np.tile([np.inf, 2, 0, 0], (300, 1))
    w = Tensor(np.ones(small), requires_grad=True)
    run(lambda x, g: (w * x).backward(g))(x, g)
    assert w.grad.sum().item() == 300 * 6


def test_many_repeated_rows_add_up_on_every_call(run):
    gradient = run(grad(lambda table, rows: (table[rows] ** 2).sum() / 2))
    random = np.random.default_rng(0)
    table = random.normal(size=(300, 40))
    for rows in random.integers(-300, 300, (2, 20, 30)):
        counts = np.bincount(rows.ravel() % 300, minlength=300)
        assert_allclose(gradient(table, rows), counts[:, None] * table)


def test_numpys_settings_are_obeyed_going_forward_and_put_back():
    x = Tensor(np.zeros(3), requires_grad=True)
    with np.errstate(all="raise"):
        with pytest.raises(FloatingPointError):
            x.log()
        x.sqrt().sum().backward()
        assert set(np.geterr().values()) == {"raise"}
    assert np.isinf(x.grad.numpy()).all()


def test_range_check(run):
    check = run(lambda x: autograd.require_between(x, [0, -1], 0.1, "too large", KeyError))
    check(np.float32([0, 0.1]))
    with pytest.raises(KeyError, match="too large"):
        check(np.float32([0, 0.11]))


@pytest.mark.parametrize("bias", [None, 2.0, np.ones(1), np.ones(4), np.ones((5, 1, 4))])
def test_affine_takes_any_bias_that_broadcasts(bias):
    x, weight = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(4, 3)
    found = autograd.affine(x, Tensor(weight), None if bias is None else Tensor(bias))
    np.testing.assert_array_equal(found, x @ weight.T + (0 if bias is None else bias))


def test_pick_sum_never_reads_another_row(run):
    pick, x = run(autograd.pick_sum), np.arange(6.0).reshape(2, 3)
    assert pick(x, [2, 0]).item() == pick(x, np.uint8([2, 0])).item() == 2 + 3
    for index in [3, 0], [0, -1], [0.5, 0], [np.nan, 0]:
        with pytest.raises(ValueError, match="from 0 to 2"):
            pick(x, np.array(index))
    with pytest.raises(ShapeError, match="an index for each row"):
        pick(x, np.array([0]))


def test_one_hot(run):
    assert run(lambda i: autograd.one_hot(i, 3))(np.array([[2], [0]])).tolist() == [
        [[0, 0, 1]],
        [[1, 0, 0]],
    ]
    with pytest.raises(ValueError, match="from 0 to 2"):
        run(lambda i: autograd.one_hot(i, 3))(np.array([3]))


def test_integer_draws_follow_their_distributions(run):
    logits = np.tile(np.log([0.2, 0, 0.8]), (4000, 1))
    draw = run(lambda x: (autograd.random.categorical(x), autograd.random.randint(-1, 3, 4000)))
    (classes, integers), (again, _) = draw(logits), draw(logits)
    assert_allclose(np.bincount(classes.numpy()) / 4000, [0.2, 0, 0.8], 0.1)
    assert_allclose(np.bincount(integers.numpy() + 1) / 4000, [0.25] * 4, 0.1)
    assert (classes != again).any()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(("seeding", "distinct"), [("", 2), ("autograd.manual_seed(0)", 1)])
def test_children_of_a_fork(seeding, distinct):

    code = f"""import os, autograd
{seeding}
for _ in range(2):
    if not os.fork():
        print(autograd.random.uniform().item(), flush=True)
        os._exit(0)
    os.wait()"""
    assert len(set(subprocess.check_output([sys.executable, "-c", code]).split())) == distinct


def test_interp_at_its_ends_and_at_a_jump(run):
    x, xp, fp = np.array([np.nan, -np.inf, 0, 0.5, 1, 5]), [0, 1, 1], [1, 2, 3]
    assert_allclose(run(lambda x: np.interp(x, xp, fp))(Tensor(x)), np.interp(x, xp, fp))
