"""The base of interpreters that work on top of whichever one was there before."""

from collections.abc import Mapping, Sequence
from typing import Any

from autograd.backprop import Watcher
from autograd.mode import Interpreter, current_mode, next_serial
from autograd.tensor import Tensor
from autograd.values import Value


class Layered(Interpreter):
    """Passes everything on to the outer interpreter. A subclass changes what it needs to."""

    def __init__(self) -> None:
        self.outer = current_mode().interpreter
        self.trace = self.outer.trace
        self.since = next_serial()

    def evaluate(self, node: Any) -> Value:
        return self.outer.evaluate(node)

    def backpropagate(
        self, order: Sequence[Tensor], seed: Value, watch: Watcher | None = None
    ) -> dict[Tensor, Value]:
        return self.outer.backpropagate(order, seed, watch)

    def read(self, tensor: Tensor, slot: str) -> Any:
        return self.outer.read(tensor, slot)

    def write(self, tensor: Tensor, slot: str, new: Any) -> None:
        self.outer.write(tensor, slot, new)


class Sandbox(Layered):
    """Keeps to itself what is written to older tensors, such as running means.

    `values` are what some tensors are to hold from the start.
    """

    def __init__(self, values: Mapping[Tensor, Value] | None = None) -> None:
        super().__init__()
        self._written = {(x, "_own_value"): y[()] for x, y in (values or {}).items()}

    def read(self, tensor: Tensor, slot: str) -> Any:
        key = tensor, slot
        return self._written[key] if key in self._written else self.outer.read(tensor, slot)

    def write(self, tensor: Tensor, slot: str, new: Any) -> None:
        if tensor.serial < self.since:
            self._written[tensor, slot] = new
        else:
            self.outer.write(tensor, slot, new)
