"""The choice of a backend, and the one door to it: `prepare`."""

import importlib.util

from autograd.compiler.numpy_backend import Interpreter
from autograd.compiler.passes.expanding import expand
from autograd.compiler.passes.sparsity import skip_zeros
from autograd.compiler.program import Program
from autograd.compiler.runner import Runner
from autograd.errors import import_extra


def choose_backend(name: str | None) -> str:
    if name not in (None, "numpy", "numba"):
        raise ValueError(f'backend must be "numpy", "numba" or None, not {name!r}')
    if name == "numpy":
        return name
    # numba is slow to import, and kernels that are already in the cache do not need it.
    if importlib.util.find_spec("numba") is not None:
        return "numba"
    if name == "numba":
        import_extra("numba", 'backend="numba"')
    return "numpy"


def prepare(program: Program, backend: str) -> Runner:
    """Make a captured program ready to run. The passes may change its variables."""
    program = skip_zeros(expand(program))
    if backend == "numpy":
        return Interpreter(program)
    from autograd.compiler.native.backend import NativeRunner

    return NativeRunner(program)
