"""The look that all pictures share, and the only way in which text enters DOT.

Blue and orange stay apart under every common colour blindness, and position or line width repeats
what colour says. Each picture has its own white ground, so it reads the same on a dark page.
"""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import graphviz

from autograd.viz.text import printable

FONT = "Arial,Liberation Sans,Helvetica,sans-serif"  # the same widths on every system
PAPER = "#ffffff"
INK = "#1b2430"
MUTED = "#566170"
FAINT = "#6b7684"
LINE = "#8d97a5"
BLUE, BLUE_TINT = "#0b5cad", "#e6f0fb"
ORANGE, ORANGE_TINT = "#b44a00", "#fff0e0"
GREY_TINT = "#f1f3f6"
SLATE = "#3c4654"  # local derivatives
NEGATIVE = "#4d4d4d"  # cells below zero
ALARM = "#e0007a"  # cells that are infinite or NaN

_LONGEST_LINE = 36  # characters; a longer name wraps
_MOST_LINES = 8


class Block(Protocol):
    """Anything that can stand in a table's cell."""

    @property
    def width(self) -> float: ...
    def markup(self) -> str: ...


@dataclass(frozen=True)
class Line:
    """One line of text."""

    text: str
    colour: str = INK
    size: int = 14  # Graphviz measures 12, 14 and 15 truly, and 13 too narrow
    bold: bool = False

    @property
    def width(self) -> float:
        """A guess, in points, for choosing a layout without running Graphviz."""
        return 0.52 * self.size * min(len(self.text), _LONGEST_LINE)

    def markup(self, wrap: int = _LONGEST_LINE) -> str:
        shown = printable(self.text)
        pieces = [shown]
        if len(shown) > wrap:
            pieces = textwrap.wrap(shown, wrap, max_lines=_MOST_LINES, placeholder="…")
        escaped = "<br/>".join(map(_escaped, pieces)) or " "  # Graphviz drops an empty element
        weighted = f"<b>{escaped}</b>" if self.bold else escaped
        return f'<font color="{self.colour}" point-size="{self.size}">{weighted}</font>'

    def label(self) -> str:
        return f"<{self.markup()}>"


def _escaped(piece: str) -> str:
    # Graphviz gives \N and the like a meaning even here, and 2.42 loses a ] at the end of a text.
    return html.escape(piece).replace("\\", "\\\\").replace("]", "&#93;")


@dataclass(frozen=True)
class Beside:
    """Blocks side by side, each in the middle of its room."""

    blocks: Sequence[Block]

    @property
    def width(self) -> float:
        return sum(block.width + 6 for block in self.blocks) - 6

    def markup(self) -> str:
        cells = '<td width="6"></td>'.join(f"<td>{block.markup()}</td>" for block in self.blocks)
        return f'<table border="0" cellspacing="0" cellpadding="0"><tr>{cells}</tr></table>'


@dataclass(frozen=True)
class Above:
    """Blocks one above another, aligned left."""

    blocks: Sequence[Block]

    @property
    def width(self) -> float:
        return max(block.width for block in self.blocks)

    def markup(self) -> str:
        return table([[block.markup()] for block in self.blocks], 0, widths=())


@dataclass(frozen=True)
class Phrase:
    """Texts of different looks on one line."""

    lines: Sequence[Line]

    @property
    def width(self) -> float:
        return sum(line.width + 8 for line in self.lines) - 8

    def markup(self) -> str:
        return Line("  ").markup().join(line.markup() for line in self.lines)


def tint(colour: str, depth: float) -> str:
    """A colour thinned with white: at depth 1 it is itself."""
    channels = (round(255 - depth * (255 - channel)) for channel in bytes.fromhex(colour[1:]))
    return "#" + bytes(channels).hex()


def title(text: str) -> Line:
    return Line(text, size=15, bold=True)


def detail(text: str) -> Line:
    return Line(text, MUTED, size=12)


def faint(text: str) -> Line:
    return Line(text, FAINT, size=12)


def table(
    rows: Sequence[Sequence[str]], padding: int = 1, widths: Sequence[float] | None = None
) -> str:
    """Rows of markup: centred, or aligned left in columns of at least these widths."""
    align, columns = "center" if widths is None else "left", max(map(len, rows))
    body = ""
    for row in rows:
        body += "<tr>"
        for at, cell in enumerate(row):
            span = columns - at if at == len(row) - 1 else 1  # the last takes the rest of its row
            width = f' width="{sum(widths[at : at + span]):.0f}"' if widths else ""
            body += f'<td align="{align}" balign="{align}" colspan="{span}"{width}>{cell}</td>'
        body += "</tr>"
    return f'<table border="0" cellspacing="0" cellpadding="{padding}">{body}</table>'


def label(
    rows: Sequence[Sequence[str]], padding: int = 1, widths: Sequence[float] | None = None
) -> str:
    """A table as the whole label of a card, an arrow or a picture."""
    return f"<{table(rows, padding, widths)}>"


def canvas(key: Sequence[Sequence[Line]], notes: Sequence[str], **layout: str) -> graphviz.Digraph:
    """An empty graph with a caption: a key to the colours, and notes on what was left out."""
    gap = Line("    ").markup()
    rows = [[gap.join(line.markup(wrap=80) for line in row)] for row in key if row]
    rows += [[Line(note, INK, size=12).markup(wrap=110)] for note in notes]
    caption = {"label": label([[Line("", size=4).markup()], *rows], padding=2)} if rows else {}
    return graphviz.Digraph(
        graph_attr={"bgcolor": PAPER, "fontname": FONT, "pad": "0.18", **caption, **layout},
        node_attr={"fontname": FONT, "color": LINE},
        edge_attr={"fontname": FONT, "color": LINE, "arrowsize": "0.6"},
    )
