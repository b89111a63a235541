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
    size: float = 13.5
    bold: bool = False

    @property
    def width(self) -> float:
        """A guess, in points, for choosing a layout without running Graphviz."""
        return 0.54 * self.size * min(len(self.text), _LONGEST_LINE)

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


def table(rows: Sequence[Sequence[str]], padding: int = 1, align: str = "center") -> str:
    """A label made of rows of markup. The last cell of a short row takes the rest of it."""
    columns = max(map(len, rows))
    gap = '<td width="8"></td>'
    body = ""
    for *cells, last in rows:
        body += "<tr>" + "".join(f'<td align="{align}">{cell}</td>{gap}' for cell in cells)
        span = 2 * (columns - len(cells)) - 1
        body += f'<td align="{align}" balign="{align}" colspan="{span}">{last}</td></tr>'
    return f'<<table border="0" cellspacing="0" cellpadding="{padding}">{body}</table>>'


def canvas(key: Sequence[Line], notes: Sequence[str], **layout: str) -> graphviz.Digraph:
    """An empty graph with a caption: a key to the colours, and notes on what was left out."""
    gap = Line("    ").markup()
    rows = [[gap.join(line.markup(wrap=80) for line in key)]] if key else []
    rows += [[Line(note, INK, size=12).markup(wrap=90)] for note in notes]
    caption = {"label": table([[Line("", size=4).markup()], *rows], padding=2)} if rows else {}
    return graphviz.Digraph(
        graph_attr={"bgcolor": PAPER, "fontname": FONT, "pad": "0.18", **caption, **layout},
        node_attr={"fontname": FONT, "color": LINE},
        edge_attr={"fontname": FONT, "color": LINE, "arrowsize": "0.6"},
    )
