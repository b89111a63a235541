"""Time glassgrad and its peers. Progress goes to stderr, and the report to stdout as Markdown."""

import argparse
import sys
import traceback
from dataclasses import dataclass, field

from benchmarks import (
    derivatives,
    fairness,
    features,
    fitting,
    report,
    scalars,
    scaling,
    serving,
    startup,
    steps,
)
from benchmarks.report import Outcome
from benchmarks.rows import Figure, Gauge, Race, Row
from benchmarks.timing import FULL, QUICK, Effort, compare

FAMILIES = [steps, fitting, scalars, startup, features, derivatives, serving, scaling, fairness]


@dataclass
class Run:
    effort: Effort
    outcomes: list[Outcome] = field(default_factory=list)
    gauges: dict[str, list[Figure]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def measure(self, rows: list[Row]) -> None:
        jobs: dict[str, list[Race]] = {}
        for row in rows:
            if isinstance(row, Race):
                jobs.setdefault(row.job, []).append(row)
        for job, races in jobs.items():
            try:
                self._race(races)
            except Exception as error:
                self._fail(job, error)
        for row in rows:
            if isinstance(row, Gauge):
                try:
                    self.gauges[row.name] = row.measure()
                    _progress(report.figure_cells(row.name, self.gauges[row.name]))
                except Exception as error:
                    self._fail(row.name, error)

    def _race(self, races: list[Race]) -> None:
        entries = [entry for race in races for entry in (race.ours, *race.peers, *race.beside)]
        seconds = {}
        for name, result in compare(entries, self.effort).items():
            if isinstance(result, Exception):
                self._fail(f"{races[0].job} [{name}]", result)
            else:
                seconds[name] = result
        for race in races:
            outcome = Outcome(race, seconds)
            if race.ours.name in seconds and outcome.timed(race.peers):
                self.outcomes.append(outcome)
                _progress(outcome.cells())

    def _fail(self, name: str, error: Exception) -> None:
        traceback.print_exception(error)
        self.failures.append(f"- **Failed:** {name}: {error!r:.300}")


def _progress(cells: list[str]) -> None:
    print(report.line(cells), file=sys.stderr, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("substring", nargs="*", help="run the rows whose name has any of these")
    parser.add_argument("--list", action="store_true", help="name the rows, and run nothing")
    parser.add_argument("--required", action="store_true", help="only rows with their own target")
    parser.add_argument(
        "--quick", action="store_true", help="one short round, to see that rows run"
    )
    options = parser.parse_args()
    rows = [
        row
        for family in FAMILIES
        for row in family.rows()
        if any(part.lower() in row.name.lower() for part in options.substring or [""])
        and (row.has_own_target or not options.required)
    ]
    if not rows:
        parser.error("no row has such a name; see --list")
    if options.list:
        print(*(row.name for row in rows), sep="\n")
        return 0

    print(report.machine(), end="\n\n", flush=True)
    run = Run(QUICK if options.quick else FULL)
    run.measure(rows)
    print(report.tables(run.outcomes, run.gauges))
    if run.failures:
        print("", *run.failures, sep="\n")
    return 1 if run.failures else 0


if __name__ == "__main__":
    sys.exit(main())
