"""The engine's exceptions, and what their messages need."""

import importlib
import warnings
from types import ModuleType
from typing import Any

from autograd.interop.origins import users_frame
from autograd.interop.origins import users_line as users_line
from autograd.primitive import PRIMITIVES, Primitive


class ShapeError(ValueError):
    """An operation was given shapes that do not go together."""


class AnomalyError(FloatingPointError):
    """`detect_anomaly` met a NaN or an infinity."""


class GradientError(AssertionError):
    """`gradcheck` found a derivative that finite differences contradict."""


class CompileError(RuntimeError):
    """A function does something that a compiled program could not repeat."""


def warn_once(message: str) -> None:
    """Warn at the user's line. Python's default filters then show it once for that line."""
    frame = users_frame()
    place = (frame.f_code.co_filename, frame.f_lineno, frame.f_globals.get("__name__", "<string>"))
    registry = frame.f_globals.setdefault("__warningregistry__", {})
    warnings.warn_explicit(message, UserWarning, *place, registry)


def explained(error: ValueError, node: Any) -> ValueError:
    """NumPy's complaint about shapes, with the operation and the shapes named."""
    primitive: Primitive = node.primitive
    is_ours = PRIMITIVES.get(primitive.name) is primitive and primitive.name != "require"
    is_about_shapes = not primitive.elementwise or "broadcast" in str(error)
    if not (is_ours and is_about_shapes and type(error) is ValueError):
        return error
    given = " and ".join(str(getattr(value, "shape", ())) for value in node.saved)
    given += "".join(f", {name}={setting}" for name, setting in node.settings.items())
    plural = "s" * (len(node.saved) > 1)
    return ShapeError(f"{primitive.name} cannot take shape{plural} {given}: {error}")


def import_extra(module: str, feature: str, extra: str = "all") -> ModuleType:
    """Import an optional library, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{feature} needs {module.partition('.')[0]}, which comes with the extra "
            f'glassgrad[{extra}]. In a clone of glassgrad, run: pip install ".[{extra}]"'
        ) from error
