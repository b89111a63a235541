"""Everything needed to carry on training, in memory or in a file."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import autograd
from autograd import Tensor
from nn.data import Array
from nn.module import Module
from nn.saving import TRAINING_PREFIX, FilePath, model_part, read_file, write_file
from optim import Optimizer

_METADATA_KEY = "glassgrad_training"
State = Mapping[str, Any]  # arrays, and values that JSON can hold


def tensors_of(model: Module, optimizer: Optimizer) -> list[Tensor]:
    return [*dict.fromkeys([*model.parameters(), *model.buffers(), *optimizer.parameters])]


class Snapshot:
    """A moment of training to go back to. Values never change, so the weights are not copied."""

    def __init__(self, tensors: list[Tensor], optimizer: Optimizer, schedule: Any) -> None:
        self._values = {tensor: tensor.detach() for tensor in tensors}
        self._states = [(x, x.state_dict()) for x in (optimizer, schedule) if x is not None]
        self._random = autograd.random.get_state()

    def restore(self) -> None:
        for tensor, value in self._values.items():
            tensor.assign(value)
            tensor.grad = None
        for owner, state in self._states:
            owner.load_state_dict(state)
        autograd.random.set_state(self._random)

    def still_finite(self) -> bool:
        """Whether the tensors that were finite then are so now. A mask may hold −inf on purpose."""
        return all(_finite(now) or not _finite(then) for now, then in self._values.items())


def _finite(tensor: Tensor) -> bool:
    values = tensor.data
    # The sum of squares is the quicker test, but it can overflow.
    return math.isfinite(np.vdot(values, values)) or bool(np.isfinite(values).all())


def save_checkpoint(
    model: Module, path: FilePath, *, optimizer: Optimizer, schedule: Any = None
) -> None:
    """Save the model, the optimizer, the schedule and the random state, for a loop of your own."""
    write_checkpoint(path, model, optimizer, schedule, {})


def load_checkpoint(
    model: Module, path: FilePath, *, optimizer: Optimizer, schedule: Any = None
) -> None:
    """Restore what a checkpoint holds. If any of it does not fit, raise and change nothing."""
    restore_checkpoint(path, read_checkpoint(path), model, optimizer, schedule)


def write_checkpoint(
    path: FilePath, model: Module, optimizer: Optimizer, schedule: Any, more: Mapping[str, State]
) -> None:
    """Each part's arrays go in the file's tensors, and its other values in the metadata."""
    parts = {"optimizer": optimizer.state_dict(), "random": {"state": autograd.random.get_state()}}
    if schedule is not None:
        parts["schedule"] = schedule.state_dict()
    arrays = model.state_dict()
    plain: dict[str, dict[str, Any]] = {}
    for part, state in {**parts, **more}.items():
        plain[part] = {}
        for key, value in state.items():
            if isinstance(value, np.ndarray):
                arrays[f"{TRAINING_PREFIX}{part}/{key}"] = value
            else:
                plain[part][key] = value
    text = json.dumps(plain, default=lambda number: number.item())
    write_file(path, arrays, {_METADATA_KEY: text})


def read_checkpoint(path: FilePath) -> dict[str, dict[str, Any]]:
    """Each part's state, by name."""
    arrays, metadata = read_file(path)
    if _METADATA_KEY not in metadata:
        raise ValueError(f"{path} holds only weights, not a checkpoint; read it with nn.load")
    try:
        parts: dict[str, dict[str, Any]] = json.loads(metadata[_METADATA_KEY])
        weights: dict[str, Array] = model_part(arrays)
        for name in arrays.keys() - weights.keys():
            _, part, key = name.split("/", 2)
            parts[part][key] = arrays[name]
        return {
            **parts,
            "model": weights,
            "optimizer": parts["optimizer"],
            "random": parts["random"],
        }
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"the training state in {path} is damaged ({error!r}); nn.load can read its weights"
        ) from None


def restore_checkpoint(
    path: FilePath, parts: Mapping[str, State], model: Module, optimizer: Optimizer, schedule: Any
) -> None:
    if ("schedule" in parts) != (schedule is not None):
        had = "a schedule" if schedule is None else "no schedule"
        raise ValueError(f"{path} was saved with {had}, and must be resumed likewise")
    before = Snapshot(tensors_of(model, optimizer), optimizer, schedule)
    try:
        for name, owner in ("model", model), ("optimizer", optimizer), ("schedule", schedule):
            if owner is not None:
                owner.load_state_dict(parts[name])
        autograd.random.set_state(parts["random"]["state"])
    except BaseException:
        before.restore()
        raise
