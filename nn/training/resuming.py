"""What `fit` adds to a checkpoint, so that a resumed run is the same as one that never stopped."""

import os
from typing import Any

from autograd import writable_path
from nn.saving import FilePath
from nn.training.checkpoints import read_checkpoint, restore_checkpoint, write_checkpoint
from nn.training.history import History
from nn.training.loop import Loop


class RunFile:
    """The checkpoint of one run. `earlier` is what it said about the run, if it is resumed."""

    def __init__(self, path: FilePath | None, resume: bool) -> None:
        self.path = path
        self._parts: dict[str, dict[str, Any]] = {}
        if path is None and resume:
            raise ValueError("resume=True needs the file to resume from: pass checkpoint=path")
        if path is not None and os.path.exists(writable_path(path)):
            if not resume:
                raise FileExistsError(
                    f"the checkpoint {path} exists already. Pass resume=True to carry on from "
                    "it; to start again, delete it or choose another name"
                )
            self._parts = read_checkpoint(path)
            if "fit" not in self._parts:
                raise ValueError(f"{path} was not written by fit; read it with nn.load_checkpoint")
        self.earlier = self._parts.get("fit", {})

    def attach(self, loop: Loop) -> None:
        """Bring the loop to where the file left off, and have it write the file from now on."""
        if (path := self.path) is None:
            return
        step, stopping = loop.stepper.step, loop.stopping
        if self.earlier:
            restore_checkpoint(path, self._parts, step.model, step.optimizer, loop.schedule)
            loop.history = History(**self.earlier["history"])
            if stopping is not None and "best" in self._parts:
                stopping.best, stopping.waited = self.earlier["best"], self.earlier["waited"]
                stopping.weights = self._parts["best"]
            loop.stepper.follow_changes()

        def save() -> None:
            run: dict[str, Any] = {"history": vars(loop.history)}
            parts: dict[str, Any] = {"fit": run}
            if stopping is not None:
                run |= {"best": stopping.best, "waited": stopping.waited}
                parts["best"] = stopping.weights
            write_checkpoint(path, step.model, step.optimizer, loop.schedule, parts)

        loop.save = save
