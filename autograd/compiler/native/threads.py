"""The helper threads. Each sleeps in Python, and when woken helps in native code until idle."""

import contextlib
import ctypes
import math
import os
import queue
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from autograd.compiler.native.kernels import driver
from autograd.compiler.native.loading import Function, driver_address, immortal

_MOST_THREADS = 16


def allowed_threads() -> int:
    """How many cores this process may use."""
    limits = [_MOST_THREADS, os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    with contextlib.suppress(ValueError):
        limits.append(int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]))
    with contextlib.suppress(OSError, ValueError):  # a container's share of the machine
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        limits.append(math.ceil(quota / period))
    return min(limit for limit in limits if limit > 0)


class Team:
    """One for the whole process."""

    def __init__(self) -> None:
        self._words = immortal((ctypes.c_int64 * (driver.SLOTS + driver.MOST_PARTS))())
        self.board = ctypes.addressof(self._words)
        self._start_afresh()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        if sys.platform == "win32":
            give_way = ctypes.windll.kernel32.SwitchToThread
        else:
            give_way = ctypes.CDLL(None).sched_yield
        self._words[:] = [0] * len(self._words)
        self._words[driver.YIELD] = ctypes.cast(give_way, ctypes.c_void_p).value or 0
        self._words[driver.PARTS] = self._words[driver.THREADS] = 1
        self._bells: list[queue.SimpleQueue[None]] = []

    def wake(self, threads: int) -> int:
        """Have this many threads ready, counting the caller. Gives the board, without waiting."""
        words = self._words
        if words[driver.THREADS] == threads and words[driver.AWAKE] >= threads - 1:
            return self.board
        words[driver.THREADS] = threads
        while len(self._bells) < threads - 1:
            bell: queue.SimpleQueue[None] = queue.SimpleQueue()
            arguments = (Function(driver_address(driver.write_help)), bell, len(self._bells) + 1)
            self._bells.append(bell)
            with contextlib.suppress(RuntimeError):  # no more threads: the caller does their parts
                threading.Thread(None, self._help, "glassgrad", arguments, daemon=True).start()
        for bell in self._bells[: threads - 1]:
            if bell.empty():
                bell.put(None)
        return self.board

    def _help(
        self, native_help: Callable[..., int], bell: queue.SimpleQueue[None], number: int
    ) -> None:
        while True:
            bell.get()
            native_help(self.board, number, 0)


TEAM = Team()
