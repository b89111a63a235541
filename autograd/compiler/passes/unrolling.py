"""In a long program of tiny arrays, such as a solver's steps, treats each element as a number.

Slicing and stacking then vanish, and the backend can join the arithmetic into longer formulas.
"""

from typing import Any

import numpy as np

from autograd.compiler.program import CONSTANT, COPY, VIEWS, Program, Var, is_users, needed_for
from autograd.primitives import Primitive, Shape, reductions, shapes
from autograd.primitives import elementwise as each

_MOST_ELEMENTS = 4
_FEWEST_ARRAYS = 500
_MOVES = VIEWS | {shapes.place, shapes.assemble, shapes.concatenate, reductions.sum}
Route = list[tuple[int, int]]  # what an element is made from: which inputs, and where in them


def unroll_tiny_arrays(program: Program) -> Program:
    sizes = [var.size for var in program.body if var.shape and var.inputs]
    tiny = sum(size <= _MOST_ELEMENTS for size in sizes)
    if tiny < max(_FEWEST_ARRAYS, 0.9 * len(sizes)):
        return program
    unroller = _Unroller()
    roots = [var for var in program.body if not unroller.unroll(var)]
    for var in [*program.results, *program.updates.values()]:
        unroller.rebuild(var)
        roots.append(var)
    return Program(program.inputs, needed_for(roots, unroller.body), program.results, program.updates)


def _routes(var: Var) -> list[Route]:
    """Number the elements, and see where the operation puts each number."""
    routes: list[Route] = [[] for _ in range(var.size)]
    own, settings, end = np.arange(var.size).reshape(var.shape), var.settings, 0
    for source, x in enumerate(var.inputs):
        theirs, targets = np.arange(x.size).reshape(x.shape), own
        if var.primitive in VIEWS:
            theirs = var.primitive.forward(theirs, **settings)
        elif var.primitive is reductions.sum:
            targets = own.reshape(reductions.kept_shape(x.shape, settings["axis"]))
        elif var.primitive is shapes.concatenate:
            axis = settings["axis"]
            targets = own.take(np.arange(end, end := end + x.shape[axis]), axis)
        elif not var.primitive.elementwise:
            targets = own[settings["keys"][source] if "keys" in settings else settings["key"]]
        for target, at in np.broadcast(targets, theirs):
            routes[target].append((source, at))
    return routes


class _Unroller:
    def __init__(self) -> None:
        self.body: list[Var] = []
        self._elements: dict[Var, list[Var]] = {}  # in C's order
        self._missing: set[Var] = set()  # the arrays that exist only as their elements
        self._routes: dict[Any, list[Route]] = {}

    def _add(self, primitive: Primitive, inputs: Any, like: Var, shape: Shape = (), **settings: Any) -> Var:
        self.body.append(var := Var(primitive, tuple(inputs), settings, shape, like.dtype))
        return var

    def _elements_of(self, var: Var) -> list[Var]:
        if var not in self._elements:
            keys = np.ndindex(var.shape) if var.shape else ()
            self._elements[var] = [self._add(shapes.select, [var], var, key=x) for x in keys] or [var]
        return self._elements[var]

    def unroll(self, var: Var) -> bool:
        """Add a variable to the body, or else its elements."""
        primitive, inputs = var.primitive, var.inputs
        is_elementwise = primitive.elementwise and not is_users(primitive)
        is_move = primitive in _MOVES and var.dtype.kind == "f"
        if not (
            (is_elementwise or (is_move and all(x.dtype == var.dtype for x in inputs)))
            and all(0 < x.size <= _MOST_ELEMENTS for x in (var, *inputs))
        ):
            for source in inputs:
                self.rebuild(source)
            self.body.append(var)
            return False
        parts = [self._elements_of(x) for x in inputs]
        routes = [[parts[source][at] for source, at in route] for route in self._routes_of(var)]
        if is_elementwise:
            self._elements[var] = [self._add(primitive, x, var, **var.settings) for x in routes]
        else:
            self._elements[var] = [self._total(terms, var) for terms in routes]
        self._missing.add(var)
        return True

    def _total(self, terms: list[Var], like: Var) -> Var:
        if not terms:
            return self._add(CONSTANT, (), like, value=like.dtype.type(0))
        if len(terms) == 1:
            return terms[0]
        halves = terms[: len(terms) // 2], terms[len(terms) // 2 :]
        return self._add(each.add, [self._total(half, like) for half in halves], like)

    def _routes_of(self, var: Var) -> list[Route]:
        kind = None if var.primitive.elementwise else (var.primitive, repr(var.settings))
        key = (kind, *[x.shape for x in var.inputs])
        if key not in self._routes:
            self._routes[key] = _routes(var)
        return self._routes[key]

    def rebuild(self, var: Var) -> None:
        """Put an unrolled array together again, for something that needs it whole."""
        if var in self._missing:
            self._missing.remove(var)
            keys = tuple(np.ndindex(var.shape))
            var.primitive, var.inputs = shapes.assemble, tuple(self._elements[var])
            var.settings = {"keys": keys, "shape": var.shape}
            if not var.shape:
                var.primitive, var.settings = COPY, {}
            self.body.append(var)
