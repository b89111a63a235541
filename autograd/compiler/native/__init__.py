"""The numba backend: each group of operations becomes one native loop.

Kernels take their lengths and strides as arguments, so that layers of different sizes, and later
runs, share them. Only `jit.py` and what it imports load numba, which a warm cache never needs.
"""
