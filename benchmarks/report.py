"""Results as Markdown."""

import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path

from benchmarks.rows import Entry, Figure, Race

PACKAGES = "glassgrad numpy scipy numba jax optax torch scikit-learn micrograd safetensors".split()  # noqa: SIM905
MISS = "**miss**"
LEGEND = """\
A ratio is the peer's time over ours: above 1, we are faster. Our mode is in brackets. Where the
required ratio is 0.5x, eager mode and the NumPy backend are held to the peers that need no
compiler, and the numba backend to the fastest of all. "Beside" gives our ratio to what a row is
not held to. Of each peer's variants, the one named was the quickest in a trial."""
_SCALES = {
    "s": [(1, " s"), (1e-3, " ms"), (1e-6, " µs")],
    "B": [(1e9, " GB"), (1e6, " MB"), (1e3, " kB")],
}


def shown(value: float, unit: str) -> str:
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
        limit = "" if figure.most is None else f" (at most {shown(figure.most, figure.unit)})"
        value = shown(figure.value, figure.unit)
        return f"{figure.label} {value}{limit}" + f" {MISS}" * figure.missed

    return [name, "; ".join(map(described, figures))]


def line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(map(line, [heads, ["---"] * len(heads), *rows]))


def tables(outcomes: Sequence[Outcome], gauges: Mapping[str, Sequence[Figure]]) -> str:
    parts = []
    if outcomes:
        heads = ["Work", "Ours", "Fastest peer", "Its time", "Ratio", "Required", "Aim", "Beside"]
        worst_first = sorted(outcomes, key=lambda outcome: outcome.ratio)
        parts += [LEGEND, _table(heads, (outcome.cells() for outcome in worst_first))]
    if gauges:
        parts.append(_table(["Work", "Figures"], (figure_cells(*row) for row in gauges.items())))
    return "\n\n".join(parts)


def machine() -> str:
    from threadpoolctl import threadpool_info

    import_module("scipy.linalg")  # it has a BLAS of its own
    blas = [
        f"{pool['internal_api']} {pool['version']} in {Path(pool['filepath']).parent.name}, "
        f"{pool.get('architecture', 'default')} kernel, {pool['num_threads']} threads"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    versions = [f"{package} {metadata.version(package)}" for package in PACKAGES]
    return (
        f"- Machine: {_processor()}, {os.cpu_count()} cores, {platform.system()}\n"
        f"- BLAS: {'; '.join(sorted(blas))}\n"
        f"- Versions: Python {platform.python_version()}, {', '.join(versions)}"
    )


def _processor() -> str:
    import llvmlite.binding as llvm

    return f"{platform.machine()} {llvm.get_host_cpu_name()}"
