"""The engine's exceptions, and what their messages need."""

import importlib
import linecache
import sys
from types import FrameType, ModuleType

OUR_PACKAGES = frozenset({"autograd", "nn", "optim"})


class ShapeError(ValueError):
    """An operation was given shapes that do not go together."""


class AnomalyError(FloatingPointError):
    """`detect_anomaly` met a NaN or an infinity."""


class GradientError(AssertionError):
    """`gradcheck` found a derivative that finite differences contradict."""


class CompileError(RuntimeError):
    """A function does something that a compiled program could not repeat."""


def users_line() -> str:
    """Describe the innermost running line that is not glassgrad's or NumPy's."""
    frame: FrameType = sys._getframe()
    while frame.f_back is not None:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in OUR_PACKAGES and package not in ("numpy", "contextlib"):
            break
        frame = frame.f_back
    path, number = frame.f_code.co_filename, frame.f_lineno
    place = "a notebook cell" if "ipykernel_" in path else path  # its file name is a number
    return f"{place}, line {number}: {linecache.getline(path, number).strip()}".rstrip(": ")


def import_extra(module: str, feature: str) -> ModuleType:
    """Import an optional library, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{feature} needs {module.partition('.')[0]}, which comes with the extra "
            'glassgrad[all]. In a clone of glassgrad, run: pip install ".[all]"'
        ) from error
