"""Making a model of built-in layers from its record, without running any code from the file.

Every tensor is one that the file holds, so no size that a file declares is ever allocated.
"""

from collections.abc import Mapping
from typing import Any

import nn
from autograd import Tensor, is_ours, trees
from nn.data import Array
from nn.module import Module, Parameter
from nn.saving.describing import Entry, known_function
from nn.saving.values import decode

MOST_NESTING = 64
MOST_LAYERS = 100_000  # a shared layer counts each time that it is used
MOST_SIZE = 2**24  # for a setting that is larger than any axis of the file's tensors


class Rebuilder:
    """Builds each layer and tensor once, so that what was shared is shared again."""

    def __init__(self, record: Mapping[str, Entry], arrays: Mapping[str, Array]) -> None:
        self._record, self._arrays = record, arrays
        self._most_size = max([MOST_SIZE, *(n for array in arrays.values() for n in array.shape)])
        self._tensors: dict[str, Tensor] = {}
        self._layers: dict[str, tuple[Module, int, int]] = {}  # with their counts and heights
        self._unfinished: list[str] = []

    def layer(self, path: str) -> Module:
        if path not in self._layers:
            if len(self._unfinished) > MOST_NESTING or path in self._unfinished:
                raise _too_large(f"layers nested more than {MOST_NESTING} deep")
            self._unfinished.append(path)
            self._layers[path] = self._build(path)
            self._unfinished.pop()
        return self._layers[path][0]

    def _build(self, path: str) -> tuple[Module, int, int]:
        entry, inside = self._record[path], []
        kind = _built_in_class(entry, path)

        def resolve(data: dict[str, Any]) -> Any:
            if "layer" in data:
                inside.append(data["layer"])
                return self.layer(data["layer"])
            if "parameter" in data or "tensor" in data:
                return self._tensor(data)
            if function := known_function(data.get("from", ""), data.get("function", "")):
                return function
            raise _not_built_in(data.get("unknown") or data["function"], path)

        layer = kind.__new__(kind)
        for name, data in entry["attributes"].items():
            if name != "training" and (hasattr(Module, name) or callable(getattr(kind, name, 0))):
                raise _not_built_in(f"{name} of its own", path)
            vars(layer)[name] = value = decode(data, resolve)
            if any(isinstance(x, int) and abs(x) > self._most_size for x in trees.leaves(value)):
                raise _too_large(f"a {kind.__name__} with {name} above {self._most_size:,}")
        count = 1 + sum(self._layers[each][1] for each in inside)
        height = 1 + max((self._layers[each][2] for each in inside), default=0)
        if count > MOST_LAYERS or height > MOST_NESTING + 1:
            raise _too_large(f"more than {MOST_LAYERS:,} layers, or more than {MOST_NESTING} deep")
        return layer, count, height

    def _tensor(self, data: dict[str, Any]) -> Tensor:
        kind, key = (
            (Parameter, data["parameter"]) if "parameter" in data else (Tensor, data["tensor"])
        )
        if key not in self._tensors:
            array = self._arrays[key]
            self._tensors[key] = kind(array, data["learns"], name=data["name"], dtype=array.dtype)
        return self._tensors[key]


def _built_in_class(entry: Entry, path: str) -> type[Module]:
    kind = vars(nn).get(entry["class"]) if "attributes" in entry else None
    if not (isinstance(kind, type) and issubclass(kind, Module) and is_ours(kind)):
        raise _not_built_in(entry["class"], path)
    return kind


def _not_built_in(name: str, path: str) -> ValueError:
    return ValueError(
        f"load_model rebuilds only glassgrad's own layers, and this file has {name}"
        f"{f' in layer {path}' if path else ''}, whose code it does not hold. Make the model "
        "yourself, and fill it with nn.load(model, path)"
    )


def _too_large(what: str) -> ValueError:
    return ValueError(
        f"this file declares {what}, which is more than load_model takes. If that is right, make "
        "the model yourself, and fill it with nn.load(model, path)"
    )
