"""The web page of `steps`: one picture, and for each step the text to show and what to light up."""

from __future__ import annotations

import html
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.viz import equations, style, text
from autograd.viz.cards import card_ids
from autograd.viz.equations import Piece
from autograd.viz.grids import Grid, Kind
from autograd.viz.operations import Operations
from autograd.viz.picture import PAGE_WIDTH, SMALLEST_SCALE, page_scale, svg_size
from autograd.viz.survey import Survey

if TYPE_CHECKING:
    from autograd.viz.stepping import Step

MOST_CARDS = 150
_PANEL_HEIGHT, _ARRAY_PANEL_HEIGHT = 190, 330  # pixels, for the equation and the controls
_TALLEST_STAGE = 560  # pixels; a taller picture scrolls
_VALUES = ("value", "operand")  # the kinds of piece that are not gradients


class Player:
    def __init__(self, survey: Survey, steps: Sequence[Step], max_nodes: int | None) -> None:
        self.chart = Operations(survey)
        self.shown = self.chart.fitting(max_nodes or MOST_CARDS)
        self.survey, self.ids = survey, card_ids(self.shown)
        self.picture = self.chart.picture(self.shown)
        visible = {None, *self.shown}
        self.steps = [step for step in steps if step.tensor in visible and step.sender in visible]
        self.left_out = len(steps) - len(self.steps)
        self.arrays: dict[str, int] = {}  # each as JSON, once, with its place in the page's list

    def _content(self, value: Any, kind: Kind) -> str | int:
        """Text, or for an array its place in the list."""
        if isinstance(value, str):
            return value
        if np.size(value) <= 1:
            return text.summary(value)
        drawn = json.dumps(_cells(Grid(np.asarray(value), kind, side=self.chart.side)))
        return self.arrays.setdefault(drawn, len(self.arrays))

    def _lines(self, step: Step) -> tuple[str, list[list[Piece]]]:
        """A step in symbols, and then in numbers."""
        heading, line = step.rule, []
        if not equations.has_arrays(step):
            line = equations.in_numbers(step)
        elif step.phase == "forward":
            heading, result = f"{step.name} = {step.formula}", Piece("value", step.name, step.value)
            line = equations.in_arrays(self.survey.definition(step.tensor), result)
        elif rule := step._rule():
            caption = "this path" if rule.adds else rule.target.written()
            line = equations.in_arrays(rule.term, Piece("contribution", caption, step.contribution))
        return heading, [line or equations.in_numbers(step), equations.running_sum(step)]

    def _script(self, step: Step) -> dict[str, Any]:
        node, name = self.ids[step.tensor], self.survey.full_name(step.tensor)
        rule, lines = self._lines(step)
        entry: dict[str, Any] = {"phase": step.phase, "node": node, "rule": rule}
        entry["shapes"] = step.shapes
        entry["lines"] = [
            [
                (kind, caption, self._content(shown, "value" if kind in _VALUES else "gradient"))
                for kind, caption, shown in line
            ]
            for line in lines
            if line
        ]
        if step.phase == "forward":
            arrows = [f"{node}-{position}" for position in range(len(step.tensor.inputs))]
            return entry | {"heading": f"Compute {name}", "arrows": arrows}
        entry["gradient"] = self._content(step.running_sum, "gradient")
        if step.sender is None:
            heading = f"Start from ∂{self.survey.differentiated}/∂{name}"
            return entry | {"heading": heading, "arrows": []}
        sender = self.ids[step.sender]
        heading = f"From {step.sender_name} = {step.formula} back to {name}"
        return entry | {"heading": heading, "arrows": [f"{sender}-{step.position}"], "from": sender}

    def page(self) -> str:
        survey = self.survey
        data = {
            "steps": [self._script(step) for step in self.steps],
            "cards": {
                id: (survey.names[node], self._content(survey.values[node], "value"))
                for node, id in self.ids.items()
            },
            "arrays": [*map(json.loads, self.arrays)],
            "output": survey.differentiated,
            "colours": {"value": style.BLUE, "gradient": style.ORANGE},
            "smallestScale": SMALLEST_SCALE,
        }
        colours = ("PAPER", "INK", "MUTED", "LINE", "BLUE", "BLUE_TINT", "ORANGE", "ORANGE_TINT")
        written = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        return Template(_asset("player.html")).substitute(
            title=html.escape(f"Backpropagation from {survey.names[survey.output]}"),
            palette=" ".join(f"--{name.lower()}: {getattr(style, name)};" for name in colours),
            css=_asset("player.css"),
            svg=self.picture.svg,
            note=f"{self.left_out:,} steps are cut" if self.left_out else "",
            data=written.replace("<", "\\u003c"),  # so that no name can end the script
            script=_asset("cells.js") + _asset("player.js"),
        )

    def frame(self) -> str:
        """The page in a frame of its own, over a still that shows where frames are stripped."""
        width, height = svg_size(self.picture.svg)
        panel = _ARRAY_PANEL_HEIGHT if any(map(equations.has_arrays, self.steps)) else _PANEL_HEIGHT
        height = min(height * page_scale(width), _TALLEST_STAGE) + panel
        # Double quotes are everywhere in SVG, so single ones around it save escaping them.
        page = html.escape(self.page(), quote=False).replace("'", "&#39;")
        return (
            f'<div style="position:relative;max-width:{PAGE_WIDTH}px;height:{height:.0f}px">'
            '<div style="height:100%;overflow:auto">'
            "<p>Run this cell, or trust the notebook, to step through this graph.</p>"
            f"{self.picture._repr_html_()}</div>"
            '<iframe title="Backpropagation player" sandbox="allow-scripts" '
            'style="position:absolute;top:0;left:0;width:100%;height:100%;border:0" '
            f"srcdoc='{page}'></iframe></div>"
        )


def _cells(grid: Grid) -> dict[str, Any]:
    """All that `cells.js` needs to draw a grid, and to say what each of its cells holds."""
    palette, shades = np.unique(grid.colours, return_inverse=True)
    heights, widths = grid.sizes
    is_whole = grid.array.dtype.kind != "f"
    held = grid.array.flat[grid.places.ravel()].tolist()
    return {
        "kind": grid.kind,
        "shape": grid.array.shape,
        "heights": heights,
        "widths": widths,
        "places": grid.places.ravel().tolist(),
        "numbers": " ".join(str(x) if is_whole else text.number(x, 5) for x in held),
        "palette": palette.tolist(),
        "shades": "".join(chr(ord("a") + shade) for shade in shades.flat),
        "labels": grid.labels.ravel().tolist() if grid.numbered else None,
        "range": "" if grid.numbered else text.summary(grid.array),
        "part": grid.part_shown,
        "pooled": grid.pooled,
    }


def _asset(name: str) -> str:
    return files("autograd.viz").joinpath(name).read_text(encoding="utf-8")
