"""Results as Markdown."""

import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata

from benchmarks.rows import Entry, Figure, Race

PACKAGES = ["numpy", "llvmlite", "jax", "optax", "torch", "scikit-learn", "micrograd"]
MISS = "**miss**"
RACE_HEADS = "Work", "Ours", "Fastest peer", "Its time", "Ratio", "Required", "Aim", "Beside"
GAUGE_HEADS = "Work", "Figures"
MACHINE_HEADS, MACHINE_ROWS = ("Part", "Used"), ("Processor", "BLAS", "Versions")
_SCALES = {
    "s": [(1, " s"), (1e-3, " ms"), (1e-6, " µs")],
    "B": [(1e9, " GB"), (1e6, " MB"), (1e3, " kB")],
}


def shown(value: float, unit: str) -> str:
    if not unit:
        return f"{value:.4g}"
    scales = _SCALES.get(unit, [(1, unit)])
    scale, suffix = next((each for each in scales if abs(value) >= each[0]), scales[-1])
    number = value / scale
    return (f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}") + suffix


@dataclass(frozen=True)
class Outcome:
    race: Race
    seconds: Mapping[str, float]  # by entry name

    @property
    def ours(self) -> float:
        return self.seconds[self.race.ours.name]

    def timed(self, entries: Iterable[Entry]) -> list[tuple[float, str]]:
        return sorted((self.seconds[e.name], e.name) for e in entries if e.name in self.seconds)

    @property
    def ratio(self) -> float:
        return self.timed(self.race.peers)[0][0] / self.ours

    @property
    def missed(self) -> bool:
        return self.ratio < (self.race.target.required or 0)

    def cells(self) -> list[str]:
        seconds, peer = self.timed(self.race.peers)[0]
        beside = [
            f"{name} {shown(time, 's')}: {shown(time / self.ours, 'x')}"
            for time, name in self.timed(self.race.beside)[:1]
        ]
        goals = [self.race.target.required, self.race.target.aim]
        return [
            self.race.name,
            shown(self.ours, "s"),
            peer,
            shown(seconds, "s"),
            shown(self.ratio, "x") + f" {MISS}" * self.missed,
            *(shown(g, "x") if isinstance(g, int | float) else g or "" for g in goals),
            "; ".join(beside),
        ]


def figure_cells(name: str, figures: Sequence[Figure]) -> list[str]:
    def described(figure: Figure) -> str:
        bounds = {"at most": figure.most, "at least": figure.least}.items()
        limit = "".join(f" ({word} {shown(n, figure.unit)})" for word, n in bounds if n is not None)
        value = shown(figure.value, figure.unit)
        return f"{figure.label} {value}{limit}" + f" {MISS}" * figure.missed

    return [name, "; ".join(map(described, figures))]


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def machine() -> list[list[str]]:
    from threadpoolctl import threadpool_info

    blas = [
        f"{pool['internal_api']} {pool['version']}, "
        f"{pool.get('architecture', 'default')} kernel, {pool['num_threads']} threads"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    versions = [f"{package} {metadata.version(package)}" for package in PACKAGES]
    used = [
        f"{_processor()}, {os.cpu_count()} cores, {platform.system()}",
        "; ".join(sorted(blas)),
        f"Python {platform.python_version()}, {', '.join(versions)}",
    ]
    return [list(row) for row in zip(MACHINE_ROWS, used, strict=True)]


def _processor() -> str:
    import llvmlite.binding as llvm

    limit = os.environ.get("GLASSGRAD_CPU")
    return f"{platform.machine()} {llvm.get_host_cpu_name()}" + f" as {limit}" * bool(limit)
