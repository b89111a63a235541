"""Keeping rows in a Markdown file: the results as they come, and then `docs/benchmarks.md`.

A section is a `##` heading. Its tables are rewritten, and its prose is left alone.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from autograd import write_whole
from benchmarks.report import line

# By section: each table's heads, and the names of its rows in order.
Layout: TypeAlias = Mapping[str, Mapping[tuple[str, ...], Sequence[str]]]

_TABLES = re.compile(r"(?:^\|.*\n\n?)+", re.MULTILINE)


def read_rows(path: Path) -> dict[str, str]:
    """Each line of the file's tables, by its first cell."""
    text = path.read_text("utf-8") if path.exists() else ""
    return {row[1]: row[0] for row in re.finditer(r"^\| (.*?) \|.*", text, re.MULTILINE)}


def update(path: Path, layout: Layout, new: Mapping[str, str]) -> None:
    """Put these lines into the file. Its other rows stay, if the layout still has them."""
    rows = read_rows(path) | dict(new)
    text = path.read_text("utf-8") if path.exists() else "# Benchmark results\n"
    opening, *sections = re.split(r"^## ", text.rstrip() + "\n\n", flags=re.MULTILINE)
    bodies = dict(section.split("\n", 1) for section in sections)
    for title, tables in layout.items():
        written = ""
        for heads, names in tables.items():
            if lines := [rows[name] for name in names if name in rows]:
                written += "\n".join([line(heads), line(["---"] * len(heads)), *lines]) + "\n\n"
        body = bodies.get(title, "\n")
        start, end = old.span() if (old := _TABLES.search(body)) else (len(body), len(body))
        bodies[title] = body[:start] + written + body[end:]
    text = opening + "".join(f"## {title}\n{body}" for title, body in bodies.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, (text.rstrip() + "\n").encode())
