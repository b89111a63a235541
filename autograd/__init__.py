"""glassgrad's engine: tensors that record a graph, and the chain rule applied to it.

The core is `primitive.py`, `tensor.py`, `backprop.py`, `mode.py` and `values.py`. Start there.
"""

import importlib
from typing import TYPE_CHECKING, Any

from autograd import random
from autograd.composites.functions import (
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
from autograd.composites.updating import update_each
from autograd.errors import (
    AnomalyError,
    CompileError,
    GradientError,
    ShapeError,
    import_extra,
    warn_once,
)
from autograd.interop import migration as migration
from autograd.interop import numpy_support as numpy_support
from autograd.interop import trees
from autograd.interop.files import writable_path, write_whole
from autograd.interop.origins import is_ours
from autograd.interop.spellings import explain_spellings, no_such_name
from autograd.mode import Scope, call_in_scope, enable_grad, no_grad
from autograd.random import manual_seed
from autograd.tensor import Tensor, as_tensor, zero_grad
from autograd.transforms import grad, hessian, jacobian, jvp, value_and_grad, vjp, vmap
from autograd.transforms.anomaly import detect_anomaly
from autograd.transforms.checking import gradcheck
from autograd.transforms.custom import primitive
from autograd.transforms.linear import gradients

if TYPE_CHECKING:
    from autograd.compiler import Compiled, compile
    from autograd.compiler.onnx import to_onnx
    from autograd.viz import draw, explain, steps

__version__ = "0.4.0"
IS_GLASSGRAD = True  # PyPI has another package named autograd

explain_spellings(Tensor)

# Loaded on first use, so that importing the engine stays quick.
_LAZY = {
    "Compiled": "compiler",
    "compile": "compiler",
    "to_onnx": "compiler.onnx",
    "draw": "viz",
    "explain": "viz",
    "steps": "viz",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise no_such_name("autograd", name)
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
    "explain_spellings",
    "expm1",
    "floor",
    "gelu",
    "grad",
    "gradcheck",
    "gradients",
    "hessian",
    "import_extra",
    "is_ours",
    "isfinite",
    "jacobian",
    "jvp",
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
    "no_such_name",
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
    "to_onnx",
    "transpose",
    "trees",
    "update_each",
    "value_and_grad",
    "var",
    "vjp",
    "vmap",
    "warn_once",
    "where",
    "windows",
    "writable_path",
    "write_whole",
    "zero_grad",
]
