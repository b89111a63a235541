"""`autograd.to_onnx`: a function of tensors as an ONNX model, for any batch size.

recording    runs the function at a few batch sizes, and lists its operations each time
merging      makes one list of those, in which numbers may be formulas in the batch size
exporting    checks that list against the function, at still other sizes
translating  hands each step to its translation:
elementwise  for arithmetic, and
arrays       for the rest, which both write into a
graph        of ONNX nodes
"""

from autograd.errors import import_extra

import_extra("onnx", "Exporting to ONNX", extra="onnx")

from autograd.compiler.onnx.exporting import to_onnx  # noqa: E402

__all__ = ["to_onnx"]
