"""Cards joined by arrows: which way they run, how many can be read, and their DOT."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import graphviz
import numpy as np

from autograd.tensor import Tensor
from autograd.viz import cutting, grids, style, text
from autograd.viz.cards import Card, card_ids, column_widths, frame_for
from autograd.viz.cutting import Arrow
from autograd.viz.grids import Grid, Kind
from autograd.viz.picture import PAGE_WIDTH, Picture
from autograd.viz.selection import Selection
from autograd.viz.style import Block, Line
from autograd.viz.survey import Survey

MOST_CARDS = 60  # unless the user asks for more
CARD_LIMIT = 1000
_CUT_TO = 20  # cards: a part of a graph is no better for being long
_FEWEST_CARDS = 8
_PATH_ENDS = 10  # cards, of a highlighted path that is too long to show
_WIDEST = PAGE_WIDTH / 0.76  # points: shrunk to a page, the smallest text is still 9 pixels high


@dataclass
class Flowchart:
    """A graph as cards. Subclasses say what a card and an arrow stand for."""

    preferred_direction: ClassVar[str] = "right"
    heat_map_extent: ClassVar[int] = 84  # points

    survey: Survey
    digits: int = 4
    gradients: bool = True
    highlighted: Selection | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.on_path = set(self.highlighted.onwards(self.survey) if self.highlighted else ())
        self.arrows = self.find_arrows()
        output = self.survey.output
        start = self.home(self.highlighted.node) if self.highlighted else output
        self.path = cutting.shortest_path(self.arrows, start, output, self.on_path)
        self.side = grids.LONGEST_SIDE
        self._blocks: dict[tuple[Tensor, int], list[Block]] = {}

    def find_arrows(self) -> dict[Tensor, list[Arrow]]:
        """For each tensor that has a card, in topological order, the arrows into it."""
        raise NotImplementedError

    def card(self, node: Tensor, direction: str) -> Card:
        raise NotImplementedError

    def home(self, tensor: Tensor) -> Tensor:
        """The tensor on whose card this one shows."""
        return tensor

    def listed(self, node: Tensor) -> list[Tensor]:
        """The tensors whose numbers are on a card."""
        return [node]

    def arrow_label(self, node: Tensor, arrow: Arrow, direction: str) -> list[Line]:
        return []

    @cached_property
    def has_spine(self) -> bool:
        """Whether the longest way should run straight. Wide cards would drift off the page."""
        return bool(self._array_shapes(self.arrows))

    @cached_property
    def straight(self) -> dict[str, set[tuple[Tensor, Tensor]]]:
        """For each direction, the ends of the arrows that others should bend around."""
        if len(self.path) > 1 and len(self.arrows) > MOST_CARDS:  # little else will show
            return {direction: set(pairwise(self.path)) for direction in ("right", "down")}
        found: set[tuple[Tensor, Tensor]] = set()
        lengths: dict[Tensor, float] = {}  # of the longest way to each card
        for node, arrows in self.arrows.items() if self.has_spine else ():
            lengths[node] = 1 - 0.5 * (node in self.survey.parameters)
            if arrows:
                source = max((source for source, _ in arrows), key=lengths.__getitem__)
                lengths[node] += lengths[source]
                found.add((source, node))
        return {"right": set(), "down": found}

    @cached_property
    def set_back(self) -> set[Tensor]:
        """Inputs that several weights multiply. In a column of their own, arrows do not tangle."""
        meetings: Counter[Tensor] = Counter()
        for arrows in self.arrows.values():
            leaves = {source for source, _ in arrows if source.is_leaf}
            if len(leaves) > 1:
                meetings.update(leaves)
        return {leaf for leaf, count in meetings.items() if count > 1 and leaf.size == 1}

    def _arrays(self, node: Tensor) -> dict[Kind, grids.Array]:
        found: dict[Kind, grids.Array] = {"value": np.asarray(self.survey.values[node])}
        if self.gradients and node in self.survey.gradients:
            found["gradient"] = np.asarray(self.survey.gradients[node])
        return found

    def numbers(self, node: Tensor) -> list[Block]:
        """A tensor's value, and its gradient if it has one."""
        if (node, self.side) not in self._blocks:
            part = self.highlighted
            mask = part.mask if part and part.node is node and not part.is_whole else None
            self._blocks[node, self.side] = [
                Grid(array, kind, self.digits, self.side, mask, self.heat_map_extent)
                if array.size > 1
                else Line(text.summary(array, self.digits), grids.HUES[kind])
                for kind, array in self._arrays(node).items()
            ]
        return self._blocks[node, self.side]

    def part_shown(self, node: Tensor) -> str:
        value = self.numbers(node)[0]
        return value.part_shown if isinstance(value, Grid) else ""

    def highlighted_numbers(self, node: Tensor) -> list[Block]:
        """The name, value and gradient of the highlighted elements, if they are part of this."""
        part = self.highlighted
        if part is None or part.node is not node or part.is_whole:
            return []
        return [
            Line(part.name(self.survey), bold=True),
            *(
                Line(text.summary(part.of(array), self.digits), grids.HUES[kind])
                for kind, array in self._arrays(node).items()
            ),
        ]

    def fitting(self, most: int | None) -> list[Tensor]:
        """The cards to show: as many as asked for, or as can be read."""
        count = most or (MOST_CARDS if len(self.arrows) <= MOST_CARDS else _CUT_TO)
        if most is None and len(self.path) > count:
            count = _PATH_ENDS
        shown = cutting.nearest(self.arrows, self.path, count)
        widest = _WIDEST * (2 if self._array_shapes(shown) else 1)  # grids are worth scrolling for
        while most is None and len(shown) > _FEWEST_CARDS and self._least_width(shown) > widest:
            shown = cutting.nearest(self.arrows, self.path, len(shown) - 2)
        return shown

    def _array_shapes(self, shown: Iterable[Tensor]) -> list[tuple[int, ...]]:
        return [x.shape for node in shown for x in self.listed(node) if x.size > 1]

    def _least_width(self, shown: list[Tensor]) -> float:
        return min(self.width(shown, "right"), self.width(shown, "down"))

    def width(self, shown: list[Tensor], direction: str) -> float:
        """Guess the picture's width."""
        large = [shape for shape in self._array_shapes(shown) if not grids.is_small(shape)]
        self.side = grids.side_for(2 * len(large))
        rank = dict.fromkeys(shown, 0)
        gap = self._gap(shown)
        for node in reversed(shown):
            sources = [source for source, _ in self.arrows[node]]
            for source in sources + ([gap[0]] if gap and gap[1] is node else []):
                if source in rank:
                    rank[source] = max(rank[source], rank[node] + 1 + (source in self.set_back))
        columns: dict[float, float] = {}
        rows: Counter[float] = Counter()
        cards = {node: self.card(node, direction) for node in shown}
        aligned = sum(column_widths(cards.values()) or ())
        for node, card in cards.items():
            at, width = rank[node], max(card.width, aligned + 12)
            columns[at] = max(columns.get(at, 0), width)
            rows[at] += round(width) + 16
            for arrow in self.arrows[node]:
                if arrow.source not in rank:
                    continue
                lines = self.arrow_label(node, arrow, direction)
                label = max((line.width for line in lines), default=0)
                columns[at + 0.5] = max(columns.get(at + 0.5, 0), label + 22)
                rows[at + 0.5] += round(label) + 20
                for passed in range(at + 1, rank[arrow.source]):
                    rows[passed] += 20
        return sum(columns.values()) if direction == "right" else max(rows.values())

    def picture(self, shown: list[Tensor], direction: str | None = None) -> Picture:
        widths = {way: self.width(shown, way) for way in ("right", "down")}
        if direction is None:
            fits = widths[self.preferred_direction] <= _WIDEST
            direction = self.preferred_direction if fits else min(widths, key=widths.__getitem__)
        graph = style.canvas(
            self.key(shown),
            self.notes + self.cut_note(shown),
            rankdir="LR" if direction == "right" else "TB",
            ranksep="0.24",
            nodesep="0.22",
        )
        graph.node_attr.update(shape="box", style="rounded,filled", margin="0.08,0.04")
        graph.node_attr.update(width="0.8", height="0.4")
        ids = card_ids(shown)
        self.add_cards(graph, ids, direction)
        for node in shown:
            self.add_arrows(graph, node, ids, direction)
        if gap := self._gap(shown):
            first, last, count = gap
            label = style.label([[Line(f"{count:,} more", style.ORANGE, 12).markup()]], 3)
            look = {"style": "dashed", "color": style.ORANGE, "penwidth": "2.4", "weight": "50"}
            graph.edge(ids[first], ids[last], label, **look)
        name = self.survey.names[self.survey.output]
        return Picture(graph.source, f"the graph of {name}, {text.counted(len(shown), 'card')}")

    def _gap(self, shown: Collection[Tensor]) -> tuple[Tensor, Tensor, int] | None:
        """The cards on either side of a cut in the highlighted path, and how many lie between."""
        visible = set(shown)
        kept = [at for at, node in enumerate(self.path) if node in visible]
        cuts = ((self.path[a], self.path[b], b - a - 1) for a, b in pairwise(kept) if b > a + 1)
        return next(cuts, None)

    def add_cards(self, graph: graphviz.Digraph, ids: dict[Tensor, str], direction: str) -> None:
        frames: dict[str, graphviz.Digraph] = {}
        cards = {node: self.card(node, direction) for node in ids}
        widths = column_widths(cards.values())
        for node, id in ids.items():
            card, home = cards[node], graph
            if card.frame is not None:
                home = frames.setdefault(card.frame, frame_for(len(frames), card.frame))
            rows = [[block.markup() for block in row] for row in card.rows]
            look = {"fillcolor": card.fill}
            if self._array_shapes([node]):
                look["margin"] = "0.1,0.09"  # square grids keep clear of round corners
            if node in self.on_path:
                look |= {"color": style.ORANGE, "penwidth": "2"}
                look |= {} if "margin" in look else {"fillcolor": style.ORANGE_TINT}
            elif node is self.survey.output:
                look |= {"color": style.INK, "penwidth": "1.6"}
            home.node(id, style.label(rows, widths=widths), id=id, **look)
        for frame in frames.values():
            graph.subgraph(frame)

    def add_arrows(
        self, graph: graphviz.Digraph, node: Tensor, ids: dict[Tensor, str], direction: str
    ) -> None:
        arrows = [arrow for arrow in self.arrows[node] if arrow.source in ids]
        for arrow in arrows:
            look = {}
            if lines := self.arrow_label(node, arrow, direction):
                rows = [[line.markup(wrap=80)] for line in lines]
                look["label"] = style.label([[style.table(rows, 0)]], 3 if len(rows) == 1 else 6)
            if (arrow.source, node) in self.straight[direction]:
                look["weight"] = "50"
            if arrow.source in self.set_back:
                look["minlen"] = "2"
            if arrow.source in self.on_path and node in self.on_path:
                look |= {"color": style.ORANGE, "penwidth": "2.4"}
            graph.edge(ids[arrow.source], ids[node], id=f"{ids[node]}-{arrow.position}", **look)
        if len(arrows) < len(self.arrows[node]):
            stub = f"{ids[node]}cut"
            graph.node(stub, style.title("…").label(), shape="plain", style="", width="0.2")
            graph.edge(stub, ids[node], style="dashed")

    def key(self, shown: Collection[Tensor]) -> list[list[Line]]:
        survey = self.survey
        key = [Line("value", style.BLUE)]
        if self.gradients and survey.gradients:
            key.append(Line(f"gradient of {survey.differentiated}", style.ORANGE))
        key += self.arrow_key(shown)
        if self.highlighted is not None:
            name = self.highlighted.name(survey)
            key.append(Line(f"thick: paths from {name}", style.ORANGE, bold=True))
        blocks = [self.numbers(x)[0] for node in shown for x in self.listed(node)]
        drawn = [block for block in blocks if isinstance(block, Grid)]
        hints = ["heat maps: least … greatest; grey is negative"] * any(
            not g.numbered for g in drawn
        )
        hints += ["a cell shows the largest of its block"] * any(g.pooled for g in drawn)
        return [key, [*map(style.detail, hints)]]

    def arrow_key(self, shown: Collection[Tensor]) -> list[Line]:
        return []

    def cut_note(self, shown: Collection[Tensor]) -> list[str]:
        if len(shown) == len(self.arrows):
            return []
        where = "highlighted path" if self.highlighted else "output"
        return [
            f"Cut to fit: showing the {len(shown):,} of {len(self.arrows):,} nodes nearest the "
            f"{where}. Raise max_nodes to see more."
        ]


def check_max_nodes(max_nodes: int | None) -> None:
    if max_nodes is not None and not 1 <= max_nodes <= CARD_LIMIT:
        raise ValueError(
            f"max_nodes lies between 1 and {CARD_LIMIT:,}, since more cards can be neither laid "
            f"out nor read, and not {max_nodes}"
        )
