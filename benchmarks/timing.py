"""How things are timed: in alternating rounds, or in a process of their own."""

import gc
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.rows import Entry, Timer

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Effort:
    rounds: int
    seconds: float  # the length of one contestant's round, unless a single call takes longer


FULL, QUICK = Effort(5, 0.04), Effort(1, 0.002)


def calling(
    function: Callable[..., Any],
    arguments: Iterable[tuple[Any, ...]] = ((),),
    wait: Callable[[Any], object] = lambda result: None,
) -> Timer:
    """Times `function` on each of `arguments` in turn. `wait` gets a round's last result."""
    endless = cycle(arguments)

    def timer(count: int) -> float:
        start = time.perf_counter()
        for each in islice(endless, count):
            result = function(*each)
        wait(result)
        del result  # freeing it is part of the job
        return time.perf_counter() - start

    return timer


def compare(
    entries: Iterable[Entry], effort: Effort, fresh_rounds: int = 0
) -> dict[str, float | Exception]:
    """The median seconds per call of each library's quickest variant, or why an entry failed."""
    failures: dict[str, float | Exception] = {}
    quickest: dict[str, tuple[float, str, Timer]] = {}
    for entry in {entry.name: entry for entry in entries}.values():
        try:
            timer = entry.build()
            gc.collect()
            gc.freeze()  # otherwise the collector would walk every library's objects
            seconds = math.inf if fresh_rounds else _trial(timer, effort)
        except Exception as error:
            failures[entry.name] = error
            continue
        if entry.library not in quickest or seconds < quickest[entry.library][0]:
            quickest[entry.library] = seconds, entry.name, timer

    rounds: dict[str, list[float]] = {name: [] for _, name, _ in quickest.values()}
    for _ in range(min(effort.rounds, fresh_rounds or effort.rounds)):
        for seconds, name, timer in quickest.values():
            try:
                rounds[name].append(_round(timer, seconds, effort))
            except Exception as error:
                failures[name] = error
    return {name: statistics.median(times) for name, times in rounds.items() if times} | failures


def _round(timer: Timer, seconds: float, effort: Effort) -> float:
    """The seconds per call, given an estimate of them."""
    count = max(round(effort.seconds / seconds), 1 if seconds > 0.03 else 3)
    _settle()
    if seconds < 0.03:
        timer(max(count // 8, 1))  # wakes its threads and refills the caches
    return timer(count) / count


def _trial(timer: Timer, effort: Effort) -> float:
    """Warm the timer up, and estimate the seconds per call."""
    _settle()
    timer(1)
    count = 1
    while (seconds := timer(count)) < effort.seconds / 4:
        count *= 3
    return (seconds if seconds > 0.03 else min(seconds, timer(count), timer(count))) / count


def _settle() -> None:
    """Clear the last contestant's garbage, and wait until its threads have stopped spinning."""
    gc.collect()
    for _ in range(30):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def run_python(code: str, environment: Mapping[str, str] | None = None) -> Any:
    """Run code in a new interpreter, and return the JSON that it prints."""
    _settle()
    process = subprocess.run(
        [sys.executable, "-c", code],
        cwd=ROOT,
        env={**os.environ, **(environment or {})},
        capture_output=True,
        text=True,
    )
    if process.returncode:
        raise RuntimeError(f"exit code {process.returncode}: {process.stderr}")
    return json.loads(process.stdout)


def in_new_process(function: Callable[..., Any], *arguments: Any, **environment: str) -> Any:
    """Call a module's function with plain arguments, where nothing else is loaded or compiled."""
    name = function.__name__
    imports = f"import json; from {function.__module__} import {name}"
    return run_python(f"{imports}; print(json.dumps({name}(*{arguments!r})))", environment)


def with_cold_cache(function: Callable[..., Any], *arguments: Any) -> Any:
    with TemporaryDirectory() as cache:
        return in_new_process(function, *arguments, GLASSGRAD_CACHE=cache)
