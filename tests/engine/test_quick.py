"""Each quicker way gives what its last line would, on every kind of array that can reach it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import autograd
from autograd import ShapeError, Tensor
from autograd.primitives import quick
from autograd.primitives.elementwise import chain
from autograd.primitives.products import chain_matmul

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# On both sides of each size at which `quick` changes its method.
lengths = st.sampled_from([0, 1, 3, 16, 17, 70, 160])


@st.composite
def matrices(draw, rows=lengths, columns=lengths, dtypes=(np.float32, np.float64)):
    """Of any layout, with some zeros, and sometimes with infinities or NaNs."""
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    x = random.normal(size=(draw(rows), draw(columns))).astype(draw(st.sampled_from(dtypes)))
    for odd in [0, *draw(st.sets(st.sampled_from([np.inf, -np.inf, np.nan])))]:
        x[random.random(x.shape) < (0.3 if odd == 0 else 2 / (x.size + 2))] = odd
    layout = draw(st.sampled_from(["rows", "columns", "gaps", "repeated"]))
    if layout == "repeated":
        return np.broadcast_to(x[:1], x.shape)
    return {"rows": x, "columns": x.T.copy().T, "gaps": x.repeat(2, 1)[:, ::2]}[layout]


def assert_same(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(found, expected, 1e-4, 1e-4)


@given(matrices(), st.sampled_from([(0,), (1,), (0, 1)]), st.booleans())
def test_totals(x, axis, keepdims):
    assert_same(quick.total(x, axis, keepdims), x.sum(axis, keepdims=keepdims))
    assert_same(quick.total_of_squares(x, axis, keepdims), (x * x).sum(axis, keepdims=keepdims))
    assert_same(x + quick.spread_total(x, axis), x + x.sum(axis, keepdims=True))
    if x.size:
        assert_same(x - quick.spread_peak(x, axis), x - x.max(axis, keepdims=True))


def test_long_float32_sums_keep_their_digits(run):
    x = np.full((2, 1_000_001), 0.1, np.float32)
    means, square = run(lambda x: (autograd.mean(x, 1), autograd.mean_square(x)))(x)
    np.testing.assert_allclose(means, 0.1, 1e-6)
    assert square.item() == pytest.approx(0.01, 1e-5)


@given(matrices(), st.data())
def test_relu_and_its_rule(x, data):
    g = data.draw(matrices(*map(st.just, x.shape)))
    out = quick.positive_part(x)
    assert_same(out, np.maximum(x, 0))
    np.testing.assert_array_equal(quick.chain_if_positive(g, out), chain(g, x > 0))
    assert quick.has_nan(x) == np.isnan(x).any()


@given(matrices(), st.data())
def test_products(x, data):
    weight = data.draw(matrices(lengths, st.just(x.shape[1])))
    (bias,) = data.draw(matrices(st.just(1), st.just(len(weight))))
    assert_same(quick.affine(x, weight, bias), x @ weight.T + bias)
    assert_same(quick.chain_product(x, weight.T), chain_matmul(x, weight.T))


@given(matrices(), st.sampled_from([-np.inf, -1, 0]), st.sampled_from([0, 5, np.inf]))
def test_range_check(x, low, high):
    assert np.all(quick.is_between(x, low, high)) == np.all((x >= low) & (x <= high))


@given(st.lists(st.integers(-3, 9) | st.sampled_from([-(2**63), 2**63 - 1])), st.integers(0, 9))
def test_index_check(numbers, length):
    expected = all(0 <= number < length for number in numbers)
    for x in np.int64(numbers), np.int64(numbers).repeat(2)[::2], np.float64(numbers):
        assert np.all(quick.is_index(x, length)) == expected


def test_range_check_rounds_its_limits_as_a_comparison_does(run):
    check = run(lambda x: autograd.require_between(x, 0, 0.1, "too large", KeyError))
    check(np.float32([0, 0.1]))
    with pytest.raises(KeyError, match="too large"):
        check(np.float32([0, 0.11]))


def test_range_check_takes_a_limit_for_each_element():
    autograd.require_between([1, 5], [0, 4], [2, 6], "outside")
    with pytest.raises(ValueError, match="outside"):
        autograd.require_between([1, 3], [0, 4], 6, "outside")


@given(matrices(), st.sampled_from([np.float32, np.float64]))
def test_copying_by_rows(x, dtype):
    target = np.zeros((2, len(x), x.shape[1] + 2), dtype)
    quick.copy_into(target[..., 1:-1], np.broadcast_to(x, (2, *x.shape)))
    np.testing.assert_array_equal(target[1], np.pad(x, [(0, 0), (1, 1)]).astype(dtype))


def test_large_patches_are_reshaped_with_and_without_a_copy(run):
    x = np.random.default_rng(0).normal(size=(4, 3, 20, 20))
    patches = autograd.windows(x, (3, 3)).numpy()
    for shape in (27, -1), (1, *patches.shape):
        found = run(lambda x, shape=shape: autograd.windows(x, (3, 3)).reshape(shape) + 1)(x)
        np.testing.assert_array_equal(found, patches.reshape(shape) + 1)


@pytest.mark.parametrize("bias", [None, 2.0, np.ones(1), np.ones(4), np.ones((5, 1, 4))])
def test_affine_takes_any_bias_that_broadcasts(bias):
    x, weight = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(4, 3)
    found = autograd.affine(x, Tensor(weight), None if bias is None else Tensor(bias))
    np.testing.assert_array_equal(found, x @ weight.T + (0 if bias is None else bias))


def test_pick_sum_never_reads_another_row(run):
    pick = run(autograd.pick_sum)
    x = np.arange(6.0).reshape(2, 3)
    assert pick(x, np.array([2, 0])).item() == 2 + 3
    assert pick(x, [2, 0]).item() == pick(x, np.uint8([2, 0])).item() == 2 + 3
    for index in [3, 0], [0, -1], [0.5, 0], [np.nan, 0]:
        with pytest.raises(ValueError, match="from 0 to 2"):
            pick(x, np.array(index))
    with pytest.raises(ShapeError, match="an index for each row"):
        pick(x, np.array([0]))


@pytest.mark.parametrize("factor", [0.0, 2.0, np.inf, np.nan])
def test_zero_wins_in_a_large_product_with_a_small_factor(factor):
    large = np.tile([0, 3, np.inf, np.nan], (30_000, 1))
    expected = [0 if 0 in (factor, x) else factor * x for x in large[0]]
    for small in factor, np.full((len(large), 1), factor), np.full(4, factor):
        np.testing.assert_array_equal(chain(small, large)[-1], expected)
        np.testing.assert_array_equal(chain(large, small)[-1], expected)


def test_many_repeated_rows_add_up_on_every_call(run):
    gradient = run(autograd.grad(lambda table, rows: (table[rows] ** 2).sum() / 2))
    random = np.random.default_rng(0)
    table = random.normal(size=(300, 40))
    for rows in random.integers(-300, 300, (2, 20, 30)):
        counts = np.bincount(rows.ravel() % 300, minlength=300)
        np.testing.assert_allclose(gradient(table, rows), counts[:, None] * table)


def test_zero_wins_against_a_number_that_overflows_float32():
    assert not chain(np.zeros(200_000, np.float32), 1e300).any()
