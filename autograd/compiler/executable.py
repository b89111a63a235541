"""A program ready to run, and the traffic between its memory and the tensors outside it.

Copying every parameter in and out would cost more than a small network's whole step. So the
program keeps the tensors that it uses, and updates them in place in its own memory. When anyone
else touches one, the tensor calls `release`, which hands back a copy.
"""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from autograd.compiler.backends import prepare
from autograd.compiler.capture.arguments import unflatten
from autograd.compiler.capture.capturing import Capture
from autograd.compiler.capture.tracing import LOCK, Use, bare_grad
from autograd.compiler.program import Array, Var
from autograd.errors import CompileError
from autograd.primitives import Primitive, Value
from autograd.tensor import Tensor, wrap


def _snapshot(array: Array) -> Value:
    return array.copy() if array.ndim else array[()]


def _outside(value: Value) -> Tensor:
    """A tensor that belongs to no trace, even if one is running."""
    tensor = wrap(value)
    tensor._keeper = None
    return tensor


def _refuse_gradient(*arguments: Any) -> NoReturn:
    raise CompileError(
        "a compiled function keeps no graph, so no gradient can flow back through its result. "
        "Call backward() inside the function, or .detach() the result to treat it as a constant"
    )


# Marks a result whose graph was left behind, so that no gradient is lost in silence.
_COMPILED = Primitive("compiled", lambda x: x, [_refuse_gradient])


def as_result(value: Value, *, graph_was_cut: bool) -> Tensor:
    result = wrap(value)
    result._own_requires_grad, result._is_result = graph_was_cut, True
    return _COMPILED(result) if graph_was_cut else result


class _Slot:
    """Where one tensor's value and gradient lie in the program's memory."""

    def __init__(self, use: Use, memory: dict[Var, Array]) -> None:
        self.use = use
        self.value = memory[use.value]
        self.grad = None if use.grad is None else memory[use.grad]
        self.new_value = memory[use.new_value] if use.changes_value and use.new_value else None
        self.new_grad = memory[use.new_grad] if use.changes_grad and use.new_grad else None
        self.loaded: Value = None  # the value object that `self.value` is known to equal
        # Whether the tensor, as the program leaves it, is fit for another call.
        self.steady = (
            use.new_requires_grad == use.requires_grad
            and (self.new_value is None or self.new_value is self.value)
            and (not (use.reads_grad and use.changes_grad) or self.new_grad is self.grad)
        )

    def fits(self, tensor: Tensor) -> bool:
        if tensor._keeper is not None:
            tensor._keeper.release(tensor)
        return (
            tensor._own_requires_grad == self.use.requires_grad
            and tensor._own_value.dtype == self.value.dtype
            and (not self.use.reads_grad or (tensor._own_grad is None) == (self.grad is None))
        )

    def can_keep(self, tensor: Tensor) -> bool:
        # Someone may hold the gradient, and change it unseen.
        only_reads_grad = self.grad is not None and not self.use.changes_grad
        return self.steady and not only_reads_grad

    def load(self, tensor: Tensor) -> None:
        if tensor._own_value is not self.loaded:
            self.value[...] = self.loaded = tensor._own_value
        if self.grad is not None:
            self.grad[...] = bare_grad(tensor)

    def store(self, tensor: Tensor) -> None:
        if self.new_value is not None:
            tensor._own_value = _snapshot(self.new_value)
            self.loaded = tensor._own_value if self.new_value is self.value else None
        if self.use.changes_grad:
            tensor._own_grad = None if self.new_grad is None else _outside(_snapshot(self.new_grad))
        tensor._own_requires_grad = self.use.new_requires_grad

    def salvage(self, tensor: Tensor) -> None:
        """A run that is cut short has made all its updates or none. This is right either way."""
        if self.new_value is self.value:
            self.loaded, tensor._own_value = None, _snapshot(self.value)
        if self.grad is not None and self.new_grad is self.grad:
            tensor._own_grad = _outside(_snapshot(self.grad))


