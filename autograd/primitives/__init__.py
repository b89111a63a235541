"""The table of primitives: the only place where a derivative is written down."""

from autograd.primitives import (
    convolution,
    elementwise,
    gathering,
    linear_systems,
    logic,
    noise,
    products,
    quick,
    reductions,
    shapes,
    special,
)
from autograd.primitives.primitive import PRIMITIVES, Primitive, Recorder, Settings, Shape, Value

__all__ = [
    "PRIMITIVES",
    "Primitive",
    "Recorder",
    "Settings",
    "Shape",
    "Value",
    "convolution",
    "elementwise",
    "gathering",
    "linear_systems",
    "logic",
    "noise",
    "products",
    "quick",
    "reductions",
    "shapes",
    "special",
]
