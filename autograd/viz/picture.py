"""A finished picture, and the one place where Graphviz is run."""

import base64
import functools
import html
import os
import re
import shutil
import threading
from collections import defaultdict
from pathlib import Path
from types import ModuleType

import graphviz

from autograd.errors import import_extra
from autograd.interop.files import write_whole
from autograd.viz.style import FONT

PAGE_WIDTH = 900  # pixels, as in a notebook
SMALLEST_SCALE = 0.7  # below this the text is too small to read
_SQUEEZED = 0.62  # how far a narrow window may shrink a picture before it scrolls
_SCROLLING_SCALE = 0.9
_TALLEST, _WINDOW_HEIGHT = 1500, 720  # pixels: a taller picture scrolls in a window
_PNG_DPI = 192
_LONGEST_PNG_SIDE = 16_000  # pixels

_ARRAY = re.compile(r'<g id="a_[^"]*"><a [^>]*href="#(\w+)"[^>]*>(.*?)</a>\s*</g>', re.DOTALL)
_CELL = re.compile(r'<polygon fill="(#\w+)" stroke="(?:none|transparent)" points="([^"]*)"/>\n')

_graphviz_in_use = threading.Lock()  # as a library, it keeps its work in global variables
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_graphviz_in_use.acquire,
        after_in_parent=_graphviz_in_use.release,
        after_in_child=_graphviz_in_use.release,
    )


def render(source: str, format: str) -> bytes:
    """Lay out DOT with pygraphviz, which has Graphviz inside it, or else with a `dot` program."""
    try:
        with _graphviz_in_use:
            return bytes(_pygraphviz().AGraph(string=source).draw(format=format, prog="dot"))
    except ImportError:
        if shutil.which("dot") is None:
            raise
    return bytes(graphviz.pipe("dot", format, source.encode(), quiet=True))


@functools.cache
def _pygraphviz() -> ModuleType:
    module = import_extra("pygraphviz", "Without Graphviz's dot program, laying out a picture")
    # Its own old fontconfig warns, from C and once, about a newer system's settings.
    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        module.AGraph(string="graph { a }").draw(format="svg", prog="dot")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    return module


class Picture:
    """A drawing that shows itself in a notebook. `source` is its DOT, and needs no Graphviz."""

    def __init__(self, source: str, description: str) -> None:
        self.source = source
        self._description = description

    @functools.cached_property
    def svg(self) -> str:
        """The picture as SVG text, sized to fit a page."""
        drawn = render(self.source, "svg").decode()
        drawn = re.sub(r"<!--.*?-->\n|<title>.*?</title>\n", "", drawn, flags=re.DOTALL)
        # Said once at the top, and not on every line, these make notebooks a quarter smaller.
        shared = f'xml:space="preserve" font-family="{FONT}"'
        drawn = re.sub(r' (xml:space|font-family)="[^"]*"', "", drawn)
        drawn = _ARRAY.sub(_joined_cells, drawn)
        width, height = svg_size(drawn)
        scale = page_scale(width)
        opening = f'<svg width="{width * scale:.0f}" height="{height * scale:.0f}" {shared} '
        return opening + drawn[drawn.index("viewBox") :]

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write an .svg, .png, .pdf or .dot file, and return its path."""
        path = Path(path)
        match path.suffix.lower():
            case ".svg":
                content = self.svg.encode()
            case ".dot" | ".gv":
                content = self.source.encode()
            case ".pdf":
                content = render(re.sub(r' href="#\w+"', "", self.source), "pdf")
            case ".png":
                dpi = min(_PNG_DPI, 72 * _LONGEST_PNG_SIDE // max(svg_size(self.svg)))
                content = render(self.source.replace("{", f"{{ dpi={dpi};", 1), "png")
            case _:
                raise ValueError(f"cannot save {path.name!r}: end it in .svg, .png, .pdf or .dot")
        write_whole(path, content)
        return path

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        """An image that fits its column while it can be read, and then scrolls.

        A notebook that is not trusted shows no SVG output, but does show this.
        """
        width, height = svg_size(self.svg)
        scale, data = page_scale(width), base64.b64encode(self.svg.encode()).decode()
        least = _SQUEEZED
        if width * scale > PAGE_WIDTH + 1:  # it scrolls in any case, so it may as well be legible
            least = scale = _SCROLLING_SCALE
        window = f";max-height:{_WINDOW_HEIGHT}px" if height * scale > _TALLEST else ""
        size = f"width:100%;min-width:{width * least:.0f}px;max-width:{width * scale:.0f}px"
        return (
            f'<div style="overflow:auto{window}"><img alt="{html.escape(self._description)}" '
            f'style="{size};margin:0" src="data:image/svg+xml;base64,{data}"></div>'
        )

    def __repr__(self) -> str:
        return f"<Picture of {self._description}>"


def _joined_cells(array: re.Match[str]) -> str:
    """An array's cells as one path for each colour, which takes a sixth of the room."""
    kind, drawn = array.groups()
    paths: defaultdict[str, str] = defaultdict(str)
    for colour, points in _CELL.findall(drawn):
        corners = [float(number) for number in re.split("[ ,]", points)]
        xs, ys = corners[::2], corners[1::2]
        width, height = max(xs) - min(xs), max(ys) - min(ys)
        paths[colour] += f"M{min(xs):g} {min(ys):g}h{width:g}v{height:g}h-{width:g}z"
    cells = "".join(f'<path fill="{colour}" d="{path}"/>' for colour, path in paths.items())
    return f'<g class="array {kind}" shape-rendering="crispEdges">{cells}{_CELL.sub("", drawn)}</g>'


def page_scale(width: float) -> float:
    """How far a picture is shrunk to fit a page."""
    return max(min(1, PAGE_WIDTH / width), SMALLEST_SCALE)


def svg_size(svg: str) -> tuple[float, float]:
    """The width and height that Graphviz laid out."""
    width, height = svg.partition('viewBox="')[2].partition('"')[0].split()[2:]
    return float(width), float(height)
