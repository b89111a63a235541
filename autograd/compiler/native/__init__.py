"""The native backend, which is named "numba": machine code made with LLVM, through llvmlite.

| File | Job |
| --- | --- |
| `planning/` | Turns a program into steps, each a call of one kernel on parts of one buffer |
| `kernels/` | Writes each kernel in LLVM's language. None depends on the lengths of its arrays |
| `processor` | Says what the processor can do |
| `loading` | Compiles kernels and loads them, by way of the `cache` |
| `backend` | Lays the steps out as `tables`, and runs them with one call from Python |
| `threads` | Lends that call the other cores, for as long as `pacing` finds that they help |
| `listing` | Writes the steps and kernels for people to read |
| `users` | Has numba compile a user's own elementwise primitive |
"""
