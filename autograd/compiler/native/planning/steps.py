"""What a plan is made of. Lowering lists operations and steps, and fusion leaves only steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from autograd.compiler.native.kernels import Kernel
from autograd.compiler.native.planning.views import (
    Axis,
    Block,
    View,
    constant_view,
    new_view,
    offsets_table,
)
from autograd.compiler.native.processor import Processor
from autograd.compiler.program import Var
from autograd.primitives import Shape


@dataclass(eq=False, slots=True)
class Operation:
    """Elementwise work, not yet a loop. Its views have one shape, and the last is written."""

    name: str
    views: list[View]
    adds: bool = False  # to what the last view holds
    reduced: Shape = ()  # the axes that it reduces
    var: Var | None = None  # what it is for, for people to read
    written = 1

    @property
    def may_fail(self) -> bool:
        return self.name == "require"


class Call(NamedTuple):
    """A kernel, and all about a use of it that does not depend on where its arrays lie."""

    kernel: Kernel | None  # None if Python must do it
    numbers: Sequence[int] = ()  # its first words; the addresses of the views follow
    length: int = 1  # how far `stop` may go
    units: int = 1  # how many equal pieces threads may cut that into
    periods: Sequence[int] = ()  # for each view, if there are several units
    cycles: float = 0  # a rough guess at its time


@dataclass(eq=False, slots=True)
class Step:
    call: Call
    views: list[View]
    written: int  # it writes this many views, which come last
    made: Sequence[Var | None]  # what it is for
    may_fail: bool = False


class Plan(NamedTuple):
    steps: list[Step]
    inputs: dict[Var, View]
    results: list[View]
    held: Any  # users' compiled functions, which must stay alive


@dataclass
class Draft:
    """A plan in the making."""

    processor: Processor
    work: list[Operation | Step] = field(default_factory=list)
    views: dict[Var, View] = field(default_factory=dict)
    var: Var | None = None  # the variable that is being lowered
    known: dict[Any, Any] = field(default_factory=dict)  # what an unrolled loop would repeat
    patches: dict[Block, View] = field(default_factory=dict)  # the windows that a block copies
    held: dict[Any, Any] = field(default_factory=dict)

    def write(
        self, name: str, out: View, *operands: View, adds: bool = False, reduced: Shape = ()
    ) -> View:
        views = [operand.broadcast_to(out.shape) for operand in operands]
        self.work.append(Operation(name, [*views, out], adds, reduced, self.var))
        return out

    def compute(self, name: str, like: View, *operands: View, dtype: Any = None) -> View:
        """An operation into a new block."""
        return self.write(name, new_view(like.shape, dtype or like.dtype, like.order), *operands)

    def call(self, call: Call, views: list[View]) -> None:
        self.work.append(Step(call, views, 1, [self.var]))

    def number(self, value: int, dtype: Any) -> View:
        if (key := ("number", value, dtype)) not in self.known:
            self.known[key] = constant_view(dtype.type(value))
        view: View = self.known[key]
        return view

    def table(self, axes: Sequence[Axis], arrays: Shape) -> View:
        if (key := ("table", *axes, arrays)) not in self.known:
            self.known[key] = constant_view(offsets_table(axes, arrays))
        view: View = self.known[key]
        return view


def ranges(lengths: Sequence[int], shared: int | None, scale: int = 1) -> list[int]:
    """The words for a kernel's loops. `start` and `stop`, times the scale, bound the shared one."""
    pairs = [(scale, 0) if at == shared else (0, length) for at, length in enumerate(lengths)]
    return [word for pair in pairs for word in pair]


def units_of(axis: Axis) -> int:
    """Cut a loop between whole rows if there are enough, since the steps around it will too."""
    return axis.first if axis.first >= 8 else axis.length


def pieces_of(length: int, most: float) -> int:
    """Into how many equal pieces to cut a long sum, so that threads can share it."""
    counts = [n for n in range(1, int(min(max(most, 1), 16)) + 1) if length % n == 0]
    return max(counts, key=lambda n: (math.gcd(n, 16), n))
