"""`draw`: choose the level at which to show a graph or a model."""

from typing import Any

from autograd.viz.operations import Operations
from autograd.viz.picture import Picture
from autograd.viz.survey import Survey


def draw(subject: Any, *, highlight: Any = None, max_nodes: int | None = None) -> Picture:
    """Draw the graph behind a tensor."""
    survey = Survey(subject, "draw")
    source = None if highlight is None else survey.locate(highlight, "highlight")[0]
    chart = Operations(survey, highlighted=source)
    return chart.picture(chart.fitting(max_nodes))
