"""Python values as JSON, and back. What JSON lacks becomes an object that names its kind."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nn.data import Array


def encode(value: Any, other: Callable[[Any], Any]) -> Any:
    """`other` encodes whatever is not a plain value, such as an array of numbers or a layer."""
    if isinstance(value, np.generic) and value.dtype.kind in "fiubmM":
        number = value.astype(np.int64) if value.dtype.kind in "mM" else value
        return {"scalar": number.item(), "dtype": value.dtype.str}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, list | tuple):
        items = [encode(item, other) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": [[encode(key, other), encode(x, other)] for key, x in value.items()]}
    if isinstance(value, np.ndarray) and value.dtype.kind not in "fiub":
        items = [encode(item, other) for item in value.flat]
        return {"items": items, "shape": value.shape, "objects": value.dtype == object}
    return other(value)


def decode(data: Any, other: Callable[[dict[str, Any]], Any]) -> Any:
    """The inverse of `encode`."""
    if isinstance(data, list):
        return [decode(item, other) for item in data]
    if not isinstance(data, dict):
        return data
    if "scalar" in data and np.dtype(data["dtype"]).kind in "fiubmM":
        return np.array(data["scalar"]).astype(data["dtype"])[()]
    if "bytes" in data:
        return bytes.fromhex(data["bytes"])
    if "tuple" in data:
        return tuple(decode(data["tuple"], other))
    if "dict" in data:
        return dict(decode(data["dict"], other))
    if "items" in data:
        items = decode(data["items"], other)
        array: Array = np.fromiter(items, object) if data["objects"] else np.array(items)
        return array.reshape(data["shape"])
    return other(data)
