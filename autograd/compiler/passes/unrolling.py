"""In a long program of tiny arrays, such as a solver's steps, treats each element as a number.

Slicing and stacking then vanish, and the backend can join the arithmetic into longer formulas.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.compiler.program import CONSTANT, COPY, VIEWS, Program, Var, is_users, needed_for
from autograd.primitives import Primitive, reductions, shapes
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
    return Program(
        program.inputs, needed_for(roots, unroller.body), program.results, program.updates
    )


def _is_tiny(var: Var) -> bool:
    if not all(0 < x.size <= _MOST_ELEMENTS for x in (var, *var.inputs)):
        return False
    if var.primitive in _MOVES:
        return var.dtype.kind == "f" and all(x.dtype == var.dtype for x in var.inputs)
    return var.primitive.elementwise and not is_users(var.primitive)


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
        self._routes: dict[Any, Sequence[Route] | None] = {}

    def _add(self, primitive: Primitive, inputs: Sequence[Var], like: Var, **settings: Any) -> Var:
        self.body.append(var := Var(primitive, tuple(inputs), settings, (), like.dtype))
        return var

    def _split(self, var: Var) -> list[Var]:
        keys = np.ndindex(var.shape) if var.shape else ()
        self._elements[var] = [self._add(shapes.select, [var], var, key=x) for x in keys] or [var]
        return self._elements[var]

    def unroll(self, var: Var) -> bool:
        """Add a variable to the body, or else its elements."""
        is_elementwise = var.primitive.elementwise
        kind = var.dtype if is_elementwise else (var.dtype, repr(var.settings))
        key = (var.primitive, kind, *[(x.shape, x.dtype) for x in var.inputs])
        if (routes := self._routes.get(key, ())) == ():
            routes = self._routes[key] = _routes(var) if _is_tiny(var) else None
        if not routes:
            for source in var.inputs:
                self.rebuild(source)
            self.body.append(var)
            return False
        parts = [self._elements.get(x) or self._split(x) for x in var.inputs]
        elements = self._elements[var] = []
        for route in routes:
            sources = tuple([parts[source][at] for source, at in route])
            if is_elementwise:
                self.body.append(
                    element := Var(var.primitive, sources, var.settings, (), var.dtype)
                )
            else:
                element = sources[0] if len(sources) == 1 else self._total(sources, var)
            elements.append(element)
        self._missing.add(var)
        return True

    def _total(self, terms: tuple[Var, ...], like: Var) -> Var:
        if not terms:
            return self._add(CONSTANT, (), like, value=like.dtype.type(0))
        if len(terms) == 1:
            return terms[0]
        halves = terms[: len(terms) // 2], terms[len(terms) // 2 :]
        return self._add(each.add, [self._total(half, like) for half in halves], like)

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
