"""Applying one elementwise update to many tensors, as optimizers do."""

import threading
from collections.abc import Callable, Sequence
from itertools import chain
from operator import attrgetter, is_
from typing import Any, TypeAlias

import numpy as np

from autograd.mode import current_mode, no_grad
from autograd.primitives import Value
from autograd.tensor import Tensor
from autograd.values import read_only

Rule: TypeAlias = Callable[..., Sequence[Any]]
Row: TypeAlias = Sequence[Tensor]
Place: TypeAlias = tuple[Any, Any]  # in a vector: an index or a slice, and any shape to give it

# A NumPy call has a fixed cost, so tensors up to this size are joined and updated as one.
_SMALL = 8192
_ONE = np.ones(())
_value = attrgetter("_value")


def update_each(rule: Rule, rows: Sequence[Row | None], *numbers: Tensor) -> None:
    """For each row of tensors, compute `rule(*numbers, *row)` and assign the results to the row.

    The tensors of a row share a shape and a dtype, and a row of None is skipped. The results go to
    the row's first tensors; any left over, such as a gradient, are only read. Each of `numbers` is
    a scalar, or a vector with an element per row, and reaches the rule as a Python float would.

    The rule must treat each element alone, using operators and functions such as `np.sqrt`. It may
    be handed several tensors joined into one vector.
    """
    mode = current_mode()
    if mode.trace is not None or mode.anomaly is not None:
        _update_as_tensors(rule, rows, numbers)
        return
    columns = [x.tolist() if x.ndim else [x.item()] * len(rows) for x in numbers]
    alike: dict[tuple[Any, ...], list[Row]] = {}
    for row, *scalars in zip(rows, *columns, strict=True):
        if row is not None:
            first = row[0]._value
            alone = first.size > _SMALL and id(row)
            alike.setdefault((first.dtype, alone, *scalars), []).append(row)
    for (_, _, *scalars), group in alike.items():
        _update_joined(rule, group, scalars)


def _update_as_tensors(rule: Rule, rows: Sequence[Row | None], numbers: Row) -> None:
    """The plain meaning of `update_each`."""
    trace = current_mode().trace
    with no_grad():
        for index, row in enumerate(rows):
            if row is not None:
                scalars = [x[index] if x.ndim else x for x in numbers]
                floats = [x.item() if trace is None else trace.as_python_float(x) for x in scalars]
                results = rule(*floats, *[tensor.detach() for tensor in row])
                for tensor, result in zip(row, results, strict=False):
                    tensor.assign(result)


def _update_joined(rule: Rule, rows: list[Row], scalars: Sequence[float]) -> None:
    columns = list(zip(*rows, strict=True))
    places = _places(columns[0])
    for column, result in zip(columns, rule(*scalars, *map(_joined, columns)), strict=False):
        _hand_out(np.asarray(result, column[0].dtype), column, places)


def _joined(column: Row) -> Value:
    """These tensors' values, end to end. A rule that writes `w -= ...` changes no tensor."""
    if len(column) == 1 and column[0].size > _SMALL:
        return read_only(column[0]._read().ravel())
    return np.concatenate([tensor._read() for tensor in column], axis=None)


def _places(column: Row) -> list[Place]:
    places: list[Place] = []
    end = 0
    for tensor in column:
        value = tensor._value
        start, end = end, end + value.size
        places.append((slice(start, end) if value.ndim else start, value.ndim > 1 and value.shape))
    return places


def _hand_out(vector: Value, column: Row, places: list[Place]) -> list[Value]:
    """Give each tensor its piece of the vector."""
    pieces = []
    for tensor, (span, shape) in zip(column, places, strict=True):
        tensor._value = piece = vector[span].reshape(shape) if shape else vector[span]
        pieces.append(piece)
    return pieces


class Updater:
    """Steps one optimizer's parameters as `update_each` would, without joining them each time.

    It keeps one vector for the parameters, and one for each kind of state. The state is cut up
    only when someone uses it: `Tensor._sync` then calls `release`, as for a compiled program.
    """

    def __init__(self) -> None:
        self._vectors: list[Value] = []
        self._places: list[Place] = []
        self._pieces: list[Value] = []  # what the parameters were given
        self._homes: dict[int, tuple[int, Place]] = {}  # by a state tensor's id: vector, place
        self._keeps_state = False
        self._lock = threading.RLock()  # another thread may be saving the state

    def __reduce__(self) -> tuple[Any, ...]:
        return Updater, ()  # tensors take their values back as they are copied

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
        with self._lock:
            is_current = self._keeps_state and all(map(is_, map(_value, parameters), self._pieces))
            if not (is_current or self._join([parameters, *zip(*state, strict=True)])):
                return False
            vectors, counted = self._vectors, counts._read() + _ONE
            g = np.concatenate(gradients, axis=None)
            for at, result in enumerate(rule(rate._read().item(), counted.item(0), *vectors, g)):
                vectors[at] = np.asarray(result, g.dtype)
            counts._value = counted
            self._pieces = _hand_out(vectors[0], parameters, self._places)
            if not is_current:
                for tensor in chain.from_iterable(state):
                    tensor._keeper = self
                self._keeps_state = True
        return True

    def _join(self, columns: list[Row]) -> bool:
        if len({tensor.dtype for column in columns for tensor in column}) > 1:
            return False
        self._vectors = [np.asarray(_joined(column)) for column in columns]
        self._places = _places(columns[0])
        self._homes = {
            id(tensor): (at, place)
            for at, column in enumerate(columns[1:], 1)
            for tensor, place in zip(column, self._places, strict=True)
        }
        self._keeps_state = False
        return True

    def release(self, tensor: Tensor) -> None:
        with self._lock:
            if tensor._keeper is self:
                at, place = self._homes[id(tensor)]
                _hand_out(self._vectors[at], [tensor], [place])
                tensor._keeper, self._keeps_state = None, False
