"""A program for one situation, and the test of whether a call is in that situation."""

from collections.abc import Callable
from typing import Any

from autograd.compiler.capture.capturing import Capture, capture
from autograd.compiler.capture.guards import build_guard
from autograd.compiler.executable import Executable
from autograd.compiler.process import PREPARING
from autograd.mode import current_mode, current_scope
from autograd.random import current_counter
from autograd.tensor import Tensor


class Version:
    def __init__(
        self, function: Callable[..., Any], form: Any, leaves: list[Any], backend: str, strict: bool
    ) -> None:
        fixed: set[int] = set()
        while True:
            captured = capture(function, form, leaves, fixed, strict=strict)
            with PREPARING:
                self.executable = Executable(captured, backend)
            if not (aliased := self.executable.aliased(leaves)):
                break
            fixed |= aliased
        self.executable.fits(leaves)
        self.takes_tensors = any(isinstance(leaf, Tensor) for leaf in leaves)
        self._keeps_tensors = bool(captured.kept)
        sets_variables = captured.switches or captured.kept
        self.run = (
            _setting(captured, self.executable) if sets_variables else self.executable.__call__
        )
        self._holds = captured.holds
        self._leaves_a_graph = any(captured.run.graph_was_cut)
        self.may_cut_a_graph = current_mode().grad_enabled and (
            self.takes_tensors or self._leaves_a_graph
        )
        self._standing = _standing(leaves) if captured.assigns and self.takes_tensors else None
        self._fixed = [(at, leaves[at]) for at in fixed]  # the arguments that cannot vary
        draws = any(use.tensor is current_counter() for use in captured.run.captured)
        self._counter = current_counter() if draws else None  # `random.seeded` brings another

    @property
    def can_repeat(self) -> bool:
        """Whether further calls need nothing from Python but their arguments."""
        return self.executable.can_repeat and not self._keeps_tensors

    def suits(self, leaves: list[Any]) -> bool:
        for at, then in self._fixed:
            if leaves[at] is not then and (
                isinstance(then, Tensor) or repr(leaves[at]) != repr(then)
            ):
                return False
        if self.takes_tensors and self.executable.aliased(leaves):
            return False
        if self._counter is not None and self._counter is not current_counter():
            return False
        if self._standing and self._standing != _standing(leaves):
            return False
        return self._holds() and self.executable.fits(leaves)

    def cuts_a_graph(self, leaves: list[Any]) -> bool:
        """Whether a gradient may have to pass through: to an argument, or within a model."""
        return has_graph(leaves) or (self._leaves_a_graph and _is_in_forward())


def has_graph(leaves: list[Any]) -> bool:
    return any(isinstance(leaf, Tensor) and not leaf.is_leaf for leaf in leaves)


def _is_in_forward() -> bool:
    scope = current_scope()
    while scope is not None and scope.arguments is None:
        scope = scope.parent
    return scope is not None


def _standing(leaves: list[Any]) -> list[Any]:
    """What decides whether `+=` changes each tensor in place."""
    began = current_mode().no_grad_since
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    return [(x._is_learned, x._is_result and (x._is_learned or x.serial > began)) for x in tensors]


def _setting(captured: Capture, executable: Executable) -> Callable[[list[Any]], Any]:
    """Run the program, and leave Python's variables as the function would."""
    switches, kept = captured.switches, captured.kept
    are_set = build_guard(switches, ())

    def run(leaves: list[Any]) -> Any:
        if not are_set():
            for switch in switches:
                switch.put(switch.value)
        if not kept:
            return executable(leaves)
        result, values = executable(leaves)
        for place, value in zip(kept, values, strict=True):
            place.put(value)
        return result

    return run
