"""The textbook view of a model: a circle for each unit, and a line for each weight."""

from collections.abc import Iterator
from itertools import pairwise

import graphviz
import numpy as np

from autograd.viz import style, text
from autograd.viz.picture import Picture
from autograd.viz.style import Line
from autograd.viz.wiring import Column

MOST_COLUMNS = 10
_MOST_UNITS = 16  # in one column
_MOST_LABELLED = 3  # units in the widest column, for the weights to be written on their lines
_WIDEST = 800  # points between the first column and the last


class Neurons:
    """Places are in points, with the middle of each column at height 0."""

    def __init__(self, columns: list[Column], digits: int) -> None:
        self.columns, self.digits = columns, max(digits - 2, 1)
        self.rows = [_rows(column.width) for column in columns]
        tallest = max(map(len, self.rows))
        self.step = min(280, _WIDEST / (len(columns) - 1))
        self.labelled = tallest <= _MOST_LABELLED and self.step >= 190
        self.pitch = 116 if self.labelled else min(56, 420 / tallest)
        self.diameter = 50 if self.labelled else self.pitch * 0.72
        self.top = (tallest - 1) / 2 * self.pitch + self.diameter / 2

    def picture(self) -> Picture:
        wires = sorted(self._wires(), key=lambda wire: abs(wire[0]))  # the strong ones on top
        finite = [abs(weight) for weight, *_ in wires if np.isfinite(weight)]
        largest = max(finite, default=0) or 1.0
        key = [
            Line("━ positive weight", style.BLUE),
            Line("━ negative weight", style.ORANGE),
            Line(f"width: its size, up to {text.number(max(finite, default=0), 3)}", style.MUTED),
        ]
        graph = style.canvas(
            [key],
            self._notes(),
            layout="neato",
            inputscale="72",
            splines="false",
            outputorder="edgesfirst",
        )
        graph.node_attr.update(shape="plain", pin="true")
        for at in range(len(self.columns)):
            self._add_column(graph, at)
        for weight, at, row, source in wires:
            self._add_wire(graph, weight, largest, (at - 1, source), (at, row))
        self._add_skips(graph)
        sizes = "-".join(str(column.width) for column in self.columns)
        return Picture(graph.source, f"a {sizes} network")

    def _place(self, at: int, row: int | None) -> tuple[float, float]:
        rows = self.rows[at]
        return at * self.step, ((len(rows) - 1) / 2 - rows.index(row)) * self.pitch

    def _wires(self) -> Iterator[tuple[float, int, int, int]]:
        for at, (sources, rows) in enumerate(pairwise(self.rows), 1):
            for row in rows:
                for source in sources:
                    if row is not None and source is not None:
                        weight = float(self.columns[at].weights[row, source])
                        if not np.isnan(weight):
                            yield weight, at, row, source

    def _add_column(self, graph: graphviz.Digraph, at: int) -> None:
        column = self.columns[at]
        circle = {"shape": "circle", "fixedsize": "shape", "width": f"{self.diameter / 72:.3f}"}
        look = {"style": "filled", "color": style.INK, "penwidth": "1.3", "margin": "0"}
        for row in self.rows[at]:
            position = _position(*self._place(at, row))
            if row is None:
                graph.node(f"gap{at}", style.title("⋮").label(), pos=position)
                continue
            fill = style.PAPER if at else style.GREY_TINT
            label = self._inside(at, row)
            graph.node(f"u{at}_{row}", label, pos=position, fillcolor=fill, **circle, **look)

        kind = "input" if at == 0 else "output" if at == len(self.columns) - 1 else "unit"
        steps = [text.printable(name) for name in column.after if name != "Identity"]
        lines = [style.title(text.counted(column.width, kind))]
        lines += map(style.detail, steps if len(steps) <= 4 else [*steps[:3], "…"])
        below = _position(at * self.step, -self.top - 12 - 8.5 * len(lines))
        graph.node(f"caption{at}", style.label([[line.markup()] for line in lines]), pos=below)

    def _inside(self, at: int, row: int) -> str:
        if at == 0 and self.diameter >= 30:
            return Line("x" + text.lowered(row + 1), size=15).label()
        biases = self.columns[at].biases
        if not self.labelled or biases is None or np.isnan(biases[row]):
            return ""
        bias = Line(text.number(biases[row], self.digits), size=12)
        return style.label([[Line("bias", style.MUTED, size=11).markup()], [bias.markup()]], 0)

    def _add_wire(
        self, graph: graphviz.Digraph, weight: float, largest: float, *ends: tuple[int, int]
    ) -> None:
        strength = min(abs(weight) / largest, 1)
        colour = style.ORANGE if weight < 0 else style.BLUE
        thickest = 7 if self.labelled else self.diameter / 6
        opacity = 220 if self.labelled else round(60 + 170 * strength)
        tail, head = (f"u{at}_{row}" for at, row in ends)
        width = f"{0.3 + thickest * strength:.2f}"
        graph.edge(tail, head, dir="none", color=f"{colour}{opacity:02x}", penwidth=width)
        if self.labelled:
            start, end = (np.array(self._place(*place)) for place in ends)
            # Lines are furthest apart near the taller column, before any of them cross.
            left, right = (self.columns[at].width for at, _ in ends)
            share = 0.5 if min(left, right) == 1 else 0.24 if left >= right else 0.76
            graph.node(
                f"{tail}_{head}",
                style.label([[Line(text.number(weight, self.digits), colour).markup()]], 2),
                pos=_position(*start + share * (end - start)),
                style="filled",
                fillcolor=style.PAPER,
            )

    def _add_skips(self, graph: graphviz.Digraph) -> None:
        """A bracket over the columns that a skip connection passes, above any that it spans."""
        levels = [0] * len(self.columns)
        for at, column in enumerate(self.columns):
            for index, (source, label) in enumerate(column.skips):
                start = self.columns.index(source)
                levels[start:at] = [max(levels[start:at]) + 1] * (at - start)
                height = self.top + 26 * levels[start]
                # Side by side, where one skip ends at the column from which the next one starts.
                left, right = start * self.step + 5 * bool(source.skips), at * self.step
                right -= 5 * any(column is s for other in self.columns for s, _ in other.skips)
                feet = [self._place(end, 0)[1] + self.diameter / 2 + 3 for end in (start, at)]
                corners = [(left, feet[0]), (left, height), (right, height), (right, feet[1])]
                ids = [f"skip{at}_{index}_{corner}" for corner in range(4)]
                for id, corner in zip(ids, corners, strict=True):
                    graph.node(id, "", pos=_position(*corner), shape="point", width="0.01")
                for tail, head in pairwise(ids):
                    arrow = "forward" if head == ids[-1] else "none"
                    graph.edge(
                        tail, head, dir=arrow, color=style.INK, penwidth="1.5", arrowsize="0.8"
                    )
                above = _position((left + right) / 2, height + 10)
                graph.node(f"skip{at}_{index}", Line(f"+ {label}").label(), pos=above)

    def _notes(self) -> list[str]:
        notes = []
        if any(None in rows for rows in self.rows):
            notes.append(
                f"Cut to fit: a layer of over {_MOST_UNITS} units shows its first and last."
            )
        return notes


def _rows(width: int) -> list[int | None]:
    """The units to show. None stands for those left out."""
    if width <= _MOST_UNITS:
        return list(range(width))
    half = _MOST_UNITS // 2 - 1
    return [*range(half), None, *range(width - half, width)]


def _position(x: float, y: float) -> str:
    return f"{x:.1f},{y:.1f}"
