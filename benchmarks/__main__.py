"""Time glassgrad and its peers. Each row is printed, and kept in a Markdown file, as it ends."""

import argparse
import os
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import groupby
from pathlib import Path

from benchmarks import report, tables
from benchmarks.rows import Gauge, Race, Row
from benchmarks.timing import FULL, QUICK, ROOT, Effort, compare

# The modules that hold rows. Each has a `TITLE` for its section, and a function `rows`.
FAMILIES = [
    *("real_models", "first_calls", "steps", "fitting", "scalars", "scalar_transformer"),
    *("transforms", "estimators", "serving", "features", "derivatives", "scaling", "startup"),
    "accuracy",
]
# Each library reads its own setting, when it loads.
AVX2 = {
    "GLASSGRAD_CPU": "haswell",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512F AVX512CD AVX512_SKX AVX512_ICL AVX512_SPR",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


class Run:
    def __init__(self, effort: Effort, without: Sequence[str]) -> None:
        self.effort, self.without = effort, without
        self.failures: list[str] = []

    def measure(self, rows: Sequence[Row]) -> Iterator[list[str]]:
        """The cells of each row. One that fails is reported, and the rest go on."""
        for _, group in groupby(rows, lambda row: row.job if isinstance(row, Race) else row.name):
            first, *rest = group
            if isinstance(first, Gauge):
                try:
                    yield report.figure_cells(first.name, first.measure())
                except Exception as error:
                    self._fail(first.name, error)
            else:
                yield from self._race([first, *(row for row in rest if isinstance(row, Race))])

    def _race(self, races: list[Race]) -> Iterator[list[str]]:
        peers = [entry for race in races for entry in (*race.peers, *race.beside)]
        entries = [race.ours for race in races]
        entries += [e for e in peers if not any(part in e.name for part in self.without)]
        seconds = {}
        for name, result in compare(entries, self.effort, races[0].fresh_rounds).items():
            if isinstance(result, Exception):
                self._fail(f"{races[0].job} [{name}]", result)
            else:
                seconds[name] = result
        for race in races:
            outcome = report.Outcome(race, seconds)
            if race.ours.name in seconds and outcome.timed(race.peers):
                yield outcome.cells()

    def _fail(self, name: str, error: Exception) -> None:
        traceback.print_exception(error)
        self.failures.append(f"Failed: {name}: {error!r:.300}")


def _all_rows() -> tuple[list[Row], tables.Layout]:
    rows: list[Row] = []
    layout: dict[str, dict[tuple[str, ...], list[str]]] = {
        "Machine": {report.MACHINE_HEADS: list(report.MACHINE_ROWS)}
    }
    for family in (import_module(f"benchmarks.{name}") for name in FAMILIES):
        for row in family.rows():
            rows.append(row)
            heads = report.RACE_HEADS if isinstance(row, Race) else report.GAUGE_HEADS
            layout.setdefault(family.TITLE, {}).setdefault(heads, []).append(row.name)
    return rows, layout


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("substring", nargs="*", help="run the rows whose name has any of these")
    add("--list", action="store_true", help="name the rows, and run nothing")
    add("--quick", action="store_true", help="one short round, to see that rows run and agree")
    add("--without", action="append", default=[], metavar="PEER", help="such as torch.compile")
    add("--avx2", action="store_true", help="limit every library to AVX2 instructions")
    add("--output", type=Path, help="the results file; by default, in build/")
    add("--publish", action="store_true", help="copy the results file into docs/benchmarks.md")
    return parser


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if options.avx2 and not AVX2.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | AVX2)
    is_trial = options.quick or bool(options.without)
    name = "benchmarks" + "-avx2" * options.avx2 + "-trial" * is_trial
    output = options.output or ROOT / "build" / f"{name}.md"
    rows, layout = _all_rows()
    parts = [part.lower() for part in options.substring or [""]]
    if not (rows := [row for row in rows if any(part in row.name.lower() for part in parts)]):
        parser.error("no row has such a name; see --list")
    if options.list:
        print(*(row.name for row in rows), sep="\n")
        return 0
    if options.publish:
        if is_trial or not output.exists():
            parser.error(f"--publish needs the results of a full measurement, and not {output}")
        tables.update(ROOT / "docs/benchmarks.md", layout, tables.read_rows(output))
        return 0

    start, run = time.perf_counter(), Run(QUICK if options.quick else FULL, options.without)
    tables.update(output, layout, {cells[0]: report.line(cells) for cells in report.machine()})
    for cells in run.measure(rows):
        tables.update(output, layout, {cells[0]: report.line(cells)})
        print(f"{time.perf_counter() - start:4.0f} s {report.line(cells)}", flush=True)
    print(*run.failures, f"The tables are in {output}", sep="\n")
    return 1 if run.failures else 0


if __name__ == "__main__":
    sys.exit(main())
