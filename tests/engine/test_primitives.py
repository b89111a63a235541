"""One sweep over the table of primitives: values, and first and second derivatives."""

import itertools

import numpy as np
import pytest

import autograd
from autograd.composites.functions import apply
from autograd.primitives import PRIMITIVES
from tests.engine.cases import PRIMITIVE_CASES

every_case = pytest.mark.parametrize(
    ("name", "case"),
    [
        pytest.param(name, case, id=f"{name}-{number}")
        for name, cases in PRIMITIVE_CASES.items()
        for number, case in enumerate(cases)
    ],
)


def slope(function, inputs, position, direction, step):
    """A central difference along one direction of one input."""

    def at(shift):
        return function(*inputs[:position], inputs[position] + shift, *inputs[position + 1 :])

    return (at(step * direction) - at(-step * direction)) / (2 * step)


def numerical_gradient(function, inputs, position, step):
    shape = np.shape(inputs[position])
    directions = np.eye(np.size(inputs[position])).reshape(-1, *shape)
    return np.reshape([slope(function, inputs, position, d, step) for d in directions], shape)


def test_every_primitive_has_a_case():
    assert PRIMITIVE_CASES.keys() == PRIMITIVES.keys()


@every_case
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_value_and_derivatives(name, case, dtype, run):
    """The scalar is Σ (op + 1)², so that even a linear rule is differentiated again."""
    floats = tuple(at for at, x in enumerate(case.inputs) if x.dtype.kind == "f")
    inputs = [x.astype(dtype) if at in floats else x for at, x in enumerate(case.inputs)]
    varied = floats if PRIMITIVES[name].derivatives else ()
    primitive, settings = PRIMITIVES[name], case.settings

    def operation(*xs):
        return apply(primitive, *xs, **settings)

    def scalar(*xs):
        return ((operation(*xs) + 1) ** 2).sum()

    def summed_gradient(*xs):
        return sum(g.sum() for g in autograd.grad(scalar, varied)(*xs))

    def everything(*xs):
        if not varied:
            return operation(*xs), (), ()
        first, second = (autograd.grad(f, varied)(*xs) for f in (scalar, summed_gradient))
        return operation(*xs), first, second

    value, first, second = run(everything)(*inputs)

    expected = case.expected(*inputs)
    assert (value.shape, value.dtype) == (expected.shape, expected.dtype)
    tolerance = 1e-5 if dtype is np.float32 else 1e-12
    if name != "require":  # it has only to raise nothing; a program never reads its result
        np.testing.assert_allclose(value.numpy(), expected, tolerance, tolerance)

    def reference(*xs):
        return ((case.expected(*xs) + 1) ** 2).sum()

    def summed_reference(*xs):
        return sum(slope(reference, xs, at, 1, 1e-4) for at in varied)

    exact = [x.astype(float) if at in floats else x for at, x in enumerate(inputs)]
    for order, function, found in [(1, reference, first), (2, summed_reference, second)]:
        tolerance = 1e-3 if dtype is np.float32 else 1e-6 if order == 1 else 1e-4
        for at, gradient in zip(varied, found, strict=True):
            wanted = numerical_gradient(function, exact, at, 1e-6 if order == 1 else 1e-4)
            assert (gradient.shape, gradient.dtype) == (wanted.shape, dtype)
            scale = max(1, abs(wanted).max())
            np.testing.assert_allclose(gradient.numpy(), wanted, 0, tolerance * scale)


@every_case
def test_whole_jacobians_to_second_order(name, case):
    """This takes each rule through the walk that carries many rows at once."""
    if not PRIMITIVES[name].derivatives:
        inputs = [autograd.Tensor(x, x.dtype.kind == "f") for x in case.inputs]
        assert not apply(PRIMITIVES[name], *inputs, **case.settings).requires_grad
        return

    def operation(*xs):
        return (apply(PRIMITIVES[name], *xs, **case.settings) + 1).sin()

    floats = tuple(at for at, x in enumerate(case.inputs) if x.dtype.kind == "f")
    assert autograd.gradcheck(operation, *case.inputs)
    assert autograd.gradcheck(autograd.jacobian(operation, floats), *case.inputs)


def differentiable(name, case):
    floats = [at for at, x in enumerate(case.inputs) if x.dtype.kind == "f"]
    return floats if PRIMITIVES[name].derivatives else []


@every_case
def test_jvp(name, case, run):
    inputs, random = case.inputs, np.random.default_rng(0)
    for at in [at for at, x in enumerate(inputs) if x.dtype.kind == "f" and name != "require"]:
        direction = random.normal(size=inputs[at].shape)

        def operation(x, at=at):
            return apply(PRIMITIVES[name], *inputs[:at], x, *inputs[at + 1 :], **case.settings)

        _, found = run(lambda x, v: autograd.jvp(operation, (x,), (v,)))(inputs[at], direction)
        expected = 0
        if at in differentiable(name, case):
            expected = slope(case.expected, inputs, at, direction, 1e-6)
        np.testing.assert_allclose(found, expected, 1e-6, 1e-6)


@every_case
def test_vmap(name, case):
    """With each choice of inputs to map, it equals a loop, in its values and its gradients."""

    def operation(*xs):
        return apply(PRIMITIVES[name], *xs, **case.settings)

    for axes in itertools.product([0, None], repeat=len(case.inputs)):
        if 0 not in axes:
            continue
        inputs = [
            x if axis is None else np.stack([x, x * 1.25 if x.dtype.kind == "f" else x[::-1]])
            for x, axis in zip(case.inputs, axes, strict=True)
        ]

        def looped(*xs, axes=axes):
            pairs = list(zip(map(autograd.as_tensor, xs), axes, strict=True))
            examples = [[x if axis is None else x[at] for x, axis in pairs] for at in (0, 1)]
            return autograd.stack([operation(*example) for example in examples])

        mapped = autograd.vmap(operation, axes)
        np.testing.assert_allclose(mapped(*inputs), looped(*inputs), 1e-12, 1e-12, strict=True)
        for at in differentiable(name, case):
            found, expected = (
                autograd.grad(lambda *xs, f=f: f(*xs).sin().sum(), at)(*inputs)
                for f in (mapped, looped)
            )
            np.testing.assert_allclose(found, expected, 1e-10, 1e-10)
