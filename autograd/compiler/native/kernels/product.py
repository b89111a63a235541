"""The kernel for matrix products and convolutions: out = addend + a @ b, a tile at a time.

A tile's sums stay in registers from the first term to the last. Tables say where each matrix, row
and term lies, so the one kernel serves stacks, transposes and the windows of an image alike. Only
the columns must lie side by side.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from autograd.compiler.native.kernels import vectors
from autograd.compiler.native.kernels.ir import INT32, Code, DType, Value

_DENORMALS_ARE_ZERO = 0x8040  # in x86's control register


class Product(NamedTuple):
    dtype: DType
    rows: int  # of a tile
    vectors: int  # in each row of a tile
    lanes: int
    overlaps: bool  # whether two rows of a tile may add to the same elements

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes

    def write(self, code: Code) -> None:
        _Writer(self, code)

    def describe(self) -> list[str]:
        return [
            "for m in range(matrices):",
            f"    for j in range(columns):  # {self.columns} at a time",
            f"        for i in range(rows):  # {self.rows} at a time",
            "            total = 0",
            "            for k in range(terms):",
            "                total += a[m, i, k] * b[m, k, j]",
            "            out[m, i, j] = addend[m, i, j] + total",
        ]


@contextmanager
def _flushing(flushes: Value) -> Iterator[None]:
    """Take denormal numbers as zero if asked to. Only x86 is slow on them."""
    code = flushes.code
    if not code.processor.is_x86:
        yield
        return
    usual, changed = code.scratch(4), code.scratch(4)

    def control(instruction: str, place: Value) -> None:
        code.do(code.call("void", f"llvm.x86.sse.{instruction}", [code.pointer(place, "i8")]))

    with code.when(flushes.differs(0)):
        control("stmxcsr", usual)
        vectors.store(changed, code.load(usual, INT32) | _DENORMALS_ARE_ZERO)
        control("ldmxcsr", changed)
    yield
    with code.when(flushes.differs(0)):
        control("ldmxcsr", usual)


class _Writer:
    """The tables hold bytes to move by: (a, b, addend, out) for each matrix, (a, addend, out) for
    each row, and (a, b) for each term. A panel is the columns of b that one tile spans."""

    def __init__(self, tile: Product, code: Code) -> None:
        self.tile, self.code = tile, code
        matrices, rows, panels = (code.next_range() for _ in range(3))
        columns, panel_stride, terms, self.zero_wins, flushes = code.next_words(5)
        matrix_table, self.row_table, self.term_table, *starts = code.next_words(7)
        self.terms_end = self.term_table + terms * 16
        self.vector_bytes = tile.lanes * tile.dtype.itemsize
        self.spare = code.scratch(self._at(tile.rows, 0))
        with _flushing(flushes), code.loop(*matrices) as matrix:
            moves = code.fields(matrix_table + matrix.index * 32, 4)
            self.a, b, addend, out = map(Value.__add__, starts, moves)
            with code.loop(*panels) as panel:
                across = panel.index * (tile.vectors * self.vector_bytes)
                self.b = b + panel.index * panel_stride
                self.addend, self.out = addend + across, out + across
                self.columns_left = columns - panel.index * tile.columns
                self.masks = [
                    vectors.first_lanes(self.columns_left - at * tile.lanes, tile.lanes)
                    if code.processor.has_masks and tile.lanes > 2
                    else None
                    for at in range(tile.vectors)
                ]
                with code.loop(*rows, tile.rows) as row:
                    self._tile(row.index, rows[1])

    def _at(self, row: int, vector: int) -> int:
        return (row * self.tile.vectors + vector) * self.vector_bytes

    def _vector(self, address: Value) -> Value:
        return self.code.load(address, self.tile.dtype, self.tile.lanes)

    def _zeros(self, count: int) -> list[Value]:
        return [self.code.constant([0] * self.tile.lanes, self.tile.dtype)] * count

    def _tile(self, first: Value, stop: Value) -> None:
        tile, code = self.tile, self.code
        # Past the last row, a tile does that row again and drops the result.
        rows = [(first + at).at_most(stop - 1) for at in range(tile.rows)]
        a_rows = [self.a + code.load(self.row_table + row * 24) for row in rows]
        cells = [(row, vector) for row in range(tile.rows) for vector in range(tile.vectors)]
        with code.loop(self.term_table, self.terms_end, 16, self._zeros(len(cells))) as term:
            in_a, in_b = code.fields(term.index, 2)
            b = [self._vector(self.b + in_b + self._at(0, at)) for at in range(tile.vectors)]
            for at, (row, vector) in enumerate(cells):
                if vector == 0:
                    a = code.load(a_rows[row] + in_a, tile.dtype).spread(tile.lanes)
                term.carried[at] = a.intrinsic("fmuladd", b[vector], term.carried[at])
        totals = term.carried

        def store_at_once() -> None:
            # Reading just after a store that is partly in the way stalls, so read first if we may.
            for some in [[at] for at in range(tile.rows)] if tile.overlaps else [range(tile.rows)]:
                ready = {at: self._finished(rows[at], totals[at * tile.vectors :]) for at in some}
                for at, stores in ready.items():
                    with code.when(first + at < stop):
                        for place, value, mask in stores:
                            vectors.store(place, value, mask)

        def store_with_care() -> None:
            for cell, total in zip(cells, totals, strict=True):
                vectors.store(self.spare + self._at(*cell), total)
            self._store_spare(first, (stop - first).at_most(tile.rows))

        has_nan = totals[0].either_is_nan(totals[-1])
        for one, other in zip(totals[1::2], totals[2::2], strict=False):
            has_nan |= one.either_is_nan(other)
        is_easy = ~has_nan.any()
        if self.masks[0] is None:
            is_easy &= self.columns_left >= tile.columns
        code.either(is_easy, store_at_once, store_with_care)

    def _finished(self, row: Value, totals: list[Value]) -> list[tuple[Value, Value, Value | None]]:
        """What to store for one row: the place, the vector and the mask of each part."""
        _, addend, out = self._row(row)
        return [
            (out + self._at(0, at), self._vector(addend + self._at(0, at)) + totals[at], mask)
            for at, mask in enumerate(self.masks)
        ]

    def _row(self, row: Value) -> list[Value]:
        moves = self.code.fields(self.row_table + row * 24, 3)
        return list(map(Value.__add__, (self.a, self.addend, self.out), moves))

    def _store_spare(self, first: Value, rows: Value) -> None:
        """Store a tile that hangs over an edge, or has a NaN that a zero may have to undo."""
        tile, code = self.tile, self.code
        with code.loop(0, rows) as row:
            a, addend, out = self._row(first + row.index)
            with code.loop(0, self.columns_left.at_most(tile.columns), tile.lanes) as column:
                across = column.index * tile.dtype.itemsize
                mask = vectors.first_lanes(self.columns_left - column.index, tile.lanes)
                total = self._vector(self.spare + row.index * self._at(1, 0) + across)
                is_spoiled = (total.differs(total) & mask).any() & self.zero_wins.differs(0)
                total = code.unless(is_spoiled, total, lambda: self._chained(a, self.b + across))
                vectors.store(out + across, self._vector(addend + across) + total, mask)

    def _chained(self, a_row: Value, b_columns: Value) -> Value:
        """One vector of sums, without the terms that have a zero factor."""
        tile, code = self.tile, self.code
        with code.loop(self.term_table, self.terms_end, 16, self._zeros(1)) as term:
            in_a, in_b = code.fields(term.index, 2)
            a = code.load(a_row + in_a, tile.dtype).spread(tile.lanes)
            b, (total,) = self._vector(b_columns + in_b), term.carried
            counts = a.differs(0) & b.differs(0)
            term.carried = [counts.choose(a.intrinsic("fmuladd", b, total), total)]
        return term.carried[0]
