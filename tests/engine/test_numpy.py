"""NumPy's functions and indexing on tensors, against NumPy on arrays."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import autograd
from autograd import ShapeError, Tensor
from tests.engine.cases import ARRAYS, EXPRESSIONS


def as_function(expression):
    names = [name for name in ARRAYS if name in compile(expression, "", "eval").co_names]
    return eval(f"lambda {', '.join(names)}: {expression}"), [ARRAYS[name] for name in names]


def numbered(shape):
    return np.sin(np.arange(1.0, 1 + np.prod(shape, dtype=int))).reshape(shape)


def assert_same(found, expected, tolerance=1e-12):
    assert isinstance(found, Tensor)
    np.testing.assert_allclose(found.numpy(), expected, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression(expression):
    function, inputs = as_function(expression)
    assert_same(function(*[Tensor(x, True) for x in inputs]), function(*inputs))
    assert autograd.gradcheck(function, *inputs)
    singles = [x.astype(np.float32) for x in inputs]
    found = function(*[Tensor(x, True) for x in singles])
    np.testing.assert_allclose(found.numpy(), function(*singles), 1e-4, 1e-5)
    assert found.dtype == function(*singles).dtype or "quantile" in expression
    if expression != "a[a > 0]":
        assert_same(autograd.compile(function, backend="numpy")(*inputs), function(*inputs))


@pytest.mark.parametrize(
    "name",
    ["sinh", "cosh", "arcsinh", "arctanh", "arccosh", "arcsin", "arccos", "cbrt", "rint", "ceil"],
)
def test_composed_functions_at_extremes(name):
    x = np.array([0, 1e-300, 1e-10, 0.5, 1, 1 + 1e-9, 1.5, 2.5, 700, 1e200, np.inf, np.nan])
    x = np.concatenate([x, -x])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(getattr(np, name)(Tensor(x)), getattr(np, name)(x), 1e-12)


@pytest.mark.parametrize("function", [np.hypot, np.arctan2, np.fmax])
def test_functions_of_two_numbers_in_every_quadrant(function):
    a, b = np.meshgrid(*[[-1e200, -2, -1, 0, 1e-200, 1, 3, np.nan]] * 2)
    np.testing.assert_allclose(function(Tensor(a), Tensor(b)), function(a, b), 1e-14)


@pytest.mark.parametrize("function", [np.sinh, np.arcsinh, np.arctanh, np.arcsin, np.tan])
def test_odd_functions_keep_their_slope_at_zero(function):
    assert autograd.grad(function)(0.0).item() == 1


def test_medians_with_nan_and_infinity():
    x = np.array([[1, np.nan, 2], [np.inf, np.inf, 0], [1, 2, np.inf]])
    np.testing.assert_equal(np.median(Tensor(x), 1).numpy(), [np.nan, np.inf, 2])


@pytest.mark.parametrize(
    "call",
    [
        np.fft.rfft,
        np.spacing,
        np.linalg.qr,
        lambda x: np.sum(x, where=np.eye(2) > 0),
        lambda x: np.reshape(x, 4, order="F"),
        lambda x: np.ravel(x, "F"),
        lambda x: np.pad(x, 1, "median"),
        lambda x: np.exp(x, out=np.zeros((2, 2))),
        lambda x: np.subtract.reduce(x),
        lambda x: np.max(x, initial=9),
    ],
)
def test_what_is_unsupported_runs_on_values_unless_a_gradient_would_be_lost(call):
    x = numbered((2, 2))
    np.testing.assert_equal(call(Tensor(x)), call(x))
    with pytest.raises(TypeError, match=r"\.item\(\) or \.detach\(\)"):
        call(Tensor(x, requires_grad=True))


def test_questions_need_no_detaching():
    x = Tensor([[1.0, 0.0]], requires_grad=True)
    assert np.allclose(x, [[1, 0]])
    assert (np.shape(x), np.ndim(x), np.size(x), np.count_nonzero(x)) == ((1, 2), 2, 2, 1)


def test_adding_into_an_array():
    total = np.ones(2)
    total += Tensor([1.0, 2.0])
    assert total.tolist() == [2, 3]
    with pytest.raises(TypeError, match=r"array = array \+ x"):
        total += Tensor([1.0, 2.0], requires_grad=True)
    assert total.tolist() == [2, 3]


@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.copyto(x, 5),
        lambda x: np.exp(x, out=x),
        lambda x: np.fill_diagonal(x, 5),
        lambda x: np.add.at(x, (0, 0), 5),
    ],
)
def test_writing_into_a_tensor_is_refused(write):
    x = Tensor(np.eye(2))
    with pytest.raises((TypeError, ValueError)):
        write(x)
    assert x.tolist() == [[1, 0], [0, 1]]


def test_a_list_of_tensors_is_stacked():
    gradient = autograd.grad(lambda x: np.dot(x, [x[1], 3.0]) + autograd.sum([[x[0]], [1]]))
    assert gradient([5.0, 7.0]).tolist() == [8, 8]


def test_a_singular_matrix_raises_as_in_numpy():
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        np.linalg.inv(Tensor(np.ones((2, 2))))


@st.composite
def keys(draw, shape):
    """A key with any mix of integers, slices, None, `...`, integer arrays and masks."""
    entries, axis = [], 0
    while axis < len(shape) and draw(st.integers(0, 7)):
        length = shape[axis]
        index = st.integers(-length, length - 1)
        options = [st.none(), st.slices(length), arrays.arrays(bool, shape[axis : axis + 2])]
        if length:
            sizes = st.sampled_from([(), (2,), (3, 1)])
            options += [
                index,
                st.lists(index, max_size=2),
                arrays.arrays(int, sizes, elements=index),
            ]
        entry = draw(st.one_of(*options, st.booleans(), st.just(...)))
        entries.append(entry)
        if entry is not None and not isinstance(entry, bool):
            axis += entry.ndim if getattr(entry, "dtype", None) == np.bool_ else 1
    return tuple(entries)


@settings(max_examples=500)
@given(st.data(), arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=3))
def test_indexing(data, shape):
    values, key = numbered(shape), data.draw(keys(shape))
    x = Tensor(values, requires_grad=True)
    try:
        expected = values[key]
    except IndexError:
        with pytest.raises(IndexError):
            x[key]
        return
    assert_same(x[key], expected)
    weights, gradient = numbered(expected.shape), np.zeros(values.size)
    np.add.at(gradient, np.arange(values.size).reshape(shape)[key], weights)
    x[key].backward(weights)
    assert_same(x.grad, gradient.reshape(shape))


@settings(max_examples=150)
@given(st.data(), st.lists(st.text("ijkl", max_size=3), min_size=1, max_size=4), st.booleans())
def test_einsum(data, terms, dots):
    lengths = {letter: data.draw(st.integers(0, 3)) for letter in "ijkl"}
    letters = data.draw(st.permutations(sorted(set("".join(terms)))))
    output = "->" + "..." * dots + "".join(letters[: data.draw(st.integers(0, 4))])
    subscripts = ",".join(t + "..." * dots for t in terms) + output * data.draw(st.booleans())
    extras = st.sampled_from([(), (2,), (1,), (3, 1)] if dots else [()])
    operands = [numbered((*map(lengths.get, term), *data.draw(extras))) for term in terms]
    found = autograd.einsum(subscripts, *operands)
    assert_same(found, np.einsum(subscripts, *operands))
    # It is linear in each operand, so the gradient times the operand gives the value back.
    gradient = autograd.grad(lambda *xs: autograd.einsum(subscripts, *xs).sum())(*operands)
    assert_same((gradient * operands[0]).sum(), found.sum().data, 1e-10)


def test_einsum_never_builds_the_outer_product():
    a, v = np.ones((2000, 2000)), np.ones(2000)
    assert autograd.einsum("i,l,ij,jk,kl", v, v, a, a, a).item() == 2000.0**4


@pytest.mark.parametrize("subscripts", ["ij,jk", "ij", "i,ij", "ii,ij", "ij,ij->k", "ij,i1"])
def test_einsum_refuses_what_does_not_fit(subscripts):
    with pytest.raises(ValueError, match="einsum"):
        autograd.einsum(subscripts, np.ones((2, 3)), np.ones((2, 3)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "max", "any", "all"])
@given(st.data(), arrays.array_shapes(min_dims=0, min_side=0, max_side=3), st.booleans())
def test_reductions(name, data, shape, keepdims):
    dtype = data.draw(st.sampled_from([np.float64, np.float32, np.int32, np.uint8, np.bool_]))
    values = abs(3 * numbered(shape)).astype(dtype)
    axis = data.draw(st.none() | arrays.valid_tuple_axes(len(shape)))
    try:
        expected = getattr(np, name)(values, axis, keepdims=keepdims)
    except ValueError:
        with pytest.raises(ShapeError, match=name):
            getattr(autograd, name)(values, axis, keepdims)
        return
    assert_same(getattr(autograd, name)(values, axis, keepdims), expected, 1e-5)
    x = Tensor(values, requires_grad=True)
    if (result := getattr(x, name)(axis, keepdims)).requires_grad:
        result.sum().backward()
        assert (x.grad.shape, x.grad.dtype) == (x.shape, x.dtype)


@given(arrays.mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_side=3))
def test_matmul_at_every_rank(shapes):
    a, b = map(numbered, shapes.input_shapes)
    assert_same(autograd.matmul(a, b), a @ b)
    assert autograd.gradcheck(autograd.matmul, a, b)


@given(arrays.mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_side=3, max_dims=3))
def test_broadcasting(shapes):
    assert autograd.gradcheck(lambda a, b, c: a * b - c, *map(numbered, shapes.input_shapes))
