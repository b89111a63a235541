"""Has numba compile a user's own elementwise primitive. Nothing else loads numba."""

import functools
import warnings
from typing import Any

import numpy as np

from autograd.compiler.native.kernels.ir import DType
from autograd.compiler.native.loading import using_llvm
from autograd.primitives import Primitive


@functools.cache
def _numba() -> Any:
    try:
        import numba
    except Exception as error:  # an old or broken one fails in many ways
        if not (isinstance(error, ModuleNotFoundError) and error.name == "numba"):
            warnings.warn(
                f"numba cannot be loaded ({error}), so compiled functions call Python for your own "
                "primitives. To mend it, run: pip install --upgrade numba",
                stacklevel=2,
            )
        return None
    return numba


def compile_users(primitive: Primitive, operands: tuple[DType, ...], result: DType) -> Any:
    """A C function of single numbers, or None if numba cannot make one, or it may raise."""
    function = getattr(primitive.forward, "__wrapped__", None)
    # C passes shorter integers in ways that differ from system to system.
    if function is None or any(dtype.itemsize < 4 for dtype in (*operands, result)):
        return None
    with using_llvm():
        if (numba := _numba()) is None:
            return None
        names = ", ".join(f"x{at}" for at in range(len(operands)))
        signature = numba.from_dtype(result)(*map(numba.from_dtype, operands))
        try:
            with warnings.catch_warnings(action="ignore"):
                if not isinstance(function, np.ufunc):
                    function = numba.njit(error_model="numpy", forceinline=True)(function)
                caller = eval(f"lambda {names}: function({names})", {"function": function})
                compiled = numba.cfunc(signature, error_model="numpy")(caller)
        except Exception:  # numba has many ways to say no
            return None
        return None if "PyErr_" in compiled.inspect_llvm() else compiled
