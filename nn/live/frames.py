"""What the browser draws, as plain data. It asks for each frame, so nothing runs unasked.

A request has an `action`, and may ask for the `code` and for the chain rule of a `selected` weight.
The scene, which training does not change, is sent only to a browser that does not have it yet.
"""

import base64
import dataclasses
import math
import threading
import time
from typing import Any

import numpy as np

from autograd import trees
from nn.data import Array
from nn.diagnostics import Report
from nn.live.chain import chain_rule
from nn.live.maps import SIDE, colour_values, maps
from nn.live.network import FEATURES
from nn.live.run import Run
from nn.live.settings import CHOICES, MOST_LAYERS, MOST_UNITS, OWN_DATA

# For each action that trains: the most epochs, and the most seconds, before the next frame.
_PACES = {"play": (1, 0.025), "fast": (1000, 0.06), "step": (1, 1.0)}
_DIAGNOSIS_SECONDS = 0.25  # while playing: it costs as much as the training, and is read as text
_MOST_DOTS = 1000  # of the training points, and of the test points


class Frames:
    """Answers the browser's requests, and holds the current run."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.scene = 0  # counts the runs
        # JupyterLab can deliver a request on another thread while a cell is using the run.
        self.lock = threading.RLock()
        self._report: Report | None = None
        self._report_expires = 0.0

    def show(self, run: Run) -> None:
        self.scene += run is not self.run
        self.run, self._report = run, None

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        """Do what is asked, and describe the result. What is refused changes nothing."""
        with self.lock:
            self.run.catch_up()
            frame: dict[str, Any] = {
                "id": request.get("id"),
                "changed": request.get("action") != "look",
            }
            try:
                self._act(request)
                if request.get("selected") and request.get("scene") == self.scene:
                    frame["chain"] = _plain(chain_rule(self.run, **request["selected"]))
            except ValueError as error:
                frame["refusal"] = str(error)
            if request.get("scene") != self.scene:
                frame["scene"] = _plain(_scene(self.run)) | {"number": self.scene}
            if request.get("code"):
                frame["code"] = str(self.run.script)
            return frame | _state(self.run, self._diagnosis(request.get("action")))

    def _diagnosis(self, action: str | None) -> Report:
        is_playing = action in ("play", "fast") and not self.run.diverged
        if self._report is None or not is_playing or time.monotonic() > self._report_expires:
            self._report = self.run.diagnose()
            self._report_expires = time.monotonic() + _DIAGNOSIS_SECONDS
        return self._report

    def _act(self, request: dict[str, Any]) -> None:
        match request.get("action"):
            case "set":
                self.show(self.run.changed(**request["changes"]))
            case "reset":
                self.show(self.run.restarted())
            case "weight":
                self.run.set_weight(**request["weight"])
            case action if action in _PACES:
                self.run.advance(*_PACES[action])


def _scene(run: Run) -> dict[str, Any]:
    choices = {name: list(values) for name, values in CHOICES.items()}
    if run.own is None:
        choices["data"].remove(OWN_DATA)
    return {
        "choices": choices,
        "mostLayers": MOST_LAYERS,
        "mostUnits": MOST_UNITS,
        "sizes": run.sizes,
        "isOwn": run.table.is_own,
        "box": run.table.box().tolist(),
        "columns": run.table.columns,
        "classes": [str(label) for label in run.table.classes],
        "scale": (run.centre, run.spread),
        "rows": len(run.x_train),
        "train": _dots(run, run.x_train, run.y_train),
        "test": _dots(run, run.x_test, run.y_test),
        "features": [
            {"name": name, "label": feature.label, "map": _small_map(plane)}
            for (name, feature), plane in zip(FEATURES.items(), maps(run).features, strict=True)
        ],
    }


def _dots(run: Run, x: Array, y: Array) -> Any:
    """Each point's place, from 0 to 1 across and up, and its target."""
    low, high = run.table.box()
    dots = np.column_stack([(x - low) / (high - low), colour_values(run, y)])
    return dots[:_MOST_DOTS].round(4).tolist()


def _state(run: Run, report: Report) -> dict[str, Any]:
    seen = maps(run)
    numbers: dict[str, Any] = _plain(
        {
            "epoch": float(run.epoch),
            "curve": run.curve,
            "weights": [layer.weight.tolist() for layer in run.linears],
            "biases": [layer.bias.tolist() for layer in run.linears if layer.bias is not None],
            "gradients": [row.weight_gradient for row in report.layers if row.kind == "Linear"],
        }
    )
    return numbers | {
        "settings": dataclasses.asdict(run.settings),
        "diverged": run.diverged,
        "units": [[_small_map(plane) for plane in layer] for layer in (*seen.hidden, seen.output)],
        "output": {"side": SIDE, "values": _encoded(seen.output.astype("<f4"))},
        "findings": [
            dataclasses.asdict(finding) | {"since": run.found_at.get(finding.kind, int(run.epoch))}
            for finding in report.findings
        ],
    }


def _small_map(plane: Array) -> dict[str, Any]:
    """Every other point, as a signed byte. The darkest colour means 1, or the largest value."""
    low, high = float(plane.min()), float(plane.max())
    small = plane[::2, ::2] / max(1, -low, high)
    values = _encoded((127 * small).round().astype(np.int8))
    return {"side": len(small), "values": values, "range": (low, high)}


def _encoded(values: Array) -> str:
    return base64.b64encode(values.tobytes()).decode()


def _plain(data: Any) -> Any:
    """JSON has no NaN and no infinity, so they travel as null."""
    return trees.map_leaves(
        lambda leaf: None if isinstance(leaf, float) and not math.isfinite(leaf) else leaf, data
    )
