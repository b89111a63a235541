"""An optimizer's `update_each`, without joining and cutting up its tensors on every step."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from itertools import chain
from operator import is_
from typing import Any

import numpy as np
from numpy import ndarray

from autograd.mode import current_mode
from autograd.tensor import Tensor
from autograd.updating import Place, Row, Rule, hand_out, joined, places_of

_ONE = np.ones(())


class _Keeper:
    """Holds the parameters as one vector, and each kind of state as another.

    As with a compiled program, a state tensor gets its numbers back only when someone uses it. The
    keeper does not refer to the tensors, so there is no cycle.
    """

    def __init__(self, parameters: Row, state: Sequence[Row], lock: threading.RLock) -> None:
        self.vectors = [joined(column) for column in (parameters, *zip(*state, strict=True))]
        self.places = places_of(parameters)
        self.keeps_all = True
        self._lock = lock
        self._homes: dict[int, tuple[int, Place]] = {}
        for row, place in zip(state, self.places, strict=True):
            for kind, tensor in enumerate(row, 1):
                self._homes[id(tensor)], tensor._keeper = (kind, place), self

    def release(self, tensor: Tensor) -> None:
        with self._lock:
            if tensor._keeper is self:
                kind, place = self._homes[id(tensor)]
                hand_out(self.vectors[kind], [tensor], [place])
                tensor._keeper, self.keeps_all = None, False


class Updater:
    """Steps one optimizer's parameters as one vector, which it keeps from step to step."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # another thread may be saving the state
        self._keeper: _Keeper | None = None
        self._as_left: list[Any] = []  # the parameters' values, and the rows of state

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
        gradients, found = [], []
        for w in parameters:
            g = w._grad
            if (w._keeper is not None or type(g) is not ndarray) and (g := w._read_grad()) is None:
                return False
            gradients.append(g)
            found.append(w._value)
        found += map(tuple, state)
        with self._lock:
            keeper = self._keeper
            if keeper is None or not (keeper.keeps_all and all(map(is_, found, self._as_left))):
                if len({tensor.dtype for tensor in chain(parameters, *state)}) > 1:
                    return False
                keeper = self._keeper = _Keeper(parameters, state, self._lock)
                self._as_left = found
            vectors, counted = keeper.vectors, counts._read() + _ONE
            g = np.concatenate(gradients, None)
            for kind, new in enumerate(rule(rate._read().item(), counted.item(0), *vectors, g)):
                vectors[kind] = np.asarray(new, g.dtype)
            counts._value = counted
            self._as_left = [*hand_out(vectors[0], parameters, keeper.places), *state]
        return True
