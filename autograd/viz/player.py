"""The web page of `steps`: one picture, and for each step the text to show and what to light up."""

from __future__ import annotations

import html
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from autograd.primitives import Value
from autograd.viz import style, text
from autograd.viz.flowchart import card_ids
from autograd.viz.operations import Operations
from autograd.viz.picture import PAGE_WIDTH, SMALLEST_SCALE, page_scale, svg_size
from autograd.viz.survey import Survey

if TYPE_CHECKING:
    from autograd.viz.stepping import Step

MOST_CARDS = 150
_PANEL_HEIGHT = 160  # pixels, for the equation and the controls
_TALLEST_STAGE = 560  # pixels; a taller picture scrolls

Term: TypeAlias = tuple[str, str, str]  # its kind, the caption under it, and what it shows


def terms(step: Step) -> list[list[Term]]:
    """A step as one equation, and a second where paths meet."""
    equals = ("sign", "", "=")
    if step.phase == "forward":
        name, formula = ("name", "", step.name), ("formula", "", step.formula)
        return [[name, equals, formula, equals, _term("value", "value", step.value)]]
    if step.sender is None:
        return [[_term("contribution", "gradient", step.contribution)]]
    local = ("local", "local derivative", "Jacobian")
    if step.local is not None:
        local = _term("local", "local derivative", step.local)
    upstream = _term("upstream", "upstream gradient", step.upstream)
    broadcast = step.local is not None and step.sender.size > step.tensor.size
    share = _term("contribution", "contribution" + ", summed" * broadcast, step.contribution)
    lines = [[upstream, ("sign", "", "×"), local, equals, share]]
    if step.earlier_sum is not None:
        earlier = _term("earlier", "earlier paths", step.earlier_sum)
        added = _term("added", "this path", step.contribution)
        total = _term("total", "running sum", step.running_sum)
        lines.append([earlier, ("sign", "", "+"), added, equals, total])
    return lines


def _term(kind: str, caption: str, value: Value) -> Term:
    shape = f" {text.dimensions(np.shape(value))}" if np.size(value) > 1 else ""
    return kind, caption + shape, text.summary(value)


class Player:
    def __init__(self, survey: Survey, steps: Sequence[Step], max_nodes: int | None) -> None:
        chart = Operations(survey)
        shown = chart.fitting(max_nodes or MOST_CARDS)
        self.survey, self.ids = survey, card_ids(shown)
        self.picture = chart.picture(shown)
        visible = {None, *shown}
        self.steps = [step for step in steps if step.tensor in visible and step.sender in visible]
        self.left_out = len(steps) - len(self.steps)

    def _script(self, step: Step) -> dict[str, Any]:
        node, name = self.ids[step.tensor], step.name
        entry: dict[str, Any] = {"phase": step.phase, "node": node, "lines": terms(step)}
        if step.phase == "forward":
            arrows = [f"{node}-{position}" for position in range(len(step.tensor.inputs))]
            return entry | {"heading": f"Compute {name}", "arrows": arrows}
        entry["gradient"] = text.summary(step.running_sum)
        if step.sender is None:
            heading = f"Start from ∂{self.survey.differentiated}/∂{name}"
            return entry | {"heading": heading, "arrows": []}
        sender = self.ids[step.sender]
        heading = f"From {step.sender_name} = {step.formula} back to {name}"
        return entry | {"heading": heading, "arrows": [f"{sender}-{step.position}"], "from": sender}

    def page(self) -> str:
        data = {
            "steps": [self._script(step) for step in self.steps],
            "colours": {"value": style.BLUE, "gradient": style.ORANGE, "local": style.SLATE},
            "smallestScale": SMALLEST_SCALE,
        }
        colours = ("PAPER", "INK", "MUTED", "LINE", "BLUE", "BLUE_TINT", "ORANGE", "ORANGE_TINT")
        return Template(_asset("player.html")).substitute(
            title=html.escape(f"Backpropagation from {self.survey.names[self.survey.output]}"),
            palette=" ".join(f"--{name.lower()}: {getattr(style, name)};" for name in colours),
            css=_asset("player.css"),
            svg=self.picture.svg,
            note=f"{self.left_out:,} steps are cut" if self.left_out else "",
            data=json.dumps(data).replace("<", "\\u003c"),  # so that no name can end the script
            script=_asset("player.js"),
        )

    def frame(self) -> str:
        """The page in a frame of its own, over a still that shows where frames are stripped."""
        width, height = svg_size(self.picture.svg)
        height = min(height * page_scale(width), _TALLEST_STAGE) + _PANEL_HEIGHT
        # Double quotes are everywhere in SVG, so single ones around it save escaping them.
        page = html.escape(self.page(), quote=False).replace("'", "&#39;")
        return (
            f'<div style="position:relative;max-width:{PAGE_WIDTH}px;height:{height:.0f}px;'
            f'overflow:hidden">{self.picture.image_tag()}'
            '<iframe title="Backpropagation player" sandbox="allow-scripts" '
            'style="position:absolute;top:0;left:0;width:100%;height:100%;border:0" '
            f"srcdoc='{page}'></iframe></div>"
        )


def _asset(name: str) -> str:
    return files("autograd.viz").joinpath(name).read_text(encoding="utf-8")
