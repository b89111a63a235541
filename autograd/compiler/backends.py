"""The choice between numba and NumPy."""

import importlib.util

from autograd.compiler.memory import Memory
from autograd.compiler.numpy_backend import NumpyBackend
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


def build_backend(name: str, memory: Memory) -> NumpyBackend:
    if name == "numpy":
        return NumpyBackend(memory)
    from autograd.compiler.native.backend import NumbaBackend

    return NumbaBackend(memory)
