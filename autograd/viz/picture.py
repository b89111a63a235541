"""A finished picture, and the one place where Graphviz is run."""

import base64
import functools
import html
import os
import re
import shutil
from pathlib import Path
from types import ModuleType

import graphviz

from autograd.errors import import_extra
from autograd.viz.style import FONT

PAGE_WIDTH = 900  # pixels, as in a notebook
SMALLEST_SCALE = 0.7  # below this the text is too small to read
_NARROW_PAGE = 700
_PNG_DPI = 192
_LONGEST_PNG_SIDE = 16_000  # pixels


def render(source: str, format: str) -> bytes:
    """Lay out DOT with pygraphviz, which has Graphviz inside it, or else with a `dot` program."""
    try:
        pygraphviz = _pygraphviz()
    except ImportError:
        if shutil.which("dot") is None:
            raise
        return bytes(graphviz.pipe("dot", format, source.encode(), quiet=True))
    return bytes(pygraphviz.AGraph(string=source).draw(format=format, prog="dot"))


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
                content = render(self.source, "pdf")
            case ".png":
                dpi = min(_PNG_DPI, 72 * _LONGEST_PNG_SIDE // max(svg_size(self.svg)))
                content = render(self.source.replace("{", f"{{ dpi={dpi};", 1), "png")
            case _:
                raise ValueError(f"cannot save {path.name!r}: end it in .svg, .png, .pdf or .dot")
        path.write_bytes(content)
        return path

    def _repr_svg_(self) -> str:
        return self.svg

    def image_tag(self) -> str:
        """The picture as an HTML image, which shrinks to fit whatever holds it."""
        data = base64.b64encode(self.svg.encode()).decode()
        return (
            f'<img alt="{html.escape(self._description)}" style="max-width:100%;max-height:100%" '
            f'src="data:image/svg+xml;base64,{data}">'
        )

    def _repr_html_(self) -> str | None:
        # An exported notebook crops an SVG that is wider than its column.
        return self.image_tag() if svg_size(self.svg)[0] > _NARROW_PAGE else None

    def __repr__(self) -> str:
        return f"<Picture of {self._description}>"


def page_scale(width: float) -> float:
    """How far a picture is shrunk to fit a page."""
    return max(min(1, PAGE_WIDTH / width), SMALLEST_SCALE)


def svg_size(svg: str) -> tuple[float, float]:
    """The width and height that Graphviz laid out."""
    width, height = svg.partition('viewBox="')[2].partition('"')[0].split()[2:]
    return float(width), float(height)
