"""Has the terms of a sum add themselves to one array, in place of each filling its own.

A loop over time leaves long sums of products, and slicing leaves sums of arrays that are nearly
all zeros. The terms are added in the program's own order.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from autograd.compiler.native.kernels.elements import is_native
from autograd.compiler.native.planning.contracting import CONTRACTIONS, best_order, contract
from autograd.compiler.native.planning.copying import copy, readable
from autograd.compiler.native.planning.indexing import scatter
from autograd.compiler.native.planning.reducing import reduce_into
from autograd.compiler.native.planning.steps import Draft
from autograd.compiler.native.planning.views import View, new_view
from autograd.compiler.program import Program, Var
from autograd.primitives import Shape, gathering, reductions, shapes
from autograd.primitives import elementwise as each

_PLACING = frozenset({shapes.place, shapes.assemble, shapes.concatenate, gathering.overlap_add})
TERMS = CONTRACTIONS | _PLACING | {gathering.scatter}


def is_plain(var: Var) -> bool:
    """Whether kernels can take it and its inputs: no odd dtypes, and nothing empty."""
    return all(is_native(x.dtype) and 0 not in x.shape for x in (var, *var.inputs))


class Piles:
    """`inner` holds the variables that get no place of their own, but are written by their user."""

    def __init__(self, program: Program, uses: Mapping[Var, int]) -> None:
        self.piles: set[Var] = set()
        self.inner: set[Var] = set()
        self._terms: set[Var] = set()  # those that can add themselves to an array
        for var in program.body:
            if var.shape and (var.primitive in TERMS or var.primitive is reductions.sum):
                if is_plain(var):
                    self._terms.add(var)
            elif var.shape and var.primitive in (each.add, shapes.transpose):
                self._consider(var, [x for x in var.inputs if uses[x] == 1])
        self.piles |= {var for var in self._terms if var.primitive in TERMS}

    def _consider(self, var: Var, used_once: list[Var]) -> None:
        terms = [x for x in used_once if x in self._terms]
        if var.primitive is shapes.transpose:
            if terms and terms[0].primitive in CONTRACTIONS:
                self._terms.add(var)
                self.piles.add(var)
                self.inner.update(terms)
            return
        terms = [x for x in terms if x.shape == var.shape]
        sums = [x for x in used_once if x in self.piles and x not in self._terms]
        parts = terms + [x for x in sums if x.shape == var.shape]
        # A reduction gains nothing from piling onto an ordinary array.
        if terms and (len(parts) == 2 or terms[0].primitive is not reductions.sum):
            self.piles.add(var)
            self.inner.update(parts)

    def lower(self, draft: Draft, var: Var, order: Shape | None) -> View:
        terms, rest = [], var
        while rest.primitive is each.add and (rest is var or rest in self.inner):
            rest, last = rest.inputs
            if not (last in self.inner and last in self._terms):
                rest, last = last, rest
            terms.append(last)
        if rest is var or rest in self.inner:
            terms.append(rest)
        out = new_view(var.shape, var.dtype, order or _order(draft, terms[-1]))
        so_far = None if rest is terms[-1] else draft.views[rest].broadcast_to(var.shape)
        for term in reversed(terms):
            draft.var = term
            _add_term(draft, term, out, so_far)
            so_far = out
        return out


def _order(draft: Draft, term: Var) -> Shape | None:
    """The order of axes that suits a term best."""
    if term.primitive in _PLACING:
        source, rank = draft.views[term.inputs[0]], len(term.shape)
        if term.primitive is gathering.overlap_add:
            source = source.select((0,) * len(term.settings["size"]))
        return source.order if len(source.shape) == rank else None
    return best_order(term)


def _add_term(draft: Draft, term: Var, out: View, so_far: View | None) -> None:
    """Write `so_far + term` into `out`."""
    if term.primitive is shapes.transpose:
        back = np.argsort(term.settings["axes"]).tolist()
        _add_term(draft, term.inputs[0], out.transpose(back), so_far and so_far.transpose(back))
        return
    if term.primitive in CONTRACTIONS:
        contract(draft, term, out, so_far)
        return
    if so_far and so_far != out:
        copy(draft, so_far, out)
    if term.primitive is reductions.sum:
        reduce_into(
            draft, "sum", draft.views[term.inputs[0]], term.settings["axis"], out, bool(so_far)
        )
    elif term.primitive is gathering.scatter:
        scatter(draft, term, out if so_far else copy(draft, draft.number(0, out.dtype), out))
    else:
        _place(draft, term, out, bool(so_far))


def _place(draft: Draft, var: Var, out: View, adds: bool) -> None:
    targets, (fewest, most) = _targets(var, out)
    if not adds and (fewest, most) != (1, 1):
        copy(draft, draft.number(0, out.dtype), out)
    for piece, target in zip(var.inputs, targets, strict=True):
        if adds or most > 1:
            draft.write("copy", target, readable(draft, draft.views[piece], target), adds=True)
        else:
            copy(draft, draft.views[piece], target)


def _targets(var: Var, out: View) -> tuple[list[View], tuple[int, int]]:
    """Where each input goes, and the fewest and the most that go to any one element."""
    settings: dict[str, Any] = var.settings
    if var.primitive is shapes.concatenate:
        axis, targets, end = settings["axis"] % len(out.shape), [], 0
        for part in var.inputs:
            targets.append(out.along(axis, end, end := end + part.shape[axis]))
        return targets, (1, 1)
    if var.primitive is gathering.overlap_add:
        size, stride = settings["size"], settings["stride"]
        target = out.windows(size, stride)
        is_apart = all(map(int.__le__, size, stride))
        return [target], (int(is_apart and var.inputs[0].size == var.size), 1 if is_apart else 2)
    keys = settings["keys"] if var.primitive is shapes.assemble else [settings["key"]]
    total = sum(piece.size for piece in var.inputs)
    is_apart = len(keys) == 1
    if not is_apart and total <= var.size:
        is_hit = np.zeros(out.shape, bool)
        for key in keys:
            is_hit[key] = True
        is_apart = np.count_nonzero(is_hit) == total
    counts = int(is_apart and total == var.size), 1 if is_apart else 2
    return [out.select(key) for key in keys], counts
