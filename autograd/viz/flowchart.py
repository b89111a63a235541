"""Cards joined by arrows: which of them fit, which way they run, and their DOT."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import ClassVar, NamedTuple

import graphviz

from autograd.tensor import Tensor
from autograd.viz import style, text
from autograd.viz.picture import PAGE_WIDTH, Picture
from autograd.viz.style import Line
from autograd.viz.survey import Survey

MOST_CARDS = 60  # unless the user asks for more
CARD_LIMIT = 1000
_CUT_TO = 20  # cards: a part of a graph is no better for being long
_FEWEST_CARDS = 8
_WIDEST = PAGE_WIDTH / 0.76  # points: shrunk to a page, the smallest text is still 9 pixels high


@dataclass
class Card:
    rows: list[list[Line]]
    fill: str = style.PAPER
    frame: str | None = None  # the title of a box that it shares with other cards

    @property
    def width(self) -> float:
        return 12 + max(44, *(sum(line.width + 4 for line in row) - 4 for row in self.rows))


class Arrow(NamedTuple):
    source: Tensor
    position: int  # which input of its target this is


@dataclass
class Flowchart:
    """A graph as cards. Subclasses say what a card and an arrow stand for."""

    preferred_direction: ClassVar[str] = "right"

    survey: Survey
    digits: int = 4
    gradients: bool = True
    highlighted: Tensor | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        source = self.highlighted
        self.on_path = set() if source is None else set(self.survey.between(source))
        self.arrows = self.find_arrows()

    @cached_property
    def set_back(self) -> set[Tensor]:
        """Inputs that several weights multiply. In a column of their own, arrows do not tangle."""
        meetings: Counter[Tensor] = Counter()
        for arrows in self.arrows.values():
            leaves = {source for source, _ in arrows if source.is_leaf}
            if len(leaves) > 1:
                meetings.update(leaves)
        return {leaf for leaf, count in meetings.items() if count > 1}

    def find_arrows(self) -> dict[Tensor, list[Arrow]]:
        """For each tensor that has a card, in topological order, the arrows into it."""
        raise NotImplementedError

    def card(self, node: Tensor) -> Card:
        raise NotImplementedError

    def arrow_label(self, node: Tensor, arrow: Arrow) -> str:
        return ""

    def is_straight(self, node: Tensor, arrow: Arrow) -> bool:
        """Whether other arrows should bend around this one."""
        return False

    def numbers(self, node: Tensor) -> list[Line]:
        """A tensor's value, and its gradient if it has one."""
        lines = [Line(text.summary(self.survey.values[node], self.digits), style.BLUE)]
        if self.gradients and node in self.survey.gradients:
            lines.append(Line(text.summary(self.survey.gradients[node], self.digits), style.ORANGE))
        return lines

    def fitting(self, most: int | None) -> list[Tensor]:
        """The cards to show: those nearest the output, as many as asked for or as can be read."""
        shown = self.nearest(most or (MOST_CARDS if len(self.arrows) <= MOST_CARDS else _CUT_TO))
        while most is None and len(shown) > _FEWEST_CARDS and min(self.widths(shown)) > _WIDEST:
            shown = self.nearest(len(shown) - 2)
        return shown

    def nearest(self, count: int) -> list[Tensor]:
        found = {self.survey.output: None}
        for allowed in (self.on_path, self.arrows):  # highlighted paths come first
            queue = list(found)
            for node in queue:
                for source, _ in self.arrows[node]:
                    if len(found) < count and source in allowed and source not in found:
                        found[source] = None
                        queue.append(source)
        # Each leaf comes just before its first use, which Graphviz takes as a hint for its place.
        inner = sorted((node for node in found if not node.is_leaf), key=lambda node: node.serial)
        used = [each for node in inner for each in (*(a.source for a in self.arrows[node]), node)]
        return [node for node in dict.fromkeys([*used, self.survey.output]) if node in found]

    def widths(self, shown: list[Tensor]) -> tuple[float, float]:
        """Guess the picture's width if it runs to the right, and if it runs down."""
        rank = dict.fromkeys(shown, 0)
        for node in reversed(shown):
            for source, _ in self.arrows[node]:
                if source in rank:
                    rank[source] = max(rank[source], rank[node] + 1 + (source in self.set_back))
        columns: dict[float, float] = {}
        rows: Counter[float] = Counter()
        cards = {node: self.card(node) for node in shown}
        aligned = sum(_column_widths(cards.values()) or ())
        for node, card in cards.items():
            at, width = rank[node], max(card.width, aligned + 12)
            columns[at] = max(columns.get(at, 0), width)
            rows[at] += round(width) + 16
            for arrow in self.arrows[node]:
                if arrow.source not in rank:
                    continue
                label = style.detail(self.arrow_label(node, arrow)).width
                columns[at + 0.5] = max(columns.get(at + 0.5, 0), label + 22)
                rows[at + 0.5] += round(label) + 20
                for passed in range(at + 1, rank[arrow.source]):
                    rows[passed] += 20
        return sum(columns.values()), max(rows.values())

    def picture(self, shown: list[Tensor], direction: str | None = None) -> Picture:
        if direction is None:
            widths = dict(zip(("right", "down"), self.widths(shown), strict=True))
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
        self.add_cards(graph, ids)
        for node in shown:
            self.add_arrows(graph, node, ids)
        name = self.survey.names[self.survey.output]
        return Picture(graph.source, f"the graph of {name}, {text.counted(len(shown), 'card')}")

    def add_cards(self, graph: graphviz.Digraph, ids: dict[Tensor, str]) -> None:
        frames: dict[str, graphviz.Digraph] = {}
        cards = {node: self.card(node) for node in ids}
        widths = _column_widths(cards.values())
        for node, id in ids.items():
            card, home = cards[node], graph
            if card.frame is not None:
                home = frames.setdefault(card.frame, _frame(len(frames), card.frame))
            rows = [[line.markup() for line in row] for row in card.rows]
            label = style.table(rows, widths=widths)
            look = {"fillcolor": card.fill}
            if node in self.on_path:
                look |= {"fillcolor": style.ORANGE_TINT, "color": style.ORANGE, "penwidth": "2"}
            elif node is self.survey.output:
                look |= {"color": style.INK, "penwidth": "1.6"}
            home.node(id, label, id=id, **look)
        for frame in frames.values():
            graph.subgraph(frame)

    def add_arrows(self, graph: graphviz.Digraph, node: Tensor, ids: dict[Tensor, str]) -> None:
        arrows = [arrow for arrow in self.arrows[node] if arrow.source in ids]
        for arrow in arrows:
            look = {}
            if label := self.arrow_label(node, arrow):
                look["label"] = style.table([[Line(label, style.SLATE, size=12).markup()]], 3)
            if self.is_straight(node, arrow):
                look["weight"] = "50"
            if arrow.source in self.set_back:
                look["minlen"] = "2"
            if arrow.source in self.on_path:
                look |= {"color": style.ORANGE, "penwidth": "2.4"}
            graph.edge(ids[arrow.source], ids[node], id=f"{ids[node]}-{arrow.position}", **look)
        if len(arrows) < len(self.arrows[node]):
            stub = f"{ids[node]}cut"
            graph.node(stub, style.title("…").label(), shape="plain", style="", width="0.2")
            graph.edge(stub, ids[node], style="dashed")

    def key(self, shown: Collection[Tensor]) -> list[Line]:
        survey = self.survey
        key = [Line("value", style.BLUE)]
        if self.gradients and survey.gradients:
            key.append(Line(f"gradient of {survey.differentiated}", style.ORANGE))
        if any(self.arrow_label(node, arrow) for node in shown for arrow in self.arrows[node]):
            key.append(Line("→ local derivative", style.SLATE))
        if not all(text.is_listed(survey.values[node]) for node in shown):
            key.append(Line("arrays: least … greatest", style.MUTED))
        if self.highlighted is not None:
            name = survey.names[self.highlighted]
            key.append(Line(f"thick: paths from {name}", style.ORANGE, bold=True))
        return key

    def cut_note(self, shown: Collection[Tensor]) -> list[str]:
        if len(shown) == len(self.arrows):
            return []
        return [
            f"Cut to fit: showing the {len(shown):,} of {len(self.arrows):,} nodes nearest the "
            "output. Raise max_nodes to see more."
        ]


def card_ids(shown: Iterable[Tensor]) -> dict[Tensor, str]:
    """The id of each card in the SVG. An arrow's is its target's, a hyphen and its position."""
    return {node: f"n{index}" for index, node in enumerate(shown)}


def _column_widths(cards: Iterable[Card]) -> list[float] | None:
    """Widths that line up the columns of all cards, if they have columns."""
    rows = [row for card in cards for row in card.rows if len(row) > 1]
    columns = zip_longest(*rows, fillvalue=Line(""))
    return [10 + max(line.width for line in column) for column in columns] or None


def _frame(index: int, title: str) -> graphviz.Digraph:
    look = {"style": "rounded,dashed", "color": style.LINE, "labeljust": "l", "labelloc": "t"}
    return graphviz.Digraph(
        f"cluster{index}", graph_attr={"label": style.detail(title).label(), **look}
    )


def check_max_nodes(max_nodes: int | None) -> None:
    if max_nodes is not None and not 1 <= max_nodes <= CARD_LIMIT:
        raise ValueError(
            f"max_nodes lies between 1 and {CARD_LIMIT:,}, since more cards can be neither laid "
            f"out nor read, and not {max_nodes}"
        )
