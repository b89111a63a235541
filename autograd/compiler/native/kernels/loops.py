"""The kernel for elementwise operations and reductions: a nest of loops, one of them by vectors."""

import math
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.native.kernels import vectors
from autograd.compiler.native.kernels.elements import ANY_DTYPE, Line, compute, convert, spell
from autograd.compiler.native.kernels.ir import Code, DType, Value

# How an array moves along a loop: not at all, to its next element, or by a stride among the words.
STILL, NEXT, STRIDED = range(3)
REDUCERS = {"sum": "add", "max": "maximum", "min": "minimum"}


class Store(NamedTuple):
    array: int
    line: int
    adds: bool = False  # to what is there
    reducer: str | None = None  # the line is first reduced over the inner loops
    offset: int | None = None  # a line that gives further bytes to move by


class Nest(NamedTuple):
    """Its words are a range for each loop, each walk's strides, and each array's address."""

    lines: tuple[Line, ...]
    stores: tuple[Store, ...]
    arrays: tuple[tuple[DType, int], ...]  # the dtype and the walk of each
    walks: tuple[tuple[int, ...], ...]  # a move for each loop; arrays that move alike share one
    kept: int  # the loops after this many are reduced
    vector: int  # which loop goes by vectors
    lanes: int
    is_long: bool  # whether sums need float64 to stay accurate
    is_even: bool  # whether the loop by vectors is known to have no elements left over

    def moves(self, array: int) -> tuple[int, ...]:
        return self.walks[self.arrays[array][1]]

    def depth_of(self, line: Line) -> int:
        """How many loops are around a line. A load stays outside those that do not move it."""
        if line.name != "load" or line.array is None:
            return len(self.walks[0])
        return max((at + 1 for at, move in enumerate(self.moves(line.array)) if move), default=0)

    def write(self, code: Code) -> None:
        _Writer(self, code)

    def describe(self) -> list[str]:
        def element(array: int, offset: int | None = None) -> str:
            indices = [f"i{at}" for at, move in enumerate(self.moves(array)) if move]
            indices += [] if offset is None else [f"x{offset}"]
            return f"a{array}[{', '.join(indices) or 0}]"

        def stored(store: Store, value: str) -> str:
            return f"{element(store.array, store.offset)} {'+=' if store.adds else '='} {value}"

        text, loops = [], len(self.walks[0])
        totals = [store for store in self.stores if store.reducer]
        for depth in range(loops + 1):
            body = [
                f"x{at} = {spell(x) if x.array is None else element(x.array, *x.operands)}"
                for at, x in enumerate(self.lines)
                if self.depth_of(x) == depth
            ]
            if depth == self.kept:
                body += [f"total{x.array} = {x.reducer}()" for x in totals]
            if depth == loops:
                body += [f"total{x.array}.include(x{x.line})" for x in totals]
                body += [stored(x, f"x{x.line}") for x in self.stores if not x.reducer]
            else:
                note = f"  # {self.lanes} at a time" * (depth == self.vector and self.lanes > 1)
                body.append(f"for i{depth} in range(n{depth}):{note}")
            text += ["    " * depth + line for line in body]
        return text + ["    " * self.kept + stored(x, f"total{x.array}") for x in totals]


def _neutral(reducer: str | None, dtype: DType) -> Any:
    if reducer == "sum":
        return 0
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if reducer == "max" else np.iinfo(dtype).max
    if dtype.kind == "b":
        return reducer == "min"
    return -math.inf if reducer == "max" else math.inf


