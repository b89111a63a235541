"""Whose code a module is: ours, the user's, Python's, or another library's."""

import functools
import linecache
import os
import sys
from enum import Enum
from types import FrameType, ModuleType

_OUR_PACKAGES = ("autograd", "nn", "optim")
_INSTALLED = ("site-packages", "dist-packages")


class Origin(Enum):
    OURS = "glassgrad"
    USER = "the user"
    PYTHON = "the standard library"
    LIBRARY = "an installed library"


def origin_of(module: object) -> Origin:
    """The origin of the module of this name. A package that builds on ours counts as the user's."""
    return _origin_of_package(str(module).partition(".")[0])


@functools.cache
def _origin_of_package(package: str) -> Origin:
    if package in _OUR_PACKAGES:
        return Origin.OURS
    if package == "__main__":
        return Origin.USER
    names = getattr(sys.modules.get(package), "__dict__", {})
    path = names.get("__file__") or next(iter(names.get("__path__", ())), "")
    if any(folder in path for folder in _INSTALLED):
        return Origin.USER if _builds_on_ours(package) else Origin.LIBRARY
    # The user may have a `code.py` or a `trace.py` of their own.
    is_elsewhere = path.endswith(".py") and not path.startswith(os.path.dirname(os.__file__))
    return Origin.PYTHON if package in sys.stdlib_module_names and not is_elsewhere else Origin.USER


def _builds_on_ours(package: str) -> bool:
    """Whether it has imported one of our packages, or something from them."""
    ours = [module for name in _OUR_PACKAGES if (module := sys.modules.get(name))]
    public = {id(x) for module in ours for x in vars(module).values() if is_ours(x)}
    public.update(map(id, ours))
    return any(
        not public.isdisjoint(map(id, [*vars(module).values()]))
        for name, module in [*sys.modules.items()]
        if name.partition(".")[0] == package and type(module) is ModuleType
    )


def is_ours(thing: object) -> bool:
    """Whether a class or a function is glassgrad's own."""
    return str(getattr(thing, "__module__", "")).partition(".")[0] in _OUR_PACKAGES


def describe_line(path: str, number: int) -> str:
    """A line of source, with where it is."""
    place = "a notebook cell" if "ipykernel_" in path else path  # its file name is a number
    return f"{place}, line {number}: {linecache.getline(path, number).strip()}".rstrip(": ")


def users_frame() -> FrameType:
    """The innermost running code that is the user's own."""
    frame = sys._getframe()
    while frame.f_back and origin_of(frame.f_globals.get("__name__")) is not Origin.USER:
        frame = frame.f_back
    return frame


def users_line() -> str:
    """Describe the line that it has reached."""
    frame = users_frame()
    return describe_line(frame.f_code.co_filename, frame.f_lineno)
