"""Calls of every primitive, and NumPy expressions that users write. Several suites share them."""

import math
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_random = np.random.default_rng(0)
A, B = _random.normal(size=(2, 2, 3))
ROW = _random.normal(size=3)
POSITIVE = _random.uniform(0.5, 2, (2, 3))
UNIT = _random.uniform(-0.9, 0.9, (2, 3))
CUBE = _random.normal(size=(2, 3, 4))
SQUARE = _random.normal(size=(3, 3)) + 3 * np.eye(3)
DEFINITE = SQUARE @ SQUARE.T
MASK, OTHER_MASK = A > 0, B > 0
INDEX = np.array([1, 1, 0, -1])


class Case(NamedTuple):
    inputs: tuple
    expected: object  # the same operation in NumPy, as a function of the inputs
    settings: dict


def case(expected, *inputs, **settings):
    return Case(inputs, expected, settings)


def _added_at(shape, key, x):
    result = np.zeros(shape, x.dtype)
    np.add.at(result, key, x)
    return result


def _log_sum_exp(x, axis):
    return np.log(np.exp(x).sum(axis, keepdims=True))


def _overlapped(x):
    return np.pad(x[0], (0, 1)) + np.pad(x[1], (1, 0))


def _convolved(x, w):
    """With stride 2, dilation 2 and two groups of one channel."""
    taps = sliding_window_view(x, 3, -1)[:, :, ::2, ::2]
    return np.einsum("ncpk,ck->ncp", taps, w[:, 0])


def _adjoint(linear, y, shape):
    """Of a linear function, from what it does to each unit array."""
    units = np.eye(math.prod(shape), dtype=y.dtype).reshape(-1, *shape)
    return np.array([(linear(unit) * y).sum() for unit in units]).reshape(shape)


def _cofactors(a):
    return np.cross(a[[1, 2, 0]], a[[2, 0, 1]])


def _stacked_svd(a):
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    return np.vstack([s, u, vt.T])


def _with_math(function):
    return lambda x: np.vectorize(function)(x).astype(x.dtype)


