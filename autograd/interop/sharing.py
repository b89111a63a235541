"""Changing a tensor that other threads may be changing too."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from autograd.mode import NUMPY, current_mode

if TYPE_CHECKING:
    from autograd.tensor import Tensor

_swapping = threading.RLock()  # nothing waits while it is held, so it cannot deadlock
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_swapping.acquire,
        after_in_parent=_swapping.release,
        after_in_child=_swapping.release,
    )


def swap(x: Tensor, part: str, change: Callable[[Any], Any]) -> Any:
    """Replace `x._value` or `x._grad` with `change(old)`, and return `old`.

    If another thread replaces it meanwhile, start over, so that neither change is lost.
    """
    slot = f"_own{part}"
    while True:
        new = change(old := getattr(x, part))
        if current_mode().interpreter is not NUMPY:
            setattr(x, part, new)
            return old
        with _swapping:
            if x._keeper is None and getattr(x, slot) is old:
                setattr(x, slot, new)
                return old
