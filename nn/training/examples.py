"""Rows of inputs and targets, and cutting them into batches."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

import autograd
from nn.data import Array, Inputs, Source, rows_per_chunk, sources_of, take_inputs, take_rows
from nn.data.arrays import CHUNK_BYTES
from nn.data.sources import SlicedRows

# Shuffled rows come from all over a file, so fewer and larger chunks mean fewer passes over it.
_CHUNKS_PER_FILE, _MOST_CHUNK_BYTES = 16, 64 * 2**20


@dataclass(frozen=True)
class Examples:
    """Some rows of checked data. The data stays where it is, so a split copies nothing."""

    x: Inputs
    y: Source
    weights: Array | None = None
    rows: Array | None = None  # None for all of them

    def __len__(self) -> int:
        return len(self.y if self.rows is None else self.rows)

    def gather(self, array: Source) -> Array:
        """These examples' rows of `y` or `weights`."""
        return take_rows(array, slice(None) if self.rows is None else self.rows)

    def split(self, held_out: Any) -> tuple[Examples, Examples]:
        """Set aside a random share of the rows, or those that a mask or row numbers select."""
        is_held = np.zeros(len(self), bool)
        if isinstance(held_out, Real) and 0 < float(held_out) < 1:
            # The same rows every time, so that a second `fit` never trains on the first's.
            with autograd.random.seeded(0):
                order = autograd.random.permutation(len(self))
            is_held[order[: max(1, round(float(held_out) * len(self)))]] = True
        elif np.ndim(held_out) == 1 and np.asarray(held_out).dtype.kind in "iub":
            is_held[np.asarray(held_out)] = True
        else:
            raise ValueError(
                "validation is a pair (x, y), a share of the rows between 0 and 1, or an array "
                "of the row numbers to hold out"
            )
        if is_held.all() or not is_held.any():
            raise ValueError(
                f"validation holds out {is_held.sum()} of the {len(self)} rows; training and "
                "validation each need at least one"
            )
        kept, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        return replace(self, rows=kept), replace(self, rows=held)


class Batches:
    """One epoch's batches, several at a time: each array has shape (batches, rows, ...)."""

    def __init__(self, examples: Examples, size: int, least_rows: int, most_batches: int) -> None:
        self.examples = examples
        self.size = size = min(size, len(examples))
        self._targets = [a for a in (examples.y, examples.weights) if a is not None]
        self.whole, left_over = divmod(len(examples), size)
        if 0 < left_over < least_rows:  # they join the batch before them
            self.whole -= 1
        self.count = self.whole + bool(left_over)
        fitting = min(map(_rows_at_once, sources_of(examples.x) + self._targets)) // size
        self.chunk_rows = size * max(1, min(fitting, most_batches))

    def chunks(self, shuffle: bool) -> Iterator[list[Array]]:
        """The whole batches in chunks of bounded size, and then the odd-sized one, if any."""
        total, rows = len(self.examples), self.examples.rows
        if shuffle and self.count > 1:
            order = autograd.random.permutation(total)
            rows = order if rows is None else rows[order]
        elif rows is None:
            rows = np.arange(total)
        end = self.whole * self.size
        for start in range(0, end, self.chunk_rows):
            yield self._take(rows[start : min(start + self.chunk_rows, end)].reshape(-1, self.size))
        if end < total:
            yield self._take(rows[None, end:])

    def _take(self, rows: Array) -> list[Array]:
        """The inputs, then the targets, then the weights if there are any."""
        inputs: list[Any] = sources_of(take_inputs(self.examples.x, rows))
        return inputs + [take_rows(array, rows) for array in self._targets]


def _rows_at_once(source: Source) -> int:
    share = source.size * source.itemsize // _CHUNKS_PER_FILE
    size = min(share, _MOST_CHUNK_BYTES) if isinstance(source, SlicedRows) else 0
    return rows_per_chunk(source, max(size, CHUNK_BYTES))
