"""What compiling needs of the process: Ctrl-C that works, and safe forks."""

import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from autograd.compiler.capture.tracing import LOCK

_SECONDS_A_FORK_WAITS = 5.0
PREPARING = threading.Lock()  # held while a backend compiles, which runs none of the user's code
_fork = threading.local()


@contextmanager
def never_losing_ctrl_c() -> Iterator[None]:
    """Python drops an interrupt that arrives in a `__del__` or a callback from C. Keep it."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    raised: list[BaseException] = []

    def remember(*arguments: Any) -> None:
        try:
            handler(*arguments)
        except BaseException as interrupt:
            raised.append(interrupt)
            raise

    try:
        signal.signal(signal.SIGINT, remember)
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if raised:
            raise raised[0]


def _before_fork() -> None:
    """Wait for another thread's call, so that the child gets whole steps and a usable LLVM.

    Only for a while, since the user's code in that call may be waiting for this thread.
    """
    _fork.has_lock = LOCK.acquire(timeout=_SECONDS_A_FORK_WAITS)
    while not _fork.has_lock and PREPARING.locked():
        _fork.has_lock = LOCK.acquire(timeout=_SECONDS_A_FORK_WAITS)


def _in_parent() -> None:
    if getattr(_fork, "has_lock", False):
        LOCK.release()


def _in_child() -> None:
    if getattr(_fork, "has_lock", False):
        LOCK.release()
        return
    LOCK._at_fork_reinit()  # type: ignore[attr-defined]
    gc.enable()  # the other thread may have paused it, to compile


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
