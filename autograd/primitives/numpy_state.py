"""NumPy's settings while the engine computes. A first reading can skip them.

To broadcast, NumPy first copies rows into a buffer, unless that is too short to hold two. So a
short buffer saves a third of the time on long rows.
"""

from collections.abc import Callable
from contextvars import Context
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
R = TypeVar("R")
_SHORT_BUFFER = 1024

# NumPy keeps its settings in a context variable. `errstate` would build their value on every call.
_prepared = Context()
_prepared.run(np.seterr, all="ignore")
(_settings,) = _prepared
_prepared.run(np.setbufsize, _SHORT_BUFFER)
_quiet = _prepared[_settings]


def quietly(function: Callable[P, R]) -> Callable[P, R]:
    """Run with a short buffer, and with no warning about infinities or NaNs."""

    @wraps(function)
    def quiet_function(*args: P.args, **kwargs: P.kwargs) -> R:
        token = _settings.set(_quiet)
        try:
            return function(*args, **kwargs)
        finally:
            _settings.reset(token)

    return quiet_function


def with_short_buffer(function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    with np.errstate():  # it puts the buffer's size back
        np.setbufsize(_SHORT_BUFFER)
        return function(*args, **kwargs)
