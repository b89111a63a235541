"""How time and memory grow when a job is ten times the size."""

import re
import resource
import sys
import tracemalloc
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.rows import Figure

LINEAR = 15  # ten times, with room for noise and for outgrowing the processor's caches


def peak_memory(job: Callable[[], object]) -> int:
    """The most bytes that Python and NumPy held at once for the job."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def resident_memory() -> int:
    import psutil

    return int(psutil.Process().memory_info().rss)


def peak_resident_memory() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, `ru_maxrss` starts from the size of the process that started this one.
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def growth(usual: Sequence[float], tenfold: Sequence[float]) -> list[Figure]:
    """Figures from two pairs of seconds and bytes."""
    figures = []
    for label, unit, small, large in zip(("time", "memory"), "sB", usual, tenfold, strict=True):
        figures.append(Figure(label, small, unit))
        figures.append(Figure("then", large, unit))
        figures.append(Figure("growth", large / small, "x", LINEAR))
    return figures