SIGNAL, KERNEL, RESPONSE = (_random.normal(size=n) for n in [(2, 2, 6), (2, 1, 2), (2, 2, 2)])
_HOW = {"stride": (2,), "dilation": (2,), "groups": 2}
_AS_IN_NUMPY = [
    ((A,), "negative exp expm1 abs sin cos arctan tanh isfinite sign floor"),
    ((POSITIVE,), "log log1p sqrt"),
    ((A, ROW), "add subtract multiply divide maximum minimum logaddexp remainder floor_divide"),
    ((A, ROW), "less less_equal greater greater_equal equal not_equal"),
    ((POSITIVE, ROW), "power"),
    ((MASK, OTHER_MASK), "bitwise_and bitwise_or bitwise_xor"),
    ((MASK,), "invert"),
]
PRIMITIVE_CASES = {
    "chain": [case(np.multiply, A, ROW)],
    "where": [case(np.where, MASK, A, ROW)],
    "astype": [case(np.float64, A, dtype=np.dtype(float))],
    "identity": [case(np.copy, A)],
    "detach": [case(np.copy, A)],
    "relu": [case(lambda x: x * (x > 0), A)],
    "sigmoid": [case(lambda x: (1 + np.tanh(x / 2)) / 2, A)],
    "softplus": [case(lambda x: np.log(1 + np.exp(x)), A)],
    "require": [case(np.all, POSITIVE > 0, message="unmet", error=ValueError)],
    # The first output of SplitMix64 from seed 0, without its lowest 11 bits.
    "scramble": [
        case(lambda x: np.uint64([0xE220A8397B1DCDAF >> 11]), np.uint64([0x9E3779B97F4A7C15]))
    ],
    "reshape": [case(lambda x: x.reshape(3, 2), A, shape=(3, -1))],
    "transpose": [case(lambda x: x.transpose(1, 2, 0), CUBE, axes=(1, 2, 0))],
    "broadcast_to": [
        case(lambda x: np.tile(x, (2, 1)), ROW, shape=(2, 3)),
        case(lambda x: np.full((2, 3), x), ROW[0], shape=(2, 3)),
    ],
    "select": [case(lambda x: x[1, None, ::-2], A, key=(1, None, slice(None, None, -2)))],
    "place": [case(lambda x: _added_at((2, 3), 1, x), ROW, key=(1,), shape=(2, 3))],
    "assemble": [
        case(
            lambda a, v: a + np.stack([0 * v, v]), A, ROW, keys=((slice(None),), (1,)), shape=(2, 3)
        )
    ],
    "erf": [case(_with_math(math.erf), 2 * A)],
    "erfc": [case(_with_math(math.erfc), 2 * A)],
    "convolve": [case(_convolved, SIGNAL, KERNEL, **_HOW)],
    "convolve_to_input": [
        case(
            lambda y, w: _adjoint(lambda x: _convolved(x, w), y, SIGNAL.shape),
            RESPONSE,
            KERNEL,
            shape=SIGNAL.shape,
            **_HOW,
        )
    ],
    "convolve_to_weight": [
        case(
            lambda y, x: _adjoint(lambda w: _convolved(x, w), y, KERNEL.shape),
            RESPONSE,
            SIGNAL,
            shape=KERNEL.shape,
            **_HOW,
        )
    ],
    "concatenate": [case(lambda a, b: np.hstack([a, b]), A, B, axis=1)],
    "gather": [case(lambda x, i: x[i], A, INDEX), case(lambda x, i, j: x[i, j], A, INDEX, -INDEX)],
    "scatter": [case(lambda x, i: _added_at((2, 3), i, x), CUBE[0].T, INDEX, shape=(2, 3))],
    "windows": [
        case(lambda x: sliding_window_view(x, 2, 1).transpose(2, 0, 1), A, size=(2,), stride=(1,))
    ],
    "overlap_add": [case(_overlapped, A, size=(2,), stride=(1,), shape=(4,))],
    "matmul": [
        case(np.matmul, A, SQUARE),
        case(np.matmul, A, ROW),
        case(np.matmul, ROW, CUBE),
        case(np.matmul, ROW, -ROW),
        case(np.matmul, A, CUBE),
        case(np.matmul, CUBE.mT, SQUARE),
    ],
    "chain_matmul": [case(np.matmul, A, SQUARE)],
    "affine": [case(lambda x, w, b: x @ w.T + b, x, A, B[:, 0]) for x in (SQUARE, ROW, CUBE.mT)],
    "pick_sum": [case(lambda x, i: (x[0, 2] + x[1, 0]) / -2, A, np.array([2, 0]), divisor=-2)],
    "mean": [case(lambda x: x.mean((0, 2)), CUBE, axis=(0, 2), keepdims=False)],
    "mean_square": [
        case(lambda x: (x**2).mean((0, 2)), CUBE, axis=(0, 2), keepdims=False),
        case(lambda x: (x**2).mean(1, keepdims=True), A, axis=(1,), keepdims=True),
    ],
    "softmax": [
        case(lambda x: np.exp(x - _log_sum_exp(x, 1)), A, axis=(1,)),
        case(lambda x: np.exp(x - _log_sum_exp(x, (0, 2))), CUBE, axis=(0, 2)),
    ],
    "sum": [case(lambda x: x.sum((0, 2)), CUBE, axis=(0, 2), keepdims=False)],
    "max": [case(lambda x: x.max(1), A, axis=(1,), keepdims=False)],
    "min": [case(lambda x: x.min(0, keepdims=True), A, axis=(0,), keepdims=True)],
    "argmax": [case(lambda x: x.argmax(1), A, axis=1)],
    "argmin": [case(lambda x: x.argmin(0), A, axis=0)],
    "argsort": [case(np.argsort, A, axis=1)],
    "cumsum": [case(lambda x: x.cumsum(1), A, axis=1)],
    "log_softmax": [case(lambda x: x - _log_sum_exp(x, 1), A, axis=(1,))],
    "logsumexp": [case(lambda x: _log_sum_exp(x, 1)[:, 0], A, axis=(1,), keepdims=False)],
    "solve": [case(lambda a, b: np.linalg.inv(a) @ b, SQUARE, A.T)],
    "det": [case(np.linalg.det, SQUARE)],
    "det_sign": [case(lambda a: np.sign(np.linalg.det(a)), -SQUARE)],
    "log_abs_det": [case(lambda a: np.log(abs(np.linalg.det(a))), -SQUARE)],
    "cofactors": [case(_cofactors, SQUARE)],
    "cofactor_change": [
        case(lambda a, b: (_cofactors(a + b) - _cofactors(a - b)) / 2, SQUARE, DEFINITE / 9)
    ],
    "eigh": [case(lambda a: np.vstack(np.linalg.eigh(a)), DEFINITE)],
    "svd": [case(_stacked_svd, x) for x in (SQUARE, A, A.T)],
    "svd_rest": [case(lambda a: np.linalg.svd(a).Vh[2:].T, A)],
    "pinv": [case(np.linalg.pinv, x, rtol=1e-15) for x in (A, A.T)],
    "searchsorted": [case(lambda a, x: (a <= x[..., None]).sum(-1), np.sort(ROW), A)],
    "log_gamma": [case(_with_math(math.lgamma), POSITIVE, order=0)] if find_spec("scipy") else [],
    "cholesky": [case(np.linalg.cholesky, DEFINITE)],
}
for _inputs, _names in _AS_IN_NUMPY:
    PRIMITIVE_CASES |= {name: [case(getattr(np, name), *_inputs)] for name in _names.split()}

