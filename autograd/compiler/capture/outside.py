"""Calls that leave the state which we can follow: to `print`, a clock, a file, another library."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any

from autograd.errors import CompileError
from autograd.interop.origins import Origin, describe_line, origin_of


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# These packages only compute, apart from the functions whose names begin as below.
_COMPUTING = _words(
    "abc bisect builtins cmath collections contextlib contextvars copy copyreg ctypes dataclasses "
    "decimal enum fractions frozen_importlib functools heapq importlib itertools math numbers "
    "numpy operator re sre statistics string types typing weakref weakrefset"
)
_HAVE_EFFECTS = {
    "builtins": _words("breakpoint eval exec globals input open print"),
    "numpy": _words("dump fromfile genfromtxt load memmap save set_ seterr tofile"),
}
# These give another answer each time, though nothing in Python has changed.
_READ_THE_WORLD = {
    "builtins": _words("eval exec globals input"),
    "datetime": _words("now today utcnow"),
    "numpy": _words("fromfile genfromtxt load memmap"),
    "os": _words("getenv"),
    "pandas": _words("read_"),
    "posix": _words("get listdir stat times urandom"),
    "queue": _words("get"),
    "random": _words("SystemRandom"),
    "secrets": ("",),
    "time": _words("clock ctime gmtime localtime monotonic perf process strftime thread time"),
    "uuid": _words("uuid1 uuid4 uuid6 uuid7"),
    **dict.fromkeys(("io", "pathlib"), _words("read")),
    **dict.fromkeys(("json", "pickle"), _words("load")),
}


def _is_listed(table: dict[str, tuple[str, ...]], module: str, name: str) -> bool:
    prefixes = table.get(module.partition(".")[0].lstrip("_"), ())
    return name != "loads" and any(part.startswith(prefixes) for part in name.split("."))


def only_computes(module: str, name: str) -> bool:
    """Whether this function of a library is known to depend on its arguments alone."""
    return (
        module.partition(".")[0].lstrip("_") in _COMPUTING
        and not _is_listed(_HAVE_EFFECTS, module, name)
        and not module.startswith("numpy.random")
    )


def home_of(thing: Any) -> tuple[str, str]:
    """The module that defines a function or a class, and its name there."""
    holder = getattr(thing, "__self__", None)
    if hasattr(thing, "__globals__"):  # a wrapper can borrow `__module__`, but not the globals
        module = thing.__globals__.get("__name__")
    elif holder is not None and not isinstance(holder, ModuleType):
        kinds = (holder if isinstance(holder, type) else type(holder)).__mro__
        module = next((x for x in kinds if thing.__name__ in vars(x)), object).__module__
    else:
        module = getattr(thing, "__module__", None) or type(thing).__module__
    return str(module), str(getattr(thing, "__name__", ""))


class _Stop(BaseException):
    """Not an `Exception`, which the function might catch."""


@contextmanager
def refusing_calls(*, with_effects: bool) -> Iterator[None]:
    """Stop the user's code just before it reads the world, or if so asked, may change it."""
    is_users: dict[Any, bool] = {}

    def watch(frame: FrameType, event: str, function: Any) -> None:
        caller = frame if event == "c_call" else frame.f_back if event == "call" else None
        if caller is None:
            return
        place = caller.f_globals.get("__name__")
        if place not in is_users:
            is_users[place] = origin_of(place) is Origin.USER
        if not is_users[place]:
            return
        if event == "call":
            module, name = str(frame.f_globals.get("__name__")), frame.f_code.co_qualname
        else:
            module, name = home_of(function)
        if origin_of(module) in (Origin.OURS, Origin.USER):
            return
        if _is_listed(_READ_THE_WORLD, module, name):
            reason = "whose answer may differ each time. Call it outside, and pass the result in"
        elif with_effects and not only_computes(module, name):
            reason = "which may have effects that a compiled program would not repeat"
        else:
            return
        title = name if module == "builtins" else f"{module.lstrip('_')}.{name}"
        line = describe_line(caller.f_code.co_filename, caller.f_lineno)
        raise _Stop(f"the function calls `{title}`, {reason}:\n  {line}")

    profiler: Any = sys.getprofile()
    try:
        sys.setprofile(watch)
        yield
    except _Stop as stop:
        raise CompileError(*stop.args) from None
    finally:
        sys.setprofile(profiler if callable(profiler) else None)
        if hasattr(profiler, "enable"):  # cProfile, before Python 3.12
            profiler.enable()
