"""Calls BLAS for small matrix products from native code, without a trip through Python.

This is SciPy's copy of BLAS, since NumPy does not expose its own. Larger products are left to
NumPy. BLAS uses threads only for those, so the two copies' threads never compete.
"""

import ctypes
import functools
from typing import Any

import numpy as np

from autograd.compiler.memory import Array
from autograd.errors import import_extra

_MOST_MULTIPLICATIONS = 2**18  # OpenBLAS's own threshold for using threads


@functools.cache
def gemm_address(dtype: np.dtype[Any]) -> int:
    blas = import_extra("scipy.linalg.cython_blas", 'backend="numba"')
    capsule = blas.__pyx_capi__["sgemm" if dtype == np.float32 else "dgemm"]
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return int(get_pointer(capsule, get_name(capsule)))


def suits(a: Array, b: Array, out: Array) -> bool:
    matrices = a.ndim == b.ndim == 2 and out.dtype.kind == "f"
    return matrices and a.size * b.shape[1] <= _MOST_MULTIPLICATIONS


def gemm_arguments(a: Array, b: Array, out: Array) -> list[Array]:
    """What gemm takes to compute `out = a @ b`."""
    (rows, inner), columns = a.shape, b.shape[1]
    # BLAS reads matrices by columns, so it sees each transposed, and computes outᵀ = bᵀ aᵀ.
    (b_flag, b_step), (a_flag, a_step) = (
        (b"N", x.shape[1]) if x.flags.c_contiguous else (b"T", x.shape[0]) for x in (b, a)
    )
    flags = [np.frombuffer(flag, np.uint8) for flag in (b_flag, a_flag)]
    m, n, k, ldb, lda = (np.array(x, np.intc) for x in (columns, rows, inner, b_step, a_step))
    one, zero = np.ones((), out.dtype), np.zeros((), out.dtype)
    return [*flags, m, n, k, one, b, ldb, a, lda, zero, out, m]
