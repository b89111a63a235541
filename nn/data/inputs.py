"""A model's inputs: one array, or a dict of them that `forward` takes by keyword."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from autograd import as_tensor
from nn.data.arrays import Array, checked_array, refuse_other_lengths
from nn.data.columns import has_keywords
from nn.data.sources import Source, checked_source, take_rows

Inputs: TypeAlias = Source | dict[str, Source]


def checked_inputs(x: Any, name: str = "x") -> Inputs:
    """Check one input or a dict of them, as `checked_source` does."""
    if isinstance(x, np.ndarray):
        return checked_array(x, name)
    if not has_keywords(x):
        return checked_source(x, name)
    if not x or not all(isinstance(keyword, str) for keyword in x):
        raise ValueError(
            f"the keys of {name} are the names of forward's arguments, so they must be text, "
            f"and at least one: {list(x)[:5]}"
        )
    inputs = {keyword: checked_source(x[keyword], f"{name}[{keyword!r}]") for keyword in x}
    refuse_other_lengths({f"{name}[{keyword!r}]": len(data) for keyword, data in inputs.items()})
    return inputs


def checked_examples(x: Any, y: Any, names: tuple[str, str] = ("x", "y")) -> tuple[Inputs, Source]:
    """Check inputs and targets, and that there are as many of one as of the other."""
    inputs, targets = checked_inputs(x, names[0]), checked_source(y, names[1])
    refuse_other_lengths({names[0]: row_count(inputs), names[1]: len(targets)})
    return inputs, targets


def sources_of(x: Inputs) -> list[Source]:
    return list(x.values()) if isinstance(x, dict) else [x]


def row_count(x: Inputs) -> int:
    return len(next(iter(x.values())) if isinstance(x, dict) else x)


def take_inputs(x: Inputs, rows: slice | Array = slice(None)) -> Any:
    """Some rows of each input. In a dict, booleans stay booleans, since masks come that way."""
    if not isinstance(x, dict):
        return take_rows(x, rows)
    return {
        keyword: np.asarray(data[rows], bool) if data.dtype == bool else take_rows(data, rows)
        for keyword, data in x.items()
    }


def call_with(model: Callable[..., Any], batch: Any) -> Any:
    """Run a model on an array, or on a dict of arrays."""
    if isinstance(batch, dict):
        return model(**{keyword: as_tensor(data) for keyword, data in batch.items()})
    return model(as_tensor(batch))
