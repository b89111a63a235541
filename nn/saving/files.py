"""Arrays and records in a safetensors file, under a checksum."""

import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autograd import write_whole
from nn.data import Array

FilePath: TypeAlias = str | os.PathLike[str]

FORMAT_VERSION = 1
_OURS = "glassgrad_"  # how our keys in the metadata start
_VERSION_KEY, _CHECKSUM_KEY = f"{_OURS}format", f"{_OURS}checksum"
_UNCHECKED_KEYS = {_VERSION_KEY, f"{_OURS}training"}  # all that a file with no checksum may hold


class Contents(NamedTuple):
    arrays: dict[str, Array]
    records: dict[str, Any]  # what JSON can hold, by name
    notes: dict[str, str]  # the metadata of other writers


def write_file(path: FilePath, arrays: Mapping[str, Array], records: Mapping[str, Any]) -> None:
    """Write the whole file, or leave an older one as it is."""
    import safetensors.numpy

    # safetensors stores an array's memory as it lies, whatever its strides.
    contiguous = {key: np.asarray(array, order="C") for key, array in arrays.items()}
    metadata = {_VERSION_KEY: str(FORMAT_VERSION)}
    for name, record in records.items():
        metadata[_OURS + name] = json.dumps(record, default=lambda number: number.item())
    metadata[_CHECKSUM_KEY] = _checksum(contiguous, metadata)
    # "pt" tells other libraries that the layouts are PyTorch's.
    write_whole(path, safetensors.numpy.save(contiguous, {"format": "pt", **metadata}))


def read_file(path: FilePath) -> Contents:
    """What a safetensors file holds, once it is known to be whole."""
    arrays, metadata = _read(path)
    ours = {key: text for key, text in metadata.items() if key.startswith(_OURS)}
    notes = {key: text for key, text in metadata.items() if key not in ours}
    if (version := ours.get(_VERSION_KEY, str(FORMAT_VERSION))) != str(FORMAT_VERSION):
        raise ValueError(
            f"{path} has format version {version}, and this glassgrad reads version "
            f"{FORMAT_VERSION}; upgrade glassgrad"
        )
    if ours.keys() - _UNCHECKED_KEYS and ours.pop(_CHECKSUM_KEY, "") != _checksum(arrays, ours):
        raise ValueError(
            f"{path} is damaged: its contents do not match its checksum. Copy it again. If you "
            f"edited it on purpose, write it without the metadata that starts with {_OURS}"
        )
    with blaming(path):
        records = {key.removeprefix(_OURS): json.loads(text) for key, text in ours.items()}
    return Contents(arrays, records, notes)


@contextmanager
def blaming(path: FilePath) -> Iterator[None]:
    """Report a record that does not have the form that we write."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, RecursionError, json.JSONDecodeError) as error:
        raise ValueError(f"the metadata of {path} is damaged ({error!r}); copy it again") from None


def _checksum(arrays: Mapping[str, Array], metadata: Mapping[str, str]) -> str:
    keys = sorted(arrays)
    layout = [(key, arrays[key].dtype.str[1:], arrays[key].shape) for key in keys]
    checksum = zlib.crc32(json.dumps([sorted(metadata.items()), layout]).encode())
    for key in keys:
        checksum = zlib.crc32(arrays[key].ravel().view(np.uint8).data, checksum)
    return f"crc32:{checksum:08x}"


def _read(path: FilePath) -> tuple[dict[str, Array], dict[str, str]]:
    import safetensors

    source = os.path.expanduser(path)
    if not os.path.isfile(source):
        raise FileNotFoundError(f"cannot read {path}: there is no such file")
    try:
        with safetensors.safe_open(source, framework="numpy") as file:
            kinds = {key: file.get_slice(key).get_dtype() for key in file.keys()}  # noqa: SIM118
            arrays = {key: file.get_tensor(key) for key in kinds if kinds[key] != "BF16"}
            metadata = file.metadata() or {}
        if len(arrays) < len(kinds):
            with open(source, "rb") as whole:
                stored = safetensors.deserialize(whole.read())  # type: ignore[no-untyped-call]
            arrays |= {key: _from_bfloat16(raw) for key, raw in stored if raw["dtype"] == "BF16"}
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a safetensors file ({error}). Copy it again, "
            "or from PyTorch write it with safetensors.torch.save_model(model, path)"
        ) from None
    except (TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} holds a dtype that NumPy lacks ({error}); save it as float32"
        ) from None
    return arrays, metadata


def _from_bfloat16(raw: Mapping[str, Any]) -> Array:
    """A bfloat16 is the upper half of a float32."""
    halves = np.frombuffer(raw["data"], "<u2").astype(np.uint32)
    return (halves << 16).view(np.float32).reshape(raw["shape"])
