"""Cutting a table into batches that a compiled step can take."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from nn.data import Array, take_rows
from nn.estimators.tables import Table, packed

# Arrays of shape (batches, ...), under the names by which `Objective.terms` takes them.
Chunk: TypeAlias = dict[str, Array]

_CHUNK_BYTES = 2**21  # batches are gathered while they fit in the cache


@dataclass
class Data:
    """Features, encoded targets and weights. A split only picks `rows`, and so copies nothing."""

    x: Table
    y: Array
    weights: Array | None
    rows: Array

    @property
    def total_weight(self) -> float:
        return float(len(self.rows) if self.weights is None else self.weights[self.rows].sum())


@dataclass
class Cutter:
    """Each new shape of batch costs a compilation, so a cutter that `pads` keeps to one shape.

    It fills a short batch with rows of weight 0, and sparse rows with columns of zeros. The shape
    grows when it must, and never shrinks.
    """

    pads: bool
    least_rows: int = 1  # a shorter batch joins the one before it
    rows: int = 0
    columns: int = 0

    def chunks(self, data: Data, order: Array, size: int) -> Iterator[tuple[Chunk, Array]]:
        """Several batches at a time, and the number of real rows in each."""
        size = min(size, len(order))
        count, left_over = divmod(len(order), size)
        if self.pads:
            count += bool(left_over)
            if size > self.rows:
                self.rows = size if count > 1 else max(size, 2 * self.rows)
        elif 0 < left_over < self.least_rows:
            count -= 1
        row_bytes = 4 * (data.x.shape[1] + data.y[0].size)
        stride = size * max(1, _CHUNK_BYTES // (max(size, self.rows) * row_bytes))
        for start in range(0, count * size, stride):
            yield self._chunk(data, order[start : min(start + stride, count * size)], size)
        if len(rest := order[count * size :]):
            yield self._chunk(data, rest, len(rest))

    def _chunk(self, data: Data, order: Array, size: int) -> tuple[Chunk, Array]:
        counts = np.minimum(size, len(order) - np.arange(0, len(order), size))
        is_real = np.arange(max(size, self.rows)) < counts[:, None]
        rows = np.full(is_real.shape, order[0])
        rows[is_real] = order
        is_sparse = sparse.issparse(data.x)
        chunk = self._packed(data.x, rows) if is_sparse else {"x": take_rows(data.x, rows)}
        chunk["y"] = data.y[rows]
        if data.weights is not None:
            chunk["weights"] = data.weights[rows] * is_real
        elif self.pads:
            chunk["weights"] = is_real.astype(np.float64)
        return chunk, counts

    def _packed(self, x: Table, rows: Array) -> Chunk:
        batches = [packed(x[batch]) for batch in rows]
        needed = max(len(columns) for _, columns in batches)
        if needed >= self.columns:
            self.columns = min(x.shape[1], max(needed + needed // 8 + 16, self.columns * 5 // 4))
        chunk: Chunk = {
            "x": np.zeros((*rows.shape, self.columns), x.dtype),
            "columns": np.zeros((len(rows), self.columns), np.int64),
        }
        for index, (values, columns) in enumerate(batches):
            chunk["x"][index, :, : len(columns)] = values
            chunk["columns"][index, : len(columns)] = columns
        return chunk
