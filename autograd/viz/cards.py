"""A card of a flowchart, and what several cards share: their columns and their frames."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

import graphviz

from autograd.tensor import Tensor
from autograd.viz import style
from autograd.viz.style import Block, Line


@dataclass
class Card:
    rows: list[list[Block]]
    fill: str = style.PAPER
    frame: str | None = None  # the title of a box that it shares with other cards

    @property
    def width(self) -> float:
        return 12 + max(44, *(sum(block.width + 4 for block in row) - 4 for row in self.rows))


def card_ids(shown: Iterable[Tensor]) -> dict[Tensor, str]:
    """The id of each card in the SVG. An arrow's is its target's, a hyphen and its position."""
    return {node: f"n{index}" for index, node in enumerate(shown)}


def column_widths(cards: Iterable[Card]) -> list[float] | None:
    """Widths that line up the columns of all cards, if they have columns."""
    rows = [row for card in cards for row in card.rows if len(row) > 1]
    columns = zip_longest(*rows, fillvalue=Line(""))
    return [10 + max(block.width for block in column) for column in columns] or None


def frame_for(index: int, title: str) -> graphviz.Digraph:
    look = {"style": "rounded,dashed", "color": style.LINE, "labeljust": "l", "labelloc": "t"}
    return graphviz.Digraph(
        f"cluster{index}", graph_attr={"label": style.detail(title).label(), **look}
    )
