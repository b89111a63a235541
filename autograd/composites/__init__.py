"""Operations composed of primitives. None has a derivative of its own: the chain rule finds it.

Those that take one tensor become its methods, and `functions.py` makes them all public.
"""
