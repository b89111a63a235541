"""Hands a kernel's source to numba."""

import math
import warnings
from typing import Any

import numba
import numpy as np
from numba import types

from autograd.compiler.native import intrinsics, vector_math
from autograd.primitives.noise import scramble

_NAMES = {
    **vars(intrinsics),
    **vars(vector_math),
    **{kind.name: kind for kind in types.integer_domain | types.real_domain},
    "boolean": types.boolean,
    "math": math,
    "np": np,
    "scramble": vector_math.inlined(scramble.forward),
}


def _compile(source: str, **names: Any) -> Any:
    """An annotated argument is a pointer to that type, and any other is an integer."""
    scope = _NAMES | names
    exec(source, scope)
    kernel = scope["kernel"]
    pointers = {name: types.CPointer(kind) for name, kind in kernel.__annotations__.items()}
    arguments = kernel.__code__.co_varnames[: kernel.__code__.co_argcount]
    signature = types.int64(*[pointers.get(name, types.int64) for name in arguments])
    return numba.cfunc(signature, error_model="numpy")(kernel)


def to_llvm(source: str) -> tuple[str, str]:
    """The kernel as LLVM's text, and the name of its entry point."""
    compiled = _compile(source)
    return compiled.inspect_llvm(), compiled.native_name


def with_users_function(source: str, function: Any) -> Any:
    """The compiled kernel, or None if numba cannot compile the user's function or it may raise."""
    try:
        with warnings.catch_warnings(action="ignore"):
            jitted = function if isinstance(function, np.ufunc) else vector_math.inlined(function)
            compiled = _compile(source, users_function=jitted)
    except Exception:  # numba has many ways to say no
        return None
    return None if "PyErr_" in compiled.inspect_llvm() else compiled
