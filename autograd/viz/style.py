"""The look that all pictures share, and the only way in which text enters DOT.

Blue and orange stay apart under every common colour blindness, and position or line width repeats
what colour says. Each picture has its own white ground, so it reads the same on a dark page.
"""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import graphviz

FONT = "Arial,Liberation Sans,Helvetica,sans-serif"  # the same widths on every system
PAPER = "#ffffff"
INK = "#1b2430"
MUTED = "#566170"
LINE = "#8d97a5"
BLUE, BLUE_TINT = "#0b5cad", "#e6f0fb"
ORANGE, ORANGE_TINT = "#b44a00", "#fff0e0"
GREY_TINT = "#f1f3f6"
SLATE = "#3c4654"  # local derivatives

_LONGEST_LINE = 36  # characters; a longer name wraps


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
        pieces = textwrap.wrap(self.text, wrap) if len(self.text) > wrap else [self.text]
        # Graphviz gives \N and the like a meaning even here, and drops an empty element.
        escaped = "<br/>".join(html.escape(piece).replace("\\", "\\\\") for piece in pieces) or " "
        weighted = f"<b>{escaped}</b>" if self.bold else escaped
        return f'<font color="{self.colour}" point-size="{self.size}">{weighted}</font>'

    def label(self) -> str:
        return f"<{self.markup()}>"


def title(text: str) -> Line:
    return Line(text, size=15, bold=True)


def detail(text: str) -> Line:
    return Line(text, MUTED, size=12)


def table(
    rows: Sequence[Sequence[str]], padding: int = 1, widths: Sequence[float] | None = None
) -> str:
    """A label of rows of markup: centred, or aligned left in columns of at least these widths."""
    align, columns = "center" if widths is None else "left", max(map(len, rows))
    body = ""
    for row in rows:
        body += "<tr>"
        for at, cell in enumerate(row):
            span = columns - at if at == len(row) - 1 else 1  # the last takes the rest of its row
            width = f' width="{sum(widths[at : at + span]):.0f}"' if widths else ""
            body += f'<td align="{align}" balign="{align}" colspan="{span}"{width}>{cell}</td>'
        body += "</tr>"
    return f'<<table border="0" cellspacing="0" cellpadding="{padding}">{body}</table>>'


def canvas(key: Sequence[Line], notes: Sequence[str], **layout: str) -> graphviz.Digraph:
    """An empty graph with a caption: a key to the colours, and notes on what was left out."""
    gap = Line("    ").markup()
    rows = [[gap.join(line.markup(wrap=80) for line in key)]] if key else []
    rows += [[Line(note, INK, size=12).markup(wrap=110)] for note in notes]
    caption = {"label": table([[Line("", size=4).markup()], *rows], padding=2)} if rows else {}
    return graphviz.Digraph(
        graph_attr={"bgcolor": PAPER, "fontname": FONT, "pad": "0.18", **caption, **layout},
        node_attr={"fontname": FONT, "color": LINE},
        edge_attr={"fontname": FONT, "color": LINE, "arrowsize": "0.6"},
    )
