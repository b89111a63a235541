"""Keeping what each layer gives, to look at it and at its gradient."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nn.module import Module, observing


class Recording(dict[str, Any]):
    """Each layer's latest output by its path, in the order that the layers first ran.

    A layer can run many times in one call of the model, as a recurrent cell does. `calls[path]`
    lists its outputs during the latest call.
    """

    def __init__(self) -> None:
        super().__init__()
        self.calls: dict[str, list[Any]] = {}

    def __missing__(self, path: str) -> Any:
        if self:
            raise KeyError(f"no layer {path!r} has run; these have: {', '.join(map(repr, self))}")
        raise KeyError("no layer has run. Call the model inside the `with` block, uncompiled")


@contextmanager
def record(model: Module) -> Iterator[Recording]:
    """A `with` block that gives each layer's output, by path. After `backward()` each has `.grad`.

    The outputs are the graph's own tensors, just as the layers returned them. Only calls from this
    thread are seen, and the model is not changed.

    >>> model = nn.MLP([2, 3, 1])
    >>> with nn.record(model) as outputs:
    ...     model([1.0, 2.0]).backward()
    >>> list(outputs), outputs["1"].grad.shape
    (['0', '1', '2'], (3,))
    """
    if not isinstance(model, Module):
        raise TypeError(f"record takes an nn.Module, not {type(model).__name__}")
    # The modules are kept beside their paths, so that no other object can come by their ids.
    whole, *inside = model.named_modules()
    layers = {id(layer): (path, layer) for path, layer in inside or [whole]}
    recording, is_complete = Recording(), False

    def keep(module: Module, output: Any) -> None:
        nonlocal is_complete
        if id(module) not in layers:
            is_complete |= module is model
            return
        if is_complete:  # or a training loop would keep every step's graph
            recording.calls, is_complete = {}, False
        path, _ = layers[id(module)]
        recording[path] = output
        recording.calls.setdefault(path, []).append(output)

    with observing(keep):
        yield recording
