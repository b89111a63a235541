"""Everything needed to carry on training, in memory or in a file."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import autograd
from autograd import Tensor
from nn.module import Module
from nn.saving.files import FilePath, blaming, read_file
from nn.saving.models import (
    TRAINING_PREFIX,
    refuse_other_model,
    stored_arrays,
    take_columns,
    weights,
    write_model,
)
from optim import Optimizer

State = Mapping[str, Any]  # arrays, and values that JSON can hold


def tensors_of(model: Module, optimizer: Optimizer) -> list[Tensor]:
    return [*dict.fromkeys([*model.parameters(), *model.buffers(), *optimizer.parameters])]


class Snapshot:
    """A moment of training to go back to. Values never change, so the weights are not copied."""

    def __init__(
        self,
        tensors: list[Tensor],
        optimizer: Optimizer,
        schedule: Any,
        modules: Iterable[Module] = (),
    ) -> None:
        # `forward` may put a new tensor in a buffer's place, as in `self.total = self.total + 1`.
        self._attributes = [(vars(module), dict(vars(module))) for module in modules]
        self._values = {tensor: tensor.detach() for tensor in tensors}
        self._states = [(x, x.state_dict()) for x in (optimizer, schedule) if x is not None]
        self._random = autograd.random.get_state()

    def restore(self) -> None:
        for attributes, then in self._attributes:
            attributes.update(then)
            for name in attributes.keys() - then.keys():
                del attributes[name]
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
    Checkpoint(path).restore(model, optimizer, schedule)


def write_checkpoint(
    path: FilePath, model: Module, optimizer: Optimizer, schedule: Any, more: Mapping[str, State]
) -> None:
    """Each part's arrays go in the file's tensors, and its other values in the metadata."""
    parts = {"optimizer": optimizer.state_dict(), "random": {"state": autograd.random.get_state()}}
    if schedule is not None:
        parts["schedule"] = schedule.state_dict()
    if outside := _outside(model, optimizer):
        parts["outside"] = {key: tensor.numpy() for key, tensor in outside.items()}
    arrays = {}
    plain: dict[str, dict[str, Any]] = {}
    for part, state in {**parts, **more}.items():
        plain[part] = {}
        for key, value in state.items():
            if isinstance(value, np.ndarray):
                arrays[f"{TRAINING_PREFIX}{part}/{key}"] = value
            else:
                plain[part][key] = value
    write_model(path, model, arrays, {"training": plain})


def _outside(model: Module, optimizer: Optimizer) -> dict[str, Tensor]:
    """What the optimizer trains beside the model, such as a loss's temperature, by its place."""
    own = set(model.parameters())
    return {str(at): x for at, x in enumerate(optimizer.parameters) if x not in own}


class Checkpoint:
    """A checkpoint file that has been read. `parts` has each part's state, by name."""

    def __init__(self, path: FilePath) -> None:
        self.path, self._contents = path, read_file(path)
        if "training" not in self._contents.records:
            raise ValueError(f"{path} holds only weights, not a checkpoint; read it with nn.load")
        self.parts: dict[str, dict[str, Any]] = self._contents.records["training"]
        with blaming(path):
            for name, array in stored_arrays(self._contents).items():
                if name.startswith(TRAINING_PREFIX):
                    part, _, key = name.removeprefix(TRAINING_PREFIX).partition("/")
                    self.parts[part][key] = array
            self._optimizer, self._random = self.parts["optimizer"], self.parts["random"]["state"]

    def restore(self, model: Module, optimizer: Optimizer, schedule: Any) -> None:
        """Go to the latest weights, which are the ones that the optimizer's state belongs to."""
        if ("schedule" in self.parts) != (schedule is not None):
            had = "a schedule" if schedule is None else "no schedule"
            raise ValueError(f"{self.path} was saved with {had}, and must be resumed likewise")
        state = weights(self._contents, best=False)
        refuse_other_model(model, state, self._contents, self.path)
        before = Snapshot(tensors_of(model, optimizer), optimizer, schedule, model.modules())
        try:
            model.load_state_dict(state)
            optimizer.load_state_dict(self._optimizer)
            for key, tensor in _outside(model, optimizer).items():
                tensor.assign(self.parts.get("outside", {}).get(key, tensor.detach()))
            if schedule is not None:
                schedule.load_state_dict(self.parts["schedule"])
            autograd.random.set_state(self._random)
        except BaseException:
            before.restore()
            raise
        take_columns(model, self._contents)
