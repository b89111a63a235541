"""`autograd.compile`: trace a function of tensors once, then replay it without Python's overhead.

A call passes through the files in this order:

    compiled    looks among its `versions` for one whose guard still holds
    capture/    otherwise follows Python's state, and traces the function
    building    turns what it does into a `program`
    backends    runs the `passes` on it, and gives a `runner`: the `numpy_backend`, or `native` code
    executable  moves arguments, results and tensors in and out of the runner's memory
"""

from autograd.compiler.compiled import Compiled, compile

__all__ = ["Compiled", "compile"]
