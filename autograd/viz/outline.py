"""The last resort for a model that cannot be run: its modules and their parameters, as a table."""

from typing import Any

from autograd.viz import style, text
from autograd.viz.picture import Picture
from autograd.viz.style import Line

_MOST_ROWS = 60


def outline(model: Any) -> Picture:
    rows = []
    for path, module in model.named_modules():
        inner = {p for _, child in module.named_children() for _, p in child.named_parameters()}
        own = [(name, p) for name, p in module.named_parameters() if p not in inner]
        listed = ", ".join(f"{name} {text.dimensions(p.shape)}" for name, p in own[:4])
        cells = [
            style.detail(text.printable(path)),
            style.title(text.printable(type(module).__name__)),
            Line(text.printable(listed) + ", …" * (len(own) > 4), style.BLUE),
        ]
        rows.append([cell.markup(wrap=60) for cell in cells])
    notes = ["These are the model's parts. To see how they connect: draw(model, example=x)"]
    if len(rows) > _MOST_ROWS:
        notes.append(f"Cut to fit: showing {_MOST_ROWS} of {len(rows):,} modules.")
    graph = style.canvas([], notes)
    graph.node(
        "parts",
        style.label(rows[:_MOST_ROWS], padding=4, widths=()),
        shape="box",
        style="rounded",
    )
    return Picture(graph.source, f"the parts of a {type(model).__name__}")
