"""Groups neighbouring operations of one shape, so that one loop can do them all.

A value that is used only within its group never reaches memory.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from autograd.compiler.program import PICK, Program, Var, is_users
from autograd.primitives import Shape, gathering, logic, reductions, shapes
from autograd.primitives import elementwise as each

# These loop over their input and pile it into their output, so they can end a group.
ACCUMULATING = frozenset(
    {
        reductions.sum,
        reductions.max,
        reductions.min,
        shapes.place,
        gathering.overlap_add,
        logic.require,
    }
)
# SIMD makes these many times quicker, but only in a long loop. So where rows are short they
# stand alone, and their loop runs straight through the array.
_COSTLY = frozenset({each.exp, each.expm1, each.log, each.log1p, each.tanh})
_SHORT_ROW = 64
_MOST_MEMBERS = 40  # numba's compile time grows faster than a function's length


@dataclass(eq=False)
class Group:
    """Operations that run together. `shape` is that of their loop, or None if there is none."""

    members: list[Var]
    shape: Shape | None
    stored: list[Var] = field(default_factory=list)  # the members that are needed outside

    @property
    def operands(self) -> list[Var]:
        inside = set(self.members)
        return [*dict.fromkeys(x for var in self.members for x in var.inputs if x not in inside)]


def _is_fusable(var: Var) -> bool:
    # A user's primitive stays alone, so that if numba refuses it, nothing else slows down.
    return var.primitive is PICK or (var.primitive.elementwise and not is_users(var.primitive))


def _stands_alone(var: Var) -> bool:
    return var.primitive in _COSTLY and len(var.shape) > 1 and 1 < var.shape[-1] < _SHORT_ROW


def _loop_shape(var: Var) -> Shape | None:
    if var.primitive in ACCUMULATING:
        return var.inputs[0].shape
    return var.shape if _is_fusable(var) else None


def fuse(program: Program) -> list[Group]:
    """Working backward, put each elementwise operation in the group that first needs it."""
    groups: list[Group] = []  # the last to run comes first
    readers: dict[Var, set[int]] = defaultdict(set)
    needs_memory: dict[Var, set[int]] = defaultdict(set)  # readers that cannot take it from a loop
    kept = {*program.results, *program.updates.values()}
    for var in reversed(program.body):
        if not var.is_computed:
            continue
        # A scalar can join any scalars that follow it, which saves a kernel.
        first = max(readers[var], default=-1) if var.shape else len(groups) - 1
        if not (
            first >= 0
            and _is_fusable(var)
            and groups[first].shape == var.shape
            and not (_stands_alone(var) or _stands_alone(groups[first].members[-1]))
            and first not in needs_memory[var]
            and len(groups[first].members) < _MOST_MEMBERS
        ):
            first = len(groups)
            groups.append(Group([], _loop_shape(var)))
        group = groups[first]
        group.members.insert(0, var)
        if var in kept or readers[var] != {first}:
            group.stored.insert(0, var)
        for source in var.inputs:
            readers[source.owner].add(first)
            if source.owner is not source or var.primitive is PICK:
                needs_memory[source.owner].add(first)
    return groups[::-1]