class Executable:
    def __init__(self, captured: Capture, backend: str) -> None:
        run, self._identities = captured.run, captured.identities
        self.backend = prepare(captured.program, backend)
        self.program, memory = self.backend.program, self.backend.inputs
        self._argument_vars = run.arguments
        self._arguments = [(at, memory[var]) for at, var in run.arguments.items()]
        self._tensor_arguments = [
            (at, _Slot(use, memory)) for at, use in run.tensor_arguments.items()
        ]
        self._changes_arguments = any(use.writes for use in run.tensor_arguments.values())
        self._slots = {use.tensor: _Slot(use, memory) for use in run.captured}
        self._away = dict(self._slots)  # the tensors that this program is not keeping
        computed = iter(self.backend.results)
        self._results = [next(computed) if isinstance(x, Var) else x for x in run.results]
        self._form, self._graph_was_cut = run.form, run.graph_was_cut
        self._returns_one_tensor = (
            run.form[0] is None and run.graph_was_cut == [False] and isinstance(run.results[0], Var)
        )

    @property
    def can_repeat(self) -> bool:
        return not self._away

    def aliased(self, leaves: Sequence[Any]) -> set[int]:
        """The tensor arguments that the function can also reach, or change, by another route."""
        tensors = {at: leaves[at] for at, _ in self._tensor_arguments}
        shared = {at for at, x in tensors.items() if x in self._slots or id(x) in self._identities}
        for at, slot in self._tensor_arguments:
            if slot.use.writes:
                twins = {other for other, x in tensors.items() if x is tensors[at]}
                shared |= twins if len(twins) > 1 else set()
        return shared

    def fits(self, leaves: Sequence[Any]) -> bool:
        """Whether the tensors are as the trace found them, apart from their numbers."""
        for at, slot in self._tensor_arguments:
            if not slot.fits(leaves[at]):
                return False
        return not self._away or all(slot.fits(x) for x, slot in [*self._away.items()])

    def __call__(self, leaves: Sequence[Any]) -> Any:
        for at, array in self._arguments:
            array[...] = leaves[at]
        if self._away or self._changes_arguments:
            self._run_with_tensors(leaves)
        else:
            for at, slot in self._tensor_arguments:
                slot.load(leaves[at])
            self.backend.run()
        if self._returns_one_tensor:
            return as_result(_snapshot(self._results[0]), graph_was_cut=False)
        return self._pack([_snapshot(x) if isinstance(x, np.ndarray) else x for x in self._results])

    def _run_with_tensors(self, leaves: Sequence[Any]) -> None:
        away = [*self._away.items()]
        given = [(leaves[at], slot) for at, slot in self._tensor_arguments]
        for tensor, slot in away + given:
            slot.load(tensor)
        has_run = False
        try:
            self.backend.run()
            has_run = True
            self._finish(away, given)
        except BaseException:  # Ctrl-C may come at any moment, and must not leave half a step
            if has_run:
                self._finish(away, given)
            else:
                for tensor, slot in away + given:
                    slot.salvage(tensor)
            raise

    def _finish(self, away: list[tuple[Tensor, _Slot]], given: list[tuple[Tensor, _Slot]]) -> None:
        for tensor, slot in away:
            # Another thread may have given it a new value during the run.
            if slot.can_keep(tensor) and tensor._own_value is slot.loaded:
                tensor._keeper = self
        for tensor, slot in given + away:
            if slot.use.writes and tensor._keeper is not self:
                slot.store(tensor)
        self._away = {tensor: slot for tensor, slot in away if tensor._keeper is not self}

    def repeat(self, stacks: Sequence[Array], outputs: list[Array], start: int) -> None:
        """Run again for each later index of `stacks`. Nothing else can have changed meanwhile."""
        results = list(zip(self._results, outputs, strict=True))
        for number, output in results:
            if not isinstance(number, np.ndarray):
                output[start:] = number
        self.backend.repeat(
            {var: stacks[at][start:] for at, var in self._argument_vars.items()},
            [(x, output[start:]) for x, output in results if isinstance(x, np.ndarray)],
        )

    def _pack(self, values: list[Value]) -> Any:
        leaves = []
        for value, source, cut in zip(values, self._results, self._graph_was_cut, strict=True):
            if isinstance(source, np.ndarray):
                value = as_result(value, graph_was_cut=cut)
            leaves.append(value)
        return unflatten(self._form, iter(leaves))

    def release(self, tensor: Tensor) -> None:
        with LOCK:
            if tensor._keeper is self:
                slot = self._away[tensor] = self._slots[tensor]
                slot.store(tensor)
                tensor._keeper = None

    def release_all(self) -> None:
        for tensor in self._slots:
            self.release(tensor)