class _Writer:
    def __init__(self, nest: Nest, code: Code) -> None:
        self.nest, self.code = nest, code
        self.ranges = [code.next_range() for _ in nest.walks[0]]
        self.strides = [
            [code.next_words(1)[0] if move == STRIDED else None for move in walk]
            for walk in nest.walks
        ]
        self.reductions = [store for store in nest.stores if store.reducer]
        self.values: list[Any] = [None] * len(nest.lines)
        self.left = code.word(nest.lanes)  # how many elements the loop by vectors has still to do
        self._enter(0, code.next_words(len(nest.arrays)), [])

    def _enter(self, depth: int, places: list[Value], totals: list[Value]) -> list[Value]:
        """Write all that lies within `depth` loops. `places` is where each array has got to."""
        nest = self.nest
        for at, line in enumerate(nest.lines):
            if nest.depth_of(line) == depth:
                self.values[at] = self._line(line, places)
        if depth == nest.kept:
            totals = [self._empty_total(store) for store in self.reductions]
        if depth == len(self.ranges):
            self._store([(x, self.values[x.line]) for x in nest.stores if not x.reducer], places)
            totals = list(map(self._include, self.reductions, totals))
        else:
            step = nest.lanes if depth == nest.vector else 1
            with self.code.loop(*self.ranges[depth], step, totals) as loop:
                if depth == nest.vector:
                    self.left = self.ranges[depth][1] - loop.index
                moved = [self._moved(at, x, depth, loop.index) for at, x in enumerate(places)]
                loop.carried = self._enter(depth + 1, moved, loop.carried)
            totals = loop.carried
        if depth != nest.kept:
            return totals
        self._store(list(map(self._finished, self.reductions, totals)), places)
        return []

    def _moved(self, array: int, place: Value, depth: int, index: Value) -> Value:
        dtype, walk = self.nest.arrays[array]
        if self.nest.walks[walk][depth] == STILL:
            return place
        return place + index * (self.strides[walk][depth] or dtype.itemsize)

    def _mask(self) -> Value:
        return vectors.first_lanes(self.left, self.nest.lanes)

    def _lane_places(self, array: int, place: Value, lanes: int) -> Value:
        """One address if the lanes lie side by side, and otherwise one for each."""
        stride = self.strides[self.nest.arrays[array][1]][self.nest.vector] if lanes > 1 else None
        return place if stride is None else vectors.spaced(place, stride, lanes)

    def _load(self, array: int, place: Value, lanes: int) -> Value:
        dtype = self.nest.arrays[array][0]
        if lanes == 1 or self.nest.moves(array)[self.nest.vector] == STILL:
            return self.code.load(place, dtype).spread(lanes)
        place = self._lane_places(array, place, lanes)
        if place.lanes > 1:
            return vectors.gather(place, dtype, self._mask())
        return self.code.load(place, dtype, lanes)

    def _line(self, line: Line, places: list[Value]) -> Value:
        lanes = self.nest.lanes
        if line.name == "require":
            condition: Value = self.values[line.operands[0]]
            self.code.return_if((~condition & self._mask()).any(), 1)
            return condition
        if line.array is None:
            return compute(line, self.values)
        place = places[line.array]
        if line.name == "take":
            offsets = self.values[line.operands[0]]
            if lanes > 1 and self.nest.moves(line.array)[self.nest.vector] == STILL:
                return vectors.gather(place.spread(lanes) + offsets, line.dtype, self._mask())
            place += offsets.lane(0)  # the lanes run along a row of the table
        return self._load(line.array, place, lanes)

    def _empty_total(self, store: Store) -> Value:
        dtype = self.nest.arrays[store.array][0]
        if self.nest.is_long and store.reducer == "sum" and dtype.kind == "f":
            dtype = np.dtype(np.float64)
        return self.code.constant([_neutral(store.reducer, dtype)] * self.nest.lanes, dtype)

    def _include(self, store: Store, total: Value) -> Value:
        value = convert(self.values[store.line], total.dtype)
        if self.nest.vector >= self.nest.kept and not self.nest.is_even:
            value = self._mask().choose(value, _neutral(store.reducer, total.dtype))
        return ANY_DTYPE[REDUCERS[str(store.reducer)]](value, total)

    def _finished(self, store: Store, total: Value) -> tuple[Store, Value]:
        if self.nest.vector >= self.nest.kept:  # each lane holds a part: fold them in halves
            combine, lanes = ANY_DTYPE[REDUCERS[str(store.reducer)]], total.lanes
            for half in (lanes >> n for n in range(1, lanes.bit_length())):
                total = combine(total, total.shuffle(total, [at ^ half for at in range(lanes)]))
            total = total.lane(0)
        return store, convert(total, self.nest.arrays[store.array][0])

    def _store(self, pairs: list[tuple[Store, Value]], places: list[Value]) -> None:
        ready = []
        for store, value in pairs:
            place = places[store.array]
            if store.offset is not None:
                place += self.values[store.offset].lane(0)
            if store.adds:
                value = ANY_DTYPE["add"](self._load(store.array, place, value.lanes), value)
            ready.append((self._lane_places(store.array, place, value.lanes), value))

        def store_all(mask: Value | None) -> None:
            for place, value in ready:
                vectors.store(place, value, mask)

        if all(value.lanes == 1 for _, value in ready):
            store_all(None)
        elif any(place.lanes > 1 for place, _ in ready):
            store_all(self._mask())
        elif self.nest.is_even:
            store_all(None)
        else:
            is_full = self.left >= self.nest.lanes
            self.code.either(is_full, lambda: store_all(None), lambda: store_all(self._mask()))
