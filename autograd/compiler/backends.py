"""The choice of a backend, and the one door to it: `prepare`."""

import functools
import gc
import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

from autograd.compiler.numpy_backend import Interpreter
from autograd.compiler.passes.expanding import expand
from autograd.compiler.passes.sparsity import skip_zeros
from autograd.compiler.passes.unrolling import unroll_tiny_arrays
from autograd.compiler.program import Program
from autograd.compiler.runner import Runner
from autograd.errors import import_extra, warn_once

_OLDEST_LLVMLITE = (0, 44)


@functools.cache
def _fault_in_llvmlite() -> str | None:
    """An old LLVM would end the process on what it does not know, so it is never given any."""
    try:
        import llvmlite

        if tuple(map(int, llvmlite.__version__.split(".")[:2])) < _OLDEST_LLVMLITE:
            return f"it is version {llvmlite.__version__}, and the oldest that works is 0.44"
        import llvmlite.binding
    except Exception as error:  # a broken one fails in many ways
        return f"it cannot be loaded ({error})"
    return None


def choose_backend(name: str | None) -> str:
    if name not in (None, "numpy", "numba"):
        raise ValueError(f'backend must be "numpy", "numba" or None, not {name!r}')
    if name == "numpy":
        return name
    if importlib.util.find_spec("llvmlite") is None:
        if name == "numba":
            import_extra("llvmlite", 'backend="numba"')
        return "numpy"
    if (fault := _fault_in_llvmlite()) is None:
        return "numba"
    problem = (
        f'backend="numba" needs llvmlite, but {fault}. '
        "To mend it, run: pip install --upgrade llvmlite numba"
    )
    if name == "numba":
        raise ImportError(problem)
    warn_once(f'{problem}. Until then, the slower backend="numpy" is used')
    return "numpy"


@contextmanager
def collector_paused() -> Iterator[None]:
    """A long program is many small objects with no cycles. Searching them would double the time."""
    was_on = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_on:
            gc.enable()


@collector_paused()
def prepare(program: Program, backend: str) -> Runner:
    """Make a captured program ready to run. The passes may change its variables."""
    if backend == "numpy":
        return Interpreter(skip_zeros(expand(program)))
    from autograd.compiler.native.backend import NativeRunner
    from autograd.compiler.native.planning.contracting import CONVOLUTIONS

    return NativeRunner(unroll_tiny_arrays(skip_zeros(expand(program, keep=CONVOLUTIONS))))
