"""Eigenvalues, singular values and the pseudo-inverse, of a matrix or a stack of them.

A primitive has one result, so the factors come stacked in one matrix, with a column per value.
"""

import numpy as np

from autograd.primitive import define
from autograd.primitives.elementwise import chain, where
from autograd.primitives.linear_systems import lower_half
from autograd.primitives.products import chain_matmul
from autograd.primitives.shapes import select
from autograd.values import Value


def _rows(x: Value, start: int, stop: int | None) -> Value:
    return select(x, key=(..., slice(start, stop), slice(None)))


def _over_gaps(x: Value, row: Value) -> Value:
    """x[i, j] / (row[j] − row[i]) off the diagonal, and 0 on it. Where x is 0, ties do no harm."""
    return chain(x, 1 / where(np.eye(row.shape[-1], dtype=bool), np.inf, row - row.mT))


def _diagonal(row: Value) -> Value:
    return where(np.eye(row.shape[-1], dtype=bool), row, 0)


def _eigh(a: Value) -> Value:
    values, vectors = np.linalg.eigh(a)
    return np.concatenate([values[..., None, :], vectors], -2)


def _eigh_rule(g: Value, out: Value, a: Value) -> Value:
    values, vectors = _rows(out, 0, 1), _rows(out, 1, None)
    turns = _over_gaps(chain_matmul(vectors.mT, _rows(g, 1, None)), values)
    whole = chain_matmul(chain_matmul(vectors, _diagonal(_rows(g, 0, 1)) + turns), vectors.mT)
    return lower_half(whole + whole.mT)  # NumPy reads only the lower triangle


def _svd(a: Value) -> Value:
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    return np.concatenate([s[..., None, :], u, vt.mT], -2)


def svd_factors(x: Value, height: int) -> tuple[Value, Value, Value]:
    """The row s, and the matrices U and V."""
    return _rows(x, 0, 1), _rows(x, 1, height + 1), _rows(x, height + 1, None)


def _svd_rule(g: Value, out: Value, a: Value) -> Value:
    (s, u, v), (g_s, g_u, g_v) = svd_factors(out, a.shape[-2]), svd_factors(g, a.shape[-2])
    in_u, in_v = chain_matmul(u.mT, g_u), chain_matmul(v.mT, g_v)
    turns_u, turns_v = (_over_gaps(x - x.mT, s * s) for x in (in_u, in_v))
    middle = _diagonal(g_s) + chain(turns_u, s) + chain(s.mT, turns_v)
    gradient = chain_matmul(chain_matmul(u, middle), v.mT)
    # The vectors of the longer side can also tilt out of the space that they span.
    if a.shape[-2] > a.shape[-1]:
        return gradient + chain_matmul(chain(g_u - chain_matmul(u, in_u), 1 / s), v.mT)
    if a.shape[-2] < a.shape[-1]:
        return gradient + chain_matmul(u, chain(g_v - chain_matmul(v, in_v), 1 / s).mT)
    return gradient


def _svd_rest(a: Value) -> Value:
    """As columns, the singular vectors of the longer side that have no singular value."""
    u, s, vt = np.linalg.svd(a)
    return (u if a.shape[-2] > a.shape[-1] else vt.mT)[..., s.shape[-1] :]


def _pinv_rule(g: Value, out: Value, a: Value, rtol: float) -> Value:
    """Golub and Pereyra's formula (1973). It holds wherever the rank stays the same."""
    both = chain_matmul(out, g.mT)
    beyond_columns = chain_matmul(g.mT - chain_matmul(a, both), out @ out.mT)
    return beyond_columns + chain_matmul(out.mT, both - chain_matmul(both, out @ a) - both.mT)


eigh = define("eigh", _eigh, _eigh_rule)
svd = define("svd", _svd, _svd_rule)
svd_rest = define("svd_rest", _svd_rest)
pinv = define("pinv", lambda a, rtol: np.linalg.pinv(a, rtol), _pinv_rule)

ON_MATRICES = (eigh, svd, svd_rest, pinv)