# Each runs on arrays and on tensors of these names.
ARRAYS = {"a": A, "b": B, "v": ROW, "p": POSITIVE, "u": UNIT, "c": CUBE, "s": SQUARE, "d": DEFINITE}
EXPRESSIONS = [
    *[f"np.{name}(a)" for name in ("negative", "positive", "conjugate", "abs", "fabs", "square")],
    *[f"np.{name}(a)" for name in ("exp", "exp2", "expm1", "cbrt", "reciprocal", "sign")],
    *[f"np.{name}(a)" for name in ("sin", "cos", "tan", "arctan", "sinh", "cosh", "tanh")],
    *[f"np.{name}(a)" for name in ("arcsinh", "deg2rad", "rad2deg", "radians", "degrees")],
    *[f"np.{name}(3 * a)" for name in ("floor", "ceil", "trunc", "rint", "round")],
    *[f"np.{name}(a)" for name in ("isnan", "isinf", "isfinite", "logical_not", "nan_to_num")],
    *[f"np.{name}(p)" for name in ("log", "log2", "log10", "log1p", "sqrt")],
    *[f"np.{name}(u)" for name in ("arcsin", "arccos", "arctanh")],
    *[f"np.{name}(a, v)" for name in ("hypot", "arctan2", "logaddexp", "logaddexp2", "heaviside")],
    *[f"np.{name}(a, v)" for name in ("maximum", "minimum", "fmax", "fmin", "remainder")],
    *[f"np.logical_{name}(a > 0, b > 0)" for name in ("and", "or", "xor")],
    *[f"np.{name}(c)" for name in ("sum", "mean", "var", "std", "prod", "max", "min", "ptp")],
    *[f"np.{name}(c, (0, -1), keepdims=True)" for name in ("sum", "mean", "std", "prod", "amax")],
    *[f"np.{name}(c, axis=1)" for name in ("median", "nansum", "nanmean", "average", "amin")],
    *[f"np.{name}(c, 1)" for name in ("cumsum", "cumprod", "sort", "argsort", "argmax", "flip")],
    *[f"np.{name}(a)" for name in ("cumsum", "cumprod", "argmin", "any", "all", "diff", "flip")],
    *[f"np.{name}(a)" for name in ("ravel", "transpose", "flipud", "fliplr", "rot90", "copy")],
    *[f"np.{name}(a)" for name in ("zeros_like", "ones_like", "real", "matrix_transpose")],
    *[f"np.{name}(a, 1)" for name in ("tril", "triu", "diag", "diagonal", "trace", "roll")],
    *[f"np.{name}(v)" for name in ("atleast_1d", "atleast_2d", "atleast_3d", "diag", "diagflat")],
    *[f"np.{name}([a, b])" for name in ("stack", "concatenate", "hstack", "vstack", "dstack")],
    *[f"np.{name}([v, -v])" for name in ("hstack", "vstack", "column_stack")],
    *[f"np.{name}(a, v)" for name in ("dot", "inner", "outer", "kron", "cross", "vecdot")],
    *[f"np.{name}(a, v)" for name in ("matmul", "append", "add.outer")],
    *[f"np.{name}.reduce(a)" for name in ("add", "multiply", "maximum", "minimum", "logaddexp")],
    *[f"np.linalg.norm(a, {order})" for order in ("None", "'fro'", "1", "-1", "np.inf")],
    *[f"np.linalg.norm(a, {order}, 1)" for order in ("2", "1", "0", "3", "np.inf", "-np.inf")],
    *[f"np.pad(a, (1, 4), {mode!r})" for mode in ("constant", "edge", "reflect", "wrap")],
    *[f"np.convolve(c[0, 0], c[1].ravel(), {mode!r})" for mode in ("full", "same", "valid")],
    *[f"np.linalg.matrix_power(s, {n})" for n in (-2, 0, 1, 3)],
    *[f"np.stack(np.{call})" for call in ("split(c, 2, -1)", "hsplit(a, 3)", "vsplit(a, 2)")],
    *[f"np.stack(np.{call})" for call in ("meshgrid(v, a)", "broadcast_arrays(a, v)")],
    "np.hstack(np.array_split(a, [2, 2, 9], 1)[::-1])",
    *["np.stack(np.unstack(c, axis=1))"] * hasattr(np, "unstack"),
    "np.arccosh(p + 1)",
    "np.hypot(a, 2) + np.arctan2(-1, a)",
    "np.power(p, v) + 2**a + p**-1.5",
    "np.float_power(p, v)",
    "np.add.accumulate(a, 1) + np.multiply.accumulate(a)",
    "np.var(c, 1, ddof=1)",
    "np.sum(a, dtype=np.float64, out=None)",
    "np.argmax(c, 1, keepdims=True)",
    "np.average(c, 1, p[0]) + np.average(a, weights=p)",
    "np.quantile(c, [0.1, 0.5, 1], axis=(0, 2), keepdims=True)",
    "np.percentile(a, 30)",
    "np.diff(c, 2, 1, prepend=v[0])",
    "np.trapezoid(a, v) + np.trapezoid(a, dx=0.5)",
    "np.cov(a, b)",
    "np.corrcoef(c[0], rowvar=False)",
    "np.around(a, 1)",
    "np.reshape(c, (4, -1))",
    "np.swapaxes(c, 0, -1)",
    "np.moveaxis(c, 0, -1)",
    "np.squeeze(np.expand_dims(a, (0, 2)), 0)",
    "np.broadcast_to(v, (2, 3))",
    "np.astype(a, np.float64)",
    "np.full_like(a, v[0])",
    "np.linspace(v[0], v[1], 5)",
    "np.tile(a, (2, 1, 2))",
    "np.repeat(a, [2, 0, 1], axis=1)",
    "np.roll(c, (1, -1), (0, 2))",
    "np.delete(a, 1, 1)",
    "np.diag(v, -2)",
    "np.take(c, [[0, 3], [3, -1]], 2)",
    "np.take(a, 4)",
    "np.take_along_axis(a, np.argsort(b), 1)",
    "np.where(a > 0, a, v)",
    "np.select([a > 0.2, a < -0.2], [b, v], 7)",
    "np.clip(a, -0.2, p / 4) + np.clip(a, 0, None)",
    "np.pad(a, [(1, 0), (2, 1)], constant_values=(5, 6))",
    "np.block([[a, b], [v, v]])",
    "np.dot(a, c)",
    "np.dot(v[0], a)",
    "np.vdot(a, b)",
    *["np.vecmat(v, s)", "np.matvec(a, v)"] * hasattr(np, "vecmat"),
    "np.tensordot(a, c)",
    "np.tensordot(c, a, ([1, 0], [1, 0]))",
    "np.polyval(v, a)",
    "np.linalg.vector_norm(c, axis=(0, 1), ord=1)",
    "np.linalg.multi_dot([a, s, v])",
    "np.linalg.solve(s, v) + np.linalg.inv(s)",
    "np.linalg.det(c[:, :, :3])",
    "np.linalg.slogdet(s).logabsdet",
    "np.linalg.cholesky(d)",
    "np.linalg.eigvalsh(s) + np.linalg.eigvalsh(s, 'U')",
    "np.linalg.eigh(d).eigenvectors ** 2",
    "np.linalg.svd(c, compute_uv=False) + np.linalg.svdvals(c)",
    "np.linalg.svd(a).Vh ** 2 + np.linalg.svd(b.T).U ** 2",
    "np.linalg.svd(c, full_matrices=False).Vh ** 2",
    "np.linalg.pinv(c) + np.linalg.pinv(c, 0.5)",
    "np.concatenate(np.linalg.lstsq(a.T, v)[:2] + np.linalg.lstsq(a.T, v)[3:])",
    "np.linalg.lstsq(a, b)[0]",
    *[f"np.linalg.norm(a, {order}, keepdims=True)" for order in ("2", "-2", "'nuc'")],
    "np.interp(a, np.sort(v), p[0]) + np.interp(a, [-0.3, 0, 0.5], v, left=7, right=v[0])",
    "np.einsum('ij,jk,k', a, s, v)",
    "np.einsum('ii', s)",
    "np.einsum('...j,...jk->k...', a, c, optimize=True)",
    "a.flatten() * a.copy().dot(s).swapaxes(0, 1).mT.ravel()",
    "a[a > 0]",
    "np.ones((2, 3), a.dtype) * a - a.dtype.type(2) / p",
]
