"""A model's weights as a safetensors file, which holds only numbers and text and runs no code."""

import os
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from autograd import write_whole
from nn.data import Array
from nn.module import Module

FilePath: TypeAlias = str | os.PathLike[str]

FORMAT_VERSION = 1
_VERSION_KEY = "glassgrad_format"
# A checkpoint keeps what is not the model's under keys that start with this.
TRAINING_PREFIX = "training/"


def save(model: Module, path: FilePath) -> None:
    """Write the model's `state_dict()` to a file. If that fails, an older file stays intact."""
    if not isinstance(model, Module):
        raise TypeError(f"write nn.save(model, path), with a Module, not a {type(model).__name__}")
    write_file(path, model.state_dict(), {})


def load(model: Module, path: FilePath) -> None:
    """Fill the model from a file made by `save`, by a checkpoint, or from a PyTorch model.

    If the file is damaged or belongs to another architecture, the model is left as it was.
    """
    if not isinstance(model, Module):
        raise TypeError(f"write nn.load(model, path), with a Module, not a {type(model).__name__}")
    arrays, _ = read_file(path)
    model.load_state_dict(model_part(arrays))


def model_part(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {key: array for key, array in arrays.items() if not key.startswith(TRAINING_PREFIX)}


def write_file(path: FilePath, arrays: Mapping[str, Array], metadata: Mapping[str, str]) -> None:
    """Write beside the target and then rename, so that no reader ever sees half a file."""
    import safetensors.numpy

    # safetensors stores an array's memory as it lies, whatever its strides.
    contiguous = {key: np.asarray(array, order="C") for key, array in arrays.items()}
    # "pt" tells other libraries that the layouts are PyTorch's.
    header = {"format": "pt", _VERSION_KEY: str(FORMAT_VERSION), **metadata}
    content = safetensors.numpy.save(contiguous, header)
    write_whole(path, content)


def read_file(path: FilePath) -> tuple[dict[str, Array], dict[str, str]]:
    """The arrays and the metadata of a safetensors file."""
    import safetensors

    source = os.path.expanduser(path)
    if not os.path.isfile(source):
        raise FileNotFoundError(f"cannot read {path}: there is no such file")
    try:
        with safetensors.safe_open(source, framework="numpy") as file:
            metadata = file.metadata() or {}
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (not a dict)
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a safetensors file ({error}). Copy it again, "
            "or from PyTorch write it with safetensors.torch.save_file(model.state_dict(), path)"
        ) from None
    except (TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} holds a dtype that NumPy lacks ({error}); save it as float32"
        ) from None
    version = metadata.get(_VERSION_KEY, str(FORMAT_VERSION))
    if version != str(FORMAT_VERSION):
        raise ValueError(
            f"{path} has format version {version}, and this glassgrad reads version "
            f"{FORMAT_VERSION}; upgrade glassgrad"
        )
    return arrays, metadata
