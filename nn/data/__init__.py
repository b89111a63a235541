"""Turning data as people hold it (lists, DataFrames, sparse matrices, files) into clean arrays.

The `checked_` functions find faults without copying the data. `take_rows` then makes one clean
batch at a time, so large data is never held twice, and data on disk never whole.
"""

from nn.data.arrays import Array, checked_array, checked_pair, checked_weights, shaped_like
from nn.data.columns import column_names, refuse_other_columns
from nn.data.inputs import (
    Inputs,
    call_with,
    checked_examples,
    checked_inputs,
    row_count,
    sources_of,
    take_inputs,
)
from nn.data.sources import Source, checked_source, chunks, rows_per_chunk, take_rows

__all__ = [
    "Array",
    "Inputs",
    "Source",
    "call_with",
    "checked_array",
    "checked_examples",
    "checked_inputs",
    "checked_pair",
    "checked_source",
    "checked_weights",
    "chunks",
    "column_names",
    "refuse_other_columns",
    "row_count",
    "rows_per_chunk",
    "shaped_like",
    "sources_of",
    "take_inputs",
    "take_rows",
]
