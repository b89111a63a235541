"""Turns a program of many scalar operations into one of a few array operations.

Scalar operations at the same depth cannot depend on each other. So all the additions at one depth
become a single addition of two vectors, whose elements are picked from wherever they lie.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from autograd.compiler.program import PICK, Program, Var, is_users
from autograd.primitives import shapes

# With fewer than this, plain straight-line code compiles soon enough and runs faster.
_FEWEST = 200


def _is_batchable(var: Var) -> bool:
    return not var.shape and var.primitive.elementwise and not is_users(var.primitive)


def batch_scalars(program: Program) -> Program:
    if sum(not var.shape and var.primitive.elementwise for var in program.body) < _FEWEST:
        return program
    depths = dict.fromkeys(program.inputs, 0)
    batches: dict[int, dict[Any, list[Var]]] = defaultdict(lambda: defaultdict(list))
    others: dict[int, list[Var]] = defaultdict(list)
    for var in program.body:
        depth = max(map(depths.__getitem__, var.inputs), default=0)
        if _is_batchable(var):
            depth += 1
            batches[depth][var.primitive, var.dtype, var.inputs[0].dtype].append(var)
        else:
            others[depth].append(var)
        depths[var] = depth

    rewriter = _Rewriter()
    for depth in range(max(batches, default=0) + 1):
        for members in batches[depth].values():
            rewriter.add_batch(members)
        for var in others[depth]:
            var.inputs = tuple(map(rewriter.alone, var.inputs))
            rewriter.body.append(var)
    results = [rewriter.owned(var) for var in program.results]
    updates = {target: rewriter.owned(var) for target, var in program.updates.items()}
    return Program(program.inputs, rewriter.body, results, updates)


class _Rewriter:
    def __init__(self) -> None:
        self.body: list[Var] = []
        self._batch_of: dict[Var, Var] = {}
        self._element_of: dict[Var, int] = {}

    def _append(self, var: Var) -> Var:
        self.body.append(var)
        return var

    def add_batch(self, members: list[Var]) -> None:
        first, count = members[0], len(members)
        operands = tuple(
            self._pick([member.inputs[position] for member in members])
            for position in range(len(first.inputs))
        )
        batch = self._append(Var(first.primitive, operands, first.settings, (count,), first.dtype))
        self._batch_of.update(dict.fromkeys(members, batch))
        self._element_of.update(zip(members, range(count), strict=True))

    def _pick(self, scalars: list[Var]) -> Var:
        homes = list(map(self._batch_of.get, scalars, scalars))
        numbered = {home: number for number, home in enumerate(dict.fromkeys(homes))}
        settings = {
            "sources": np.array([numbered[home] for home in homes]),
            "elements": np.array([self._element_of.get(scalar, 0) for scalar in scalars]),
        }
        return self._append(Var(PICK, tuple(numbered), settings, (len(homes),), scalars[0].dtype))

    def alone(self, var: Var) -> Var:
        """A scalar for an operation outside the batches: a view of its element."""
        if var not in self._batch_of:
            return var
        key = (self._element_of[var],)
        return self._append(Var(shapes.select, (self._batch_of[var],), {"key": key}, (), var.dtype))

    def owned(self, var: Var) -> Var:
        return self._append(self.alone(var).copy()) if var in self._batch_of else var
