"""`autograd.compile`: trace a function of tensors once, then replay it without Python's overhead.

A call passes through the files in this order:

    compiled    finds the program for these arguments, asking `guards` whether it still holds
    capture     otherwise finds its `dependencies`, and makes two `runs` of it under `tracing`
    building    turns what it does into a `program`
    batching    gathers scalar operations into arrays
    fusion      groups neighbouring operations into loops
    scheduling  orders the groups, and decides which may update tensors in place
    memory      gives each value a place in one buffer
    backends    turns each group into NumPy calls, or into a `native` kernel
    executable  moves arguments, results and tensors in and out of the buffer
"""

from autograd.compiler.compiled import Compiled, compile

__all__ = ["Compiled", "compile"]
