"""The kernel that copies matrices with rows and columns exchanged, a square at a time."""

from typing import NamedTuple

from autograd.compiler.native.kernels import vectors
from autograd.compiler.native.kernels.ir import Code, DType, Value


class Transposition(NamedTuple):
    """A table holds the bytes to move by, in the source and in the target, for each matrix."""

    dtype: DType
    lanes: int

    def write(self, code: Code) -> None:
        lanes, size = self.lanes, self.dtype.itemsize
        matrices, rows, columns = (code.next_range() for _ in range(3))  # of the target
        source_stride, target_stride, table, *starts = code.next_words(5)
        with code.loop(*matrices) as matrix:
            source, target = map(Value.__add__, starts, code.fields(table + matrix.index * 16, 2))
            with code.loop(*columns, lanes) as j, code.loop(*rows, lanes) as i:
                place = source + i.index * size + j.index * source_stride
                square, width = [], columns[1] - j.index
                for at in range(lanes):  # past the edge, it reads the last row again
                    square.append(code.load(place, self.dtype, lanes))
                    place += (width > at + 1).choose(source_stride, 0)
                place = target + i.index * target_stride + j.index * size
                mask, height = vectors.first_lanes(width, lanes), rows[1] - i.index
                for at, vector in enumerate(_transposed(square)):
                    with code.when(height > at):
                        vectors.store(place, vector, mask)
                    place += target_stride

    def describe(self) -> list[str]:
        return [
            "for m in range(matrices):",
            f"    for j in range(columns):  # {self.lanes} at a time",
            f"        for i in range(rows):  # {self.lanes} at a time",
            "            target[m, i, j] = source[m, j, i]",
        ]


def _transposed(rows: list[Value]) -> list[Value]:
    """Each round interleaves the upper rows with the lower ones, as in a perfect shuffle."""
    count, half = len(rows), len(rows) // 2
    orders = [[first + at // 2 + at % 2 * count for at in range(count)] for first in (0, half)]
    for _ in range(count.bit_length() - 1):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [upper.shuffle(lower, order) for upper, lower in pairs for order in orders]
    return rows
