"""What a row of the report is: a race against peers, or a figure with a limit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

Timer: TypeAlias = Callable[[int], float]  # does a job this many times, and returns the seconds


@dataclass(frozen=True)
class Entry:
    """One way to do a job. Of a library's variants, only the quickest in a trial goes on."""

    library: str
    build: Callable[[], Timer]
    variant: str = ""

    @property
    def name(self) -> str:
        return f"{self.library} ({self.variant})" if self.variant else self.library


@dataclass(frozen=True)
class Target:
    """How many times as fast as the fastest peer we must be, and hope to be."""

    required: float | None
    aim: float | str | None


ANYTHING_ELSE = Target(0.8, 2)


@dataclass(frozen=True)
class Race:
    """Our time on a job against its peers'. Races with the same job share their rounds."""

    job: str
    ours: Entry
    peers: Sequence[Entry]
    target: Target = ANYTHING_ELSE
    beside: Sequence[Entry] = ()  # timed and shown, but not held to the target
    fresh_rounds: int = 0  # for entries that start a new process: this many, with no warm-up

    @property
    def name(self) -> str:
        return f"{self.job} [{self.ours.library}]"


@dataclass(frozen=True)
class Figure:
    label: str
    value: float
    unit: str  # "s", "B", "x" or ""
    most: float | None = None
    least: float | None = None

    @property
    def missed(self) -> bool:
        too_high = self.most is not None and not self.value <= self.most
        return too_high or (self.least is not None and not self.value >= self.least)


@dataclass(frozen=True)
class Gauge:
    """Figures that have no peer, such as a first call's time or the growth of memory."""

    name: str
    measure: Callable[[], list[Figure]]


Row: TypeAlias = Race | Gauge


def fresh(library: str, seconds: Callable[[], float]) -> Entry:
    """An entry that times itself, in a new process."""
    return Entry(library, lambda: lambda count: sum(seconds() for _ in range(count)))
