"""An optimizer's `update_each`, without joining and cutting up its tensors on every step."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from itertools import chain
from operator import is_
from typing import Any

import numpy as np
from numpy import asarray, ascontiguousarray, frombuffer, ndarray

from autograd.mode import current_mode
from autograd.tensor import Tensor
from autograd.updating import Row, Rule, joined


class _Keeper:
    """Holds the parameters as one vector, each kind of state as another, and the count of steps.

    As with a compiled program, a state tensor gets its numbers back only when someone uses it. The
    keeper does not refer to the tensors, so there is no cycle.
    """

    def __init__(
        self, parameters: Row, state: Sequence[Row], counts: Tensor, lock: threading.RLock
    ) -> None:
        self.vectors = [joined(column) for column in (parameters, *zip(*state, strict=True))]
        self.dtype = self.vectors[0].dtype
        # Seen as one record with a field per tensor, a vector is cut up by a single call.
        self.layout = np.dtype([("", self.dtype, w.shape) for w in parameters])
        self.has_scalars = not all(w.ndim for w in parameters)
        self.count: float = counts._read().item(0)
        self.keeps_all = True
        self._lock = lock
        self._homes: dict[int, tuple[int, int]] = {}
        for field, row in enumerate(state):
            for kind, tensor in enumerate(row, 1):
                self._homes[id(tensor)], tensor._keeper = (kind, field), self
        counts._keeper = self

    def release(self, tensor: Tensor) -> None:
        with self._lock:
            if tensor._keeper is self:
                if id(tensor) in self._homes:
                    kind, field = self._homes[id(tensor)]
                    tensor._value = np.frombuffer(self.vectors[kind], self.layout)[0][field]
                else:  # the counts
                    tensor._value = np.full_like(tensor._value, self.count)
                tensor._keeper, self.keeps_all = None, False


def _can_keep(parameters: Row, state: Sequence[Row]) -> bool:
    """A vector has one dtype. Rows must be tuples, because a list could change unnoticed."""
    has_one_dtype = len({tensor.dtype for tensor in chain(parameters, *state)}) == 1
    has_tuples = all(type(row) is tuple for row in state)
    return has_one_dtype and has_tuples and any(w.size for w in parameters)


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
        is missing, if one vector cannot hold the tensors, or if `compile` or `detect_anomaly` must
        see each operation.
        """
        mode = current_mode()
        if mode.trace is not None or mode.anomaly is not None:
            return False
        gradients: list[Any] = []
        found = []
        for w in parameters:
            g = w._grad
            if w._keeper is not None or type(g) is not ndarray:
                if (g := w._read_grad()) is None:
                    return False
                g = asarray(g, w.dtype)
            gradients.append(ascontiguousarray(g))
            found.append(w._value)
        found += state
        with self._lock:
            keeper = self._keeper
            if keeper is None or not (keeper.keeps_all and all(map(is_, found, self._as_left))):
                if not _can_keep(parameters, state):
                    return False
                keeper = self._keeper = _Keeper(parameters, state, counts, self._lock)
                self._as_left = found
            vectors, dtype, count = keeper.vectors, keeper.dtype, keeper.count + 1
            g = frombuffer(b"".join(gradients), dtype)  # half the time of `concatenate`
            for kind, new in enumerate(rule(float(rate._read()), count, *vectors, g)):
                vectors[kind] = asarray(new, dtype)
            pieces: Any = frombuffer(vectors[0], keeper.layout).item()
            if keeper.has_scalars:  # they come out as Python's floats
                pieces = [x if type(x) is ndarray else dtype.type(x) for x in pieces]
            for at, w in enumerate(parameters):
                w._value = pieces[at]
            keeper.count, self._as_left = count, [*pieces, *state]
        return True
