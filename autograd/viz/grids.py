"""An array as rows of coloured cells: a grid of its numbers if it is small, and else a heat map.

A grid has a bounded number of cells, so a picture does not grow with the arrays in it.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from autograd.viz import style, text
from autograd.viz.style import Line

Array: TypeAlias = NDArray[Any]
Kind: TypeAlias = Literal["value", "gradient"]

GAP = -1  # the place of a cell that only parts two slices
HUES = {"value": style.BLUE, "gradient": style.ORANGE}
LONGEST_SIDE = 28  # cells
_SHORTEST_SIDE = 8
_MOST_CELLS = 16_000  # in all the heat maps of one picture
_MOST_NUMBERS, _MOST_ROWS, _MOST_COLUMNS = 36, 12, 6  # of an array that is written out
_SHADES = 12


def side_for(count: int) -> int:
    """The most cells along a heat map's side, in a picture with this many of them."""
    return max(_SHORTEST_SIDE, min(LONGEST_SIDE, math.isqrt(_MOST_CELLS // max(count, 1))))


def is_small(shape: tuple[int, ...]) -> bool:
    """Whether every number of such an array is written out."""
    count, rows, columns = _as_slices(shape)
    fits = count * rows <= _MOST_ROWS and columns <= _MOST_COLUMNS
    return fits and count * rows * columns <= _MOST_NUMBERS


def _as_slices(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Any array is a stack of matrices: how many, and their rows and columns."""
    lengths = [length for length in shape if length > 1 or len(shape) <= 2]
    *stack, rows, columns = [1, 1, *lengths]
    return math.prod(stack), rows, columns


@dataclass(eq=False)
class Grid:
    """Where a heat map has fewer cells than the array, each shows the largest of its block."""

    array: Array
    kind: Kind
    digits: int = 4
    side: int = LONGEST_SIDE
    marked: Array | None = None  # a mask of the elements to point out
    extent: int = 84  # points along a heat map's longer side

    def __post_init__(self) -> None:
        self.numbered = is_small(self.array.shape)
        self.slices, rows, columns = _as_slices(self.array.shape)
        self.pooled = max(rows, columns) > self.side
        self.tile = min(rows, self.side), min(columns, self.side)
        height, width = (length + 1 for length in self.tile)  # with a gap
        down, across = (self.side + 1) // height, (self.side + 1) // width
        down, across = (self.slices, 1) if self.numbered else (down, across)
        count = self.slices_shown = min(self.slices, down * across)
        squarest = round(math.sqrt(count * height / width))
        self.across = min(across, count, max(squarest, math.ceil(count / down)))

    @cached_property
    def places(self) -> Array:
        """For each cell, the flat index of the element that it shows."""
        (height, width), (_, rows, columns) = self.tile, _as_slices(self.array.shape)
        down = math.ceil(self.slices_shown / self.across)
        places = np.full((down * (height + 1) - 1, self.across * (width + 1) - 1), GAP)
        stack = self.array.reshape(-1, rows, columns)
        for index in range(self.slices_shown):
            top, left = index // self.across * (height + 1), index % self.across * (width + 1)
            chosen = _largest_of_blocks(stack[index], height, width)
            places[top : top + height, left : left + width] = index * rows * columns + chosen
        return places

    @cached_property
    def numbers(self) -> Array:
        return np.where(self.places == GAP, 0, self.array.flat[self.places]).astype(float)

    @cached_property
    def colours(self) -> Array:
        """A larger number is deeper in colour. Where no sign is written, a negative is grey."""
        finite = np.isfinite(self.numbers)
        numbers = np.where(finite, self.numbers, 0)
        shades = np.rint(numbers / (abs(numbers).max() or 1) * _SHADES).astype(int)
        palest, range_ = 0.05, 0.24 if self.numbered else 0.95  # text needs a pale ground
        hue = HUES[self.kind]
        hues = [hue if self.numbered else style.NEGATIVE] * _SHADES + [hue] * (_SHADES + 1)
        depths = palest + range_ * abs(np.linspace(-1, 1, len(hues)))
        palette = np.array([*map(style.tint, hues, depths)])
        alarm = style.tint(style.ALARM, 0.3 if self.numbered else 1)
        colours = np.where(finite, palette[shades + _SHADES], alarm)
        return np.where(self.places == GAP, style.PAPER, colours)

    @cached_property
    def labels(self) -> Array:
        """What is written in each cell of a small array."""
        written = np.reshape(text.aligned(self.numbers.ravel(), self.digits), self.places.shape)
        return np.where(self.places == GAP, "", written)

    @cached_property
    def sizes(self) -> tuple[list[int], list[int]]:
        """The height of each row and the width of each column, in points."""
        rows, columns = self.places.shape
        if self.numbered:
            width = max(22, math.ceil(6.4 * max(map(len, self.labels.flat))) + 5)
            return [4 if row[0] == GAP else 18 for row in self.places], [width] * columns
        cell = min(12, max(2, self.extent // max(rows, columns)))
        height, width = (max(cell, math.ceil(12 / count)) for count in (rows, columns))
        return [height] * rows, [width] * columns

    @cached_property
    def captions(self) -> list[Line]:
        if self.numbered:
            return []
        return [Line(text.summary(self.array, self.digits), HUES[self.kind], size=12)]

    @property
    def part_shown(self) -> str:
        """Says so if some slices are left out."""
        is_whole = self.slices_shown == self.slices
        return "" if is_whole else f"first {self.slices_shown} of {self.slices:,} slices"

    @property
    def width(self) -> float:
        return max([sum(self.sizes[1]), *(line.width for line in self.captions)])

    def markup(self) -> str:
        heights, widths = self.sizes
        marks = np.zeros(self.places.shape, bool)
        if self.marked is not None:
            marks = Grid(self.marked, self.kind, side=self.side).numbers > 0
        cells = [[f'<td bgcolor="{colour}"' for colour in row] for row in self.colours]
        contents = np.full(marks.shape, "", object)
        if self.numbered:
            for row, column in np.argwhere(self.places != GAP):
                label, is_marked = self.labels[row, column], marks[row, column]
                contents[row, column] = Line(label, HUES[self.kind], 12, is_marked).markup()
                cells[row][column] += f' border="1" color="{style.INK}"' * int(is_marked)
        elif marks.any():  # too small to frame, so a cell is pointed at from the margins
            ticks = ["<td", f'<td bgcolor="{style.INK}"']
            cells = [
                [ticks[int(m.any())], ticks[0], *row] for m, row in zip(marks, cells, strict=True)
            ]
            top = [ticks[int(column.any())] for column in marks.T]
            cells[:0] = [ticks[:1] * 2 + top, ticks[:1] * len(cells[0])]
            heights, widths = [6, 1, *heights], [6, 1, *widths]
            contents = np.full((len(heights), len(widths)), "")
        body = ""
        for row, height in enumerate(heights):
            body += "<tr>"
            for column, width in enumerate(widths):
                size = f' width="{width}"' * (row == 0) + f' height="{height}"' * (column == 0)
                body += f"{cells[row][column]}{size}>{contents[row, column]}</td>"
            body += "</tr>"
        # A link makes Graphviz group the cells in an SVG, where `picture.py` finds them.
        grid = (
            f'<table href="#{self.kind}" border="0" cellspacing="0" cellpadding="0" '
            f'fixedsize="true" width="{sum(widths)}" height="{sum(heights)}">{body}</table>'
        )
        return style.table([[grid], *([line.markup()] for line in self.captions)])


def _largest_of_blocks(matrix: Array, height: int, width: int) -> Array:
    """Cut a matrix into blocks, and give the flat index of each one's largest magnitude or NaN."""
    rows, columns = matrix.shape
    chosen = np.arange(height * width).reshape(height, width)
    if (rows, columns) == (height, width):
        return chosen
    lefts = np.arange(width + 1) * columns // width
    for row, (top, bottom) in enumerate(pairwise(np.arange(height + 1) * rows // height)):
        for column, (left, right) in enumerate(pairwise(lefts.tolist())):
            down, across = divmod(int(abs(matrix[top:bottom, left:right]).argmax()), right - left)
            chosen[row, column] = (top + down) * columns + left + across
    return chosen
