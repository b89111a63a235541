"""The native backend, which is named "numba": machine code made with LLVM, through llvmlite.

planning/   turns a program into steps, each a call of one kernel on parts of one buffer
kernels/    writes each kernel in LLVM's language. None depends on the lengths of its arrays
processor   says what the processor can do
loading     compiles kernels and loads them, by way of the `cache`
backend     lays the steps out as a table, and runs it with one call from Python
threads     lends that call the other cores
users       has numba compile a user's own elementwise primitive
"""
