"""An optimizer's `update_each`, without joining and cutting up its tensors on every step."""

import threading
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter, is_
from typing import Any

import numpy as np

from autograd.mode import current_mode
from autograd.primitives import Value
from autograd.tensor import Tensor
from autograd.updating import Row, Rule, hand_out, joined, places_of

_ONE = np.ones(())
_value_of, _serial_of = attrgetter("_value"), attrgetter("serial")


class _Vectors:
    """The parameters as one vector, and each kind of state as another.

    It is the keeper of the state tensors, as a compiled program would be: each gets its numbers
    back only when someone uses it. It does not refer to them, so there is no cycle.
    """

    def __init__(self, parameters: Row, state: Sequence[Row]) -> None:
        columns = [parameters, *zip(*state, strict=True)]
        self.values = [joined(column) for column in columns]
        self.places = places_of(parameters)
        self.pieces = [*map(_value_of, parameters)]  # what the parameters should still hold
        self.lock = threading.Lock()  # another thread may be saving the state
        self._kept = {
            tensor.serial: (kind, place)
            for row, place in zip(state, self.places, strict=True)
            for kind, tensor in enumerate(row, 1)
        }
        self._serials = [*self._kept]
        for tensor in chain.from_iterable(state):
            tensor._keeper = self

    def stand_for(self, parameters: Row, state: Sequence[Row]) -> bool:
        """Whether no parameter has been assigned to, and no state used or replaced."""
        serials = [*map(_serial_of, chain.from_iterable(state))]
        return serials == self._serials and all(map(is_, map(_value_of, parameters), self.pieces))

    def release(self, tensor: Tensor) -> None:
        with self.lock:
            if tensor._keeper is self:
                kind, place = self._kept[tensor.serial]
                hand_out(self.values[kind], [tensor], [place])
                tensor._keeper, self.pieces = None, [None]


class Updater:
    """Steps one optimizer's parameters as one vector, which it keeps from step to step."""

    _vectors: _Vectors | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Updater, ()  # tensors take their numbers back as they are copied

    def step(
        self, rule: Rule, parameters: Row, state: Sequence[Row], rate: Tensor, counts: Tensor
    ) -> bool:
        """Add 1 to `counts`, all equal, and assign `rule(rate, count, w, *state, w.grad)`.

        The rule must not write into its arguments. Returns False, with nothing done, if a gradient
        is missing, if dtypes differ, or if `compile` or `detect_anomaly` must see each operation.
        """
        mode = current_mode()
        if mode.trace is not None or mode.anomaly is not None:
            return False
        gradients = []
        for w in parameters:
            is_bare = w._keeper is None and type(w._grad) is np.ndarray
            gradients.append(g := w._grad if is_bare else w._read_grad())
            if g is None:
                return False
        g, counted = np.concatenate(gradients, axis=None), counts._read() + _ONE
        numbers = rate._read().item(), counted.item(0)
        if not self._update(rule, parameters, state, numbers, g):
            if len({tensor.dtype for tensor in chain(parameters, *state)}) > 1:
                return False
            self._vectors = _Vectors(parameters, state)
            if not self._update(rule, parameters, state, numbers, g):
                return False  # another thread has just used the state
        counts._value = counted
        return True

    def _update(
        self, rule: Rule, parameters: Row, state: Sequence[Row], numbers: Sequence[float], g: Value
    ) -> bool:
        """False if the vectors must first be joined afresh."""
        if (vectors := self._vectors) is None:
            return False
        with vectors.lock:
            if not vectors.stand_for(parameters, state):
                return False
            for kind, result in enumerate(rule(*numbers, *vectors.values, g)):
                vectors.values[kind] = np.asarray(result, g.dtype)
            vectors.pieces = hand_out(vectors.values[0], parameters, vectors.places)
        return True
