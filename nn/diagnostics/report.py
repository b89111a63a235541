"""What `diagnose` returns."""

import textwrap
from dataclasses import dataclass


@dataclass(frozen=True)
class LayerStats:
    """One layer's output on the batch. Gradients are Euclidean lengths; shares are from 0 to 1."""

    name: str
    kind: str
    shape: tuple[int, ...]
    mean: float
    std: float
    gradient: float | None  # of the loss, at this layer's output
    weight_gradient: float | None  # of the loss, at its weights, without its biases
    dead: float | None  # the share of a ReLU's units that are zero on every row
    saturated: float | None  # the share of a sigmoid's or tanh's outputs that lie on its flat ends


@dataclass(frozen=True)
class Finding:
    """One fault: its kind, such as "dead_units", what shows it, and what to do."""

    kind: str
    evidence: str
    fix: str

    def __str__(self) -> str:
        lines = [f"{self.kind}: {self.evidence}", f"  Fix: {self.fix}"]
        return "\n".join(textwrap.fill(line, 96, subsequent_indent="  ") for line in lines)


_COLUMNS = {
    "mean": ("mean", ".3g"),
    "std": ("std", ".3g"),
    "gradient": ("output grad", ".2e"),
    "weight_gradient": ("weight grad", ".2e"),
    "dead": ("dead", ".0%"),
    "saturated": ("saturated", ".0%"),
}


@dataclass(frozen=True, repr=False)
class Report:
    """The loss, a row for each layer in the order they ran, and the faults found."""

    loss: float
    layers: list[LayerStats]
    findings: list[Finding]

    def __repr__(self) -> str:
        parts = [f"{self._table()}\n\nLoss: {self.loss:.4g}"] if self.layers else []
        return "\n\n".join(parts + ([str(f) for f in self.findings] or ["No findings."]))

    def _table(self) -> str:
        columns = [
            _aligned(["layer", *(f"{x.name} {x.kind}".strip() for x in self.layers)], "<"),
            _aligned(["output", *(str(x.shape) for x in self.layers)], "<"),
        ]
        for field, (title, spec) in _COLUMNS.items():
            values = [getattr(layer, field) for layer in self.layers]
            cells = ["" if value is None else format(value, spec) for value in values]
            if any(cells):
                columns.append(_aligned([title, *cells], ">"))
        return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _aligned(cells: list[str], side: str) -> list[str]:
    width = max(map(len, cells))
    return [f"{cell:{side}{width}}" for cell in cells]
