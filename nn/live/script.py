"""The Python program that repeats a run. The run tells it of each thing that it does."""

import ast
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nn.live import network
from nn.live.datasets import DATA_SETS, Table, split
from nn.live.settings import Settings

_IMPORTS = "import itertools\n\nimport numpy as np\n\nimport autograd, nn, optim"
_ENDING = """model.eval()
print("training loss", loss(model(x_train), y_train).item())
print("test loss", loss(model(x_test), y_test).item())
"""
_CHANGED_OUTSIDE = "# Other code changed the model here, and this program does not repeat that."


@dataclass
class _Training:
    penalties: dict[str, float]
    steps: int = 0

    def __str__(self) -> str:
        penalties = {name: strength for name, strength in self.penalties.items() if strength}
        return _call("train", "model, optimizer, loss, stream", steps=self.steps, **penalties)


class Script:
    """Only checked numbers and our own names go into it, never a user's text."""

    def __init__(self, settings: Settings, table: Table, sizes: list[int]) -> None:
        self._functions: list[Callable[..., Any]] = [split, network.batches, network.train]
        if not table.is_own:
            self._functions.insert(0, DATA_SETS[settings.data])
        self._setup = [_data(settings, table), _model(settings, table, sizes)]
        self._events: list[str | _Training] = []
        self._unused: dict[str, str] = {}  # assignments that no step has come after yet, by target

    def new_optimizer(self, name: str, lr: float, keywords: dict[str, Any]) -> None:
        self._unused.pop("optimizer.lr", None)
        self._unused["optimizer"] = _call(f"optim.{name}", "model.parameters()", lr=lr, **keywords)

    def new_rate(self, lr: float) -> None:
        self._unused["optimizer.lr"] = repr(lr)

    def new_batches(self, size: int) -> None:
        self._unused["stream"] = _call("batches", "x_train, y_train", size=size)

    def step(self, penalties: dict[str, float]) -> None:
        self._events, self._unused = self._lines(), {}
        last = self._events[-1]
        if not isinstance(last, _Training) or last.penalties != penalties:
            self._events.append(last := _Training(penalties))
        last.steps += 1

    def set_weight(self, layer: int, name: str, index: tuple[int, ...], value: float) -> None:
        if network.set_weight not in self._functions:
            self._functions.append(network.set_weight)
        self._events.append(f"set_weight(network[{layer}].{name}, {index}, {value})")

    def changed_outside(self) -> None:
        if self._events[-1:] != [_CHANGED_OUTSIDE]:
            self._events.append(_CHANGED_OUTSIDE)

    def _lines(self) -> list[str | _Training]:
        return [*self._events, *(f"{target} = {value}" for target, value in self._unused.items())]

    def __str__(self) -> str:
        body = "\n\n".join([*self._setup, "\n".join(map(str, self._lines())), _ENDING])
        return "\n\n\n".join([_IMPORTS, *map(_source, self._functions), body])


def _call(function: str, *arguments: str, **keywords: Any) -> str:
    written = [*arguments, *(f"{name}={value!r}" for name, value in keywords.items())]
    return f"{function}({', '.join(written)})"


@functools.cache
def _source(function: Callable[..., Any]) -> str:
    """The very function that the playground runs, without its type annotations."""
    (definition,) = ast.parse(inspect.getsource(function)).body
    assert isinstance(definition, ast.FunctionDef)
    definition.returns = None
    for argument in definition.args.args:
        argument.annotation = None
    return ast.unparse(definition)


def _data(settings: Settings, table: Table) -> str:
    lines = [f"rng = np.random.default_rng({settings.seed})"]
    if table.is_own:
        lines += [
            "points = np.asarray(x, float)  # x and y are the data that you gave the playground",
            "classes, targets = np.unique(np.asarray(y).ravel(), return_inverse=True)"
            if table.classes
            else "targets = np.asarray(y, float).ravel()",
        ]
    else:
        lines += [
            f"points, targets = {settings.data}({settings.points}, rng)",
            f"points = rng.normal(points, {2 * settings.noise})  # noise",
        ]
    parts = "x_train, y_train, x_test, y_test"
    return "\n".join([*lines, f"{parts} = split(points, targets, {settings.train_share}, rng)"])


def _model(settings: Settings, table: Table, sizes: list[int]) -> str:
    options = {"dropout": settings.dropout, "batch_norm": settings.batch_norm}
    chosen = {name: value for name, value in options.items() if value}
    initializer, keywords = network.INITIALIZERS[settings.init]
    lines = [
        f"autograd.manual_seed({settings.seed})",
        "network = " + _call("nn.MLP", str(sizes), f'"{settings.activation}"', **chosen),
        "for layer in network:",
        "    if isinstance(layer, nn.Linear):",
        "        " + _call(f"nn.init.{initializer}", "layer.weight", **keywords),
    ]
    parts = ["nn.Standardize(x_train)"] * table.is_own
    if settings.features != Settings.features:
        columns = ", ".join(network.FEATURES[name].code for name in settings.features)
        lines += [
            "\n\ndef features(x):",
            "    x1, x2 = autograd.as_tensor(x).T",
            f"    return autograd.stack([{columns}], axis=-1)\n\n",
        ]
        parts.append("features")
    parts.append("network")
    if len(table.classes) > 2:
        loss = "nn.cross_entropy"
    elif table.classes:
        loss = "nn.binary_cross_entropy_with_logits"
    elif table.is_own:
        parts.append("nn.Unstandardize(y_train[:, None])")
        loss = "lambda prediction, y: nn.mse_loss(prediction, y) / model[-1].std.item() ** 2"
    else:
        loss = "nn.mse_loss"
    model = _call("nn.Sequential", *parts) if parts[1:] else "network"
    return "\n".join([*lines, f"model = {model}", f"loss = {loss}"])
