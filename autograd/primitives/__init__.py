"""The table of primitives: the only place where a derivative is written down."""

from autograd.primitive import PRIMITIVES, Primitive
from autograd.primitives import (
    convolution,
    decompositions,
    determinants,
    elementwise,
    gathering,
    linear_systems,
    logic,
    noise,
    products,
    reductions,
    shapes,
    slices,
    special,
)
from autograd.values import Settings, Shape, Value

__all__ = [
    "PRIMITIVES",
    "Primitive",
    "Settings",
    "Shape",
    "Value",
    "convolution",
    "decompositions",
    "determinants",
    "elementwise",
    "gathering",
    "linear_systems",
    "logic",
    "noise",
    "products",
    "reductions",
    "shapes",
    "slices",
    "special",
]
