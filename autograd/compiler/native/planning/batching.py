"""Gathers operations on single numbers into batches, so that one loop does many.

A number that is used once becomes part of its user's formula. Formulas at the same depth cannot
depend on each other, so all that are alike at one depth make a batch.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from autograd.compiler.native.kernels.elements import ANY_DTYPE, FLOATS, Line, is_native
from autograd.compiler.native.kernels.scalars import Formula
from autograd.compiler.program import CONSTANT, Program, Var, is_users

_MOST_LINES = 24
_MOST_FORMULAS = 96  # past this many, operations stand alone, as each formula costs a compilation


class Batch(NamedTuple):
    formula: Formula
    results: list[Var]
    operands: list[Var]  # those of each result in turn


def has_kernel(var: Var) -> bool:
    """Whether it is elementwise, and `elements` can write it."""
    name = var.primitive.name
    is_known = name in ANY_DTYPE or (name in FLOATS and var.dtype.kind == "f")
    are_native = all(is_native(x.dtype) for x in (var, *var.inputs))
    return is_known and are_native and not is_users(var.primitive)


class _Formulas:
    """Numbers each formula. An operand is the number of another formula, or a dtype to load."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int | None] = {}
        self.lines: list[tuple[Line, ...]] = []

    def add(self, var: Var, operands: list[Any]) -> int | None:
        """None if there is no kernel for it, or it would be too long."""
        lines: list[Line] = []
        last_lines = []
        for operand in operands:
            inner = self.lines[operand] if type(operand) is int else [Line("load", operand)]
            lines += [x._replace(operands=tuple(len(lines) + n for n in x.operands)) for x in inner]
            last_lines.append(len(lines) - 1)
        is_nested = len(lines) > len(operands)
        is_too_much = len(lines) >= _MOST_LINES or len(self.lines) >= _MOST_FORMULAS
        if (is_nested and is_too_much) or not has_kernel(var):
            return None
        self.lines.append((*lines, Line(var.primitive.name, var.dtype, tuple(last_lines))))
        return len(self.lines) - 1

    def number(self, var: Var, operands: list[Any]) -> int | None:
        key = (var.primitive, var.dtype, *operands)
        if key not in self.numbers:
            self.numbers[key] = self.add(var, operands)
        return self.numbers[key]


def in_batches(program: Program, uses: Mapping[Var, int]) -> Iterator[Var | Batch]:
    """The program's body in a new order, with batches in place of operations on numbers."""
    formulas = _Formulas()
    depths = dict.fromkeys(program.inputs, 0)
    roots: dict[Var, tuple[int, list[Var]]] = {}  # each one's formula and operands
    others: dict[int, list[Var]] = defaultdict(list)
    for var in program.body:
        number = None
        if not var.shape and var.primitive.elementwise:
            kinds: list[Any] = []
            operands, inner = [], []
            for x in var.inputs:
                if x in roots and uses[x] == 1:
                    kinds.append(roots[x][0])
                    operands += roots[x][1]
                    inner.append(x)
                else:
                    kinds.append(x.dtype)
                    operands.append(x)
            number = formulas.number(var, kinds)
            if number is None:
                operands, inner = [*var.inputs], []
                number = formulas.number(var, [x.dtype for x in operands])
        if number is None:
            depths[var] = (
                0 if var.primitive is CONSTANT else max(map(depths.__getitem__, var.inputs))
            )
            others[depths[var]].append(var)
        else:
            for x in inner:
                del roots[x]
            roots[var] = number, operands
            depths[var] = max(map(depths.__getitem__, operands)) + 1

    batches: dict[int, dict[int, Batch]] = defaultdict(dict)
    for var, (number, operands) in roots.items():
        alike = batches[depths[var]]
        if number not in alike:
            alike[number] = Batch(Formula(formulas.lines[number]), [], [])
        alike[number].results.append(var)
        alike[number].operands.extend(operands)
    for depth in range(max(batches, default=0) + 1):
        yield from batches[depth].values()
        yield from others[depth]
