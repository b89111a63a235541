"""What `fit` adds to a checkpoint, so that a resumed run is the same as one that never stopped."""

import json
import os
import zlib
from types import MethodType
from typing import Any

import numpy as np

from autograd import writable_path
from nn.data import Source, chunks, sources_of
from nn.data.sources import SparseRows
from nn.module.state import listed
from nn.saving import FilePath
from nn.training.checkpoints import Checkpoint, write_checkpoint
from nn.training.examples import Examples
from nn.training.history import History
from nn.training.loop import Loop
from nn.training.variables import variables


class RunFile:
    """The checkpoint of one run. `backend` is the one that it ran on, if it is resumed."""

    def __init__(self, path: FilePath | None, resume: bool) -> None:
        self.path = path
        self.backend: str | None = None
        self._earlier: Checkpoint | None = None
        if path is None and resume:
            raise ValueError("resume=True needs the file to resume from: pass checkpoint=path")
        if path is not None and os.path.exists(writable_path(path)):
            if not resume:
                raise FileExistsError(
                    f"the checkpoint {path} exists already. Pass resume=True to carry on from "
                    "it; to start again, delete it or choose another name"
                )
            self._earlier = Checkpoint(path)
            if "fit" not in self._earlier.parts:
                raise ValueError(f"{path} was not written by fit; read it with nn.load_checkpoint")
            self.backend = self._earlier.parts["fit"]["history"]["backend"]

    def attach(self, loop: Loop) -> None:
        """Bring the loop to where the file left off, and have it write the file from now on."""
        if (path := self.path) is None:
            return
        step, stopping = loop.stepper.step, loop.stopping
        given, steady = _given(loop), _variables(loop)
        if self._earlier is not None:
            given, steady = _resume(self._earlier, loop, given, steady)
            self._earlier = None

        def save() -> None:
            for name, _ in steady.items() - _variables(loop).items():
                del steady[name]  # the run itself changes it, as with a counter or a warm-up
            # The curves go in as arrays: writing them as text would cost more with each epoch.
            history, curves = loop.history, loop.history._curves()
            facts = {
                name: vars(history)[name] for name in ("best_epoch", "backend", "eager_reason")
            }
            run: dict[str, Any] = {"history": facts, "given": given, "curves": list(curves)}
            run |= {str(at): np.array(values, float) for at, values in enumerate(curves.values())}
            run["variables"] = steady
            parts: dict[str, Any] = {"fit": run}
            if stopping is not None:
                run |= {"best": stopping.best, "waited": stopping.waited}
                parts["best"] = stopping.weights
            write_checkpoint(path, step.model, step.optimizer, loop.schedule, parts)

        loop.save = save


def _resume(
    earlier: Checkpoint, loop: Loop, given: dict[str, Any], values: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Restore the loop. Return what the run was first given, and its variables that stay put."""
    step, stopping, run = loop.stepper.step, loop.stopping, earlier.parts["fit"]
    first: dict[str, Any] = run.get("given", given)
    # The very optimizer of the stopped run may come back, with settings that have moved on.
    latest = _settings("optimizer", earlier.parts["optimizer"])
    steps = step.optimizer.state_dict()["steps"]
    if steps.max() > earlier.parts["optimizer"]["steps"].max():
        latest = _settings("optimizer", step.optimizer.state_dict())
    problems = [
        f"{name} was {first.get(name)}, and is now {given.get(name)}"
        for name in first | given
        if given.get(name) != first.get(name)
        and not (steps.any() and name in latest and given.get(name) == latest[name])
    ]
    steady: dict[str, Any] = run.get("variables", values)
    problems += [
        f"{name} was {then}, and is now {values[name]}"
        for name, then in steady.items()
        if values.get(name, then) != then
    ]
    if problems:
        raise ValueError(
            f"{earlier.path} belongs to another run:{listed(problems)}\nPass the same again. To "
            "train on from its weights in another way, nn.load it and choose a new checkpoint"
        )
    earlier.restore(step.model, step.optimizer, loop.schedule)
    loop.history = History(**run["history"])
    for at, name in enumerate(run.get("curves", ())):
        curves = vars(loop.history) if name in History()._curves() else loop.history.metrics
        curves[name] = run[str(at)].tolist()
    if stopping is not None and "best" in earlier.parts:
        stopping.best, stopping.waited = run["best"], run["waited"]
        stopping.weights = earlier.parts["best"]
    loop.stepper.follow_changes()
    return first, steady


def _given(loop: Loop) -> dict[str, Any]:
    """All that a run's course depends on, apart from when it stops, as plain values."""
    step, examples = loop.stepper.step, loop.batches.examples
    given = {
        "x": _fingerprint(*sources_of(examples.x)),
        "y": _fingerprint(examples.y),
        "sample_weight": None if examples.weights is None else _fingerprint(examples.weights),
        "validation": None if loop.validation is None else _held_out(loop.validation),
        "batch_size": loop.batches.size,
        "shuffle": bool(loop.shuffle),
        "loss": _label(step.loss),
        "penalty": None if step.penalty is None else _label(step.penalty),
        "max_grad_norm": None if step.max_grad_norm is None else float(step.max_grad_norm),
        "metrics": sorted(loop.metrics),
    }
    given |= _settings("optimizer", step.optimizer.state_dict())
    if loop.schedule is not None:
        given |= _settings("schedule", loop.schedule.state_dict())
    return given


def _variables(loop: Loop) -> dict[str, Any]:
    """What the loss and the penalty read, apart from the tensors that a checkpoint restores."""
    step = loop.stepper.step
    restored = {*map(id, loop.stepper.parts()[1]), id(step.optimizer), id(loop.schedule)}
    penalty = step.penalty and MethodType(step.penalty, step.model)  # as in `model.beta * ...`
    return {
        f"the {role}'s {path}": value
        for role, function in (("loss", step.loss), ("penalty", penalty))
        for path, value in variables(function, restored).items()
    }


def _settings(owner: str, state: dict[str, Any]) -> dict[str, Any]:
    """An optimizer's or a schedule's settings, without a schedule's own position."""
    settings = {}
    for name, value in state.items():
        is_position = owner == "schedule" and name.rpartition(".")[2] in ("steps", "lr")
        if not is_position and not isinstance(value, np.ndarray):
            settings[f"the {owner}'s {name}"] = value
    return dict(json.loads(json.dumps(settings, default=lambda number: number.item())))


def _held_out(examples: Examples) -> str:
    if examples.rows is not None:
        return f"rows of x, {_fingerprint(examples.rows)}"
    return _fingerprint(*sources_of(examples.x), examples.y)


def _fingerprint(*sources: Source) -> str:
    """The same for the same numbers, whether they come as an array, a table or a file."""
    checksum = 0
    for source in sources:
        if isinstance(source, SparseRows):
            parts: Any = source.matrix.indptr, source.matrix.indices, source.matrix.data
        else:
            parts = chunks(source)
        for part in parts:
            checksum = zlib.crc32(part.astype(np.float64).data, checksum)
    return f"{len(sources[0])} rows with checksum {checksum:08x}"


def _label(function: Any) -> str:
    function = getattr(function, "func", function)  # inside a `functools.partial`
    return str(getattr(function, "__name__", type(function).__name__))
