"""A model reads a table's columns by position, so their names must be the same each time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_MOST_NAMES_SHOWN = 12


def has_keywords(x: Any) -> bool:
    """Whether these are several inputs by name. One of SciPy's sparse formats is a dict too."""
    return isinstance(x, Mapping) and not hasattr(x, "tocsr")


def column_labels(data: Any) -> list[Any] | None:
    """The columns of a DataFrame, an Arrow table, an array of records or a list of pandas rows."""
    if isinstance(data, list) and data and hasattr(data[0], "iloc") and data[0].ndim == 1:
        return list(data[0].index)
    for attribute in "column_names", "columns":
        if hasattr(type(data), attribute):
            return list(getattr(data, attribute))
    names = getattr(getattr(data, "dtype", None), "names", None)
    return list(names) if names else None


def column_names(x: Any) -> dict[str, list[str]]:
    """The column names of each input that has some, by its keyword; a lone input's is ""."""
    if type(x) is np.ndarray and not x.dtype.names:
        return {}
    inputs = x.items() if has_keywords(x) else [("", x)]
    labels = ((keyword, column_labels(table)) for keyword, table in inputs)
    return {keyword: list(map(str, found)) for keyword, found in labels if found}


def refuse_other_columns(
    known: Mapping[str, list[str]], x: Any, name: str, *, only_reordered: bool = False
) -> None:
    """Raise if a table in `x` does not have the `known` columns, in their order."""
    for keyword, found in column_names(x).items():
        if (expected := known.get(keyword, found)) == found:
            continue
        table = f"{name}[{keyword!r}]" if keyword else name
        if sorted(found) == sorted(expected):
            raise ValueError(
                f"{table} has its columns in another order than the training data had; "
                f"select them as {_shown(expected)}"
            )
        if not (only_reordered or _is_numbered(found) or _is_numbered(expected)):
            ours, theirs = set(expected), set(found)
            raise ValueError(
                f"{table} has other columns than the training data had: it lacks "
                f"{_shown([x for x in expected if x not in theirs])}, and adds "
                f"{_shown([x for x in found if x not in ours])}. Select or rename them; to go by "
                "position, pass an array"
            )


def _is_numbered(names: list[str]) -> bool:
    """Whether these are the mere positions that pandas gives to columns with no names."""
    return names == list(map(str, range(len(names))))


def _shown(names: list[str]) -> str:
    if len(names) <= _MOST_NAMES_SHOWN:
        return str(names)
    return f"{str(names[:_MOST_NAMES_SHOWN])[:-1]}, and {len(names) - _MOST_NAMES_SHOWN} more]"
