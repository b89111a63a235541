"""glassgrad's engine: tensors that record a graph, and the chain rule applied to it.

To read it, start with `backprop.py`, then `primitives/elementwise.py`, then `tensor.py`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from autograd import numpy_support as numpy_support
from autograd import random
from autograd.anomaly import detect_anomaly
from autograd.checking import gradcheck
from autograd.custom import primitive
from autograd.errors import AnomalyError, CompileError, GradientError, ShapeError, import_extra
from autograd.functions import (
    abs,
    affine,
    all,
    any,
    arctan,
    argmax,
    argmin,
    argsort,
    astype,
    broadcast_to,
    clip,
    concatenate,
    convolve,
    convolve_transposed,
    cos,
    cumsum,
    einsum,
    erf,
    exp,
    expand_dims,
    expm1,
    floor,
    gelu,
    isfinite,
    log,
    log1p,
    log_softmax,
    logaddexp,
    logsumexp,
    matmul,
    max,
    maximum,
    mean,
    mean_square,
    min,
    minimum,
    moveaxis,
    norm,
    one_hot,
    pad,
    pick_sum,
    prod,
    ravel,
    relu,
    require,
    require_between,
    reshape,
    sigmoid,
    sign,
    silu,
    sin,
    softmax,
    softplus,
    sqrt,
    squeeze,
    stack,
    std,
    sum,
    tanh,
    transpose,
    var,
    where,
    windows,
)
from autograd.interop import trees
from autograd.interop.files import writable_path, write_whole
from autograd.mode import Scope, call_in_scope, enable_grad, no_grad
from autograd.random import manual_seed
from autograd.tensor import Tensor, as_tensor, zero_grad
from autograd.transforms import grad, hessian, jacobian, value_and_grad
from autograd.updater import Updater
from autograd.updating import update_each

if TYPE_CHECKING:
    from autograd.compiler import Compiled, compile
    from autograd.viz import draw, explain, steps

__version__ = "0.3.0"
IS_GLASSGRAD = True  # PyPI has another package named autograd

# Loaded on first use, so that importing the engine stays quick.
_LAZY = {
    "Compiled": "compiler",
    "compile": "compiler",
    "draw": "viz",
    "explain": "viz",
    "steps": "viz",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'autograd' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"autograd.{_LAZY[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "AnomalyError",
    "CompileError",
    "Compiled",
    "GradientError",
    "Scope",
    "ShapeError",
    "Tensor",
    "Updater",
    "abs",
    "affine",
    "all",
    "any",
    "arctan",
    "argmax",
    "argmin",
    "argsort",
    "as_tensor",
    "astype",
    "broadcast_to",
    "call_in_scope",
    "clip",
    "compile",
    "concatenate",
    "convolve",
    "convolve_transposed",
    "cos",
    "cumsum",
    "detect_anomaly",
    "draw",
    "einsum",
    "enable_grad",
    "erf",
    "exp",
    "expand_dims",
    "explain",
    "expm1",
    "floor",
    "gelu",
    "grad",
    "gradcheck",
    "hessian",
    "import_extra",
    "isfinite",
    "jacobian",
    "log",
    "log1p",
    "log_softmax",
    "logaddexp",
    "logsumexp",
    "manual_seed",
    "matmul",
    "max",
    "maximum",
    "mean",
    "mean_square",
    "min",
    "minimum",
    "moveaxis",
    "no_grad",
    "norm",
    "one_hot",
    "pad",
    "pick_sum",
    "primitive",
    "prod",
    "random",
    "ravel",
    "relu",
    "require",
    "require_between",
    "reshape",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "softmax",
    "softplus",
    "sqrt",
    "squeeze",
    "stack",
    "std",
    "steps",
    "sum",
    "tanh",
    "transpose",
    "trees",
    "update_each",
    "value_and_grad",
    "var",
    "where",
    "windows",
    "writable_path",
    "write_whole",
    "zero_grad",
]
