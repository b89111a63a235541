"""The engine against PyTorch: values, Jacobians and Hessians."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import autograd
from tests.engine.cases import ARRAYS

# Ours, then PyTorch's where it is spelled differently. `lib` is the library's own namespace.
PAIRS = [
    *[(f"a.{name}()",) for name in ("exp", "expm1", "abs", "sin", "cos", "arctan", "tanh")],
    *[(f"a.{name}()",) for name in ("sigmoid", "relu", "norm", "sum", "mean", "prod", "max")],
    *[(f"p.{name}()",) for name in ("log", "log1p", "sqrt")],
    *[(f"c.{name}(1)",) for name in ("sum", "mean", "prod", "cumsum", "logsumexp", "softmax")],
    *[(f"p {operator} v",) for operator in ("+", "-", "*", "/", "**", "@")],
    *[(f"lib.{name}(a, v)",) for name in ("maximum", "minimum", "logaddexp")],
    *[(f"lib.{name}([a, b], 1)",) for name in ("concatenate", "stack")],
    *[(f"np.{n}(u)", f"lib.{n}(u)") for n in ("tan", "sinh", "arcsin", "arccos", "tril")],
    *[(f"np.{n}(a, b)", f"lib.{n}(a, b)") for n in ("hypot", "arctan2", "kron", "inner")],
    *[(f"np.linalg.{n}(s)", f"lib.linalg.{n}(s)") for n in ("inv", "det")],
    ("np.linalg.solve(s, v)", "lib.linalg.solve(s, v)"),
    ("np.linalg.cholesky(s @ s.T)", "lib.linalg.cholesky(s @ s.T)"),
    ("np.sort(c, 1)", "c.sort(1).values"),
    ("np.cumprod(a, 1)", "a.cumprod(1)"),
    ("a.softplus()", "functional.softplus(a)"),
    ("c.var((0, 2))", "c.var((0, 2), correction=0)"),
    ("c.std(1, ddof=1)", "c.std(1)"),
    ("c.min((0, -1), keepdims=True)", "c.amin((0, -1), keepdim=True)"),
    ("lib.stack([v, v]).max(0)", "lib.stack([v, v]).amax(0)"),
    ("c.transpose(2, 0, 1).reshape(4, -1)", "c.permute(2, 0, 1).reshape(4, -1)"),
    ("lib.pad(a, [(0, 0), (2, 1)], 'reflect')", "functional.pad(a, (2, 1), 'reflect')"),
    ("lib.pad(a, 1, constant_values=2)", "functional.pad(a, (1, 1, 1, 1), value=2)"),
    ("c.log_softmax(-1)",),
    ("a.clip(-0.2, 0.3)",),
    ("a @ c",),
    ("v @ c",),
    ("c[[1, 1, 0], 1:, [0, 0, -1]]",),
    ("a[a > 0]",),
    ("lib.where(a > 0, a, v)",),
    ("lib.broadcast_to(v, (2, 3))",),
    ("lib.einsum('bi,bij,ii->jb', a, c, s)",),
    ("lib.einsum('...i,...ij', a, c)",),
]


def leaves(nested):
    return [x for part in nested for x in leaves(part)] if isinstance(nested, tuple) else [nested]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-4), (np.float64, 1e-10)])
@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair[0])
def test_value_jacobian_and_hessian(pair, dtype, tolerance):
    names = [name for name in ARRAYS if name in compile(pair[0], "", "eval").co_names]
    ours, theirs = (
        eval(f"lambda {', '.join(names)}: {text}", {"lib": lib, "np": np, "functional": functional})
        for text, lib in [(pair[0], autograd), (pair[-1], torch)]
    )
    arrays = [ARRAYS[name].astype(dtype) for name in names]
    tensors, argnums = tuple(map(torch.tensor, arrays)), tuple(range(len(arrays)))
    found = (
        ours(*map(autograd.Tensor, arrays)),
        autograd.jacobian(ours, argnums)(*arrays),
        autograd.hessian(lambda *xs: (ours(*xs) ** 2).sum(), argnums)(*arrays),
    )
    expected = (
        theirs(*tensors),
        torch.autograd.functional.jacobian(theirs, tensors),
        torch.autograd.functional.hessian(lambda *xs: (theirs(*xs) ** 2).sum(), tensors),
    )
    for mine, peers in zip(leaves(found), leaves(expected), strict=True):
        slack = tolerance * max(1, peers.abs().max().item())
        np.testing.assert_allclose(mine.numpy(), peers.numpy(), 0, slack, strict=True)
