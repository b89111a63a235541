"""Where tensors meet the rest of Python: NumPy, conversions, containers, pickles and files."""
