"""`save`, `load` and `load_model`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import nn
from autograd import is_ours
from nn.data import Array
from nn.module import Module
from nn.module.state import SetByForward, listed, named_state, state_problems
from nn.saving.describing import describe, differences, outline
from nn.saving.files import Contents, FilePath, blaming, read_file, write_file
from nn.saving.rebuilding import Rebuilder
from nn.saving.values import decode, encode

# Arrays that are not the model's own go under keys that start with this.
TRAINING_PREFIX = "training/"
_BEST_PREFIX = f"{TRAINING_PREFIX}best/"


def save(model: Any, path: FilePath) -> None:
    """Write a model or a fitted estimator to a file. If that fails, an older file stays intact."""
    if isinstance(model, Module):
        write_model(path, model, {}, {})
    elif hasattr(type(model), "_to_file"):
        _write_estimator(model, path)
    else:
        raise TypeError(
            "write nn.save(model, path), with a Module or one of nn.estimators, "
            f"not a {type(model).__name__}"
        )


def load(model: Module, path: FilePath, *, strict: bool = True) -> None:
    """Fill the model from a file made by `save`, by a checkpoint, or from a PyTorch model.

    If the file is damaged or belongs to another architecture, the model is left as it was.
    `strict=False` takes the weights whose names and shapes fit, from any architecture.
    """
    if not isinstance(model, Module):
        raise TypeError(
            f"write nn.load(model, path), with a Module, not a {type(model).__name__}; "
            "to have the file make the model, write nn.load_model(path)"
        )
    contents = read_file(path)
    state, own = weights(contents, best=True), named_state(model)
    # `safetensors.torch.save_model` stores tied weights once, and notes their other names.
    state |= {x: state[to] for x, to in contents.notes.items() if x in own and to in state}
    if strict:
        refuse_other_model(model, state, contents, path)
    else:
        state = {
            key: x for key, x in state.items() if key in own and x.shape == own[key].thing.shape
        }
        if not state:
            raise ValueError(
                f"no weight in {path} has the name and shape of one in this "
                f"{type(model).__name__}, such as {', '.join(list(own)[:3])}"
            )
    model.load_state_dict(state, strict)
    if strict or next(iter(own)) in state:  # the first layer is the one that reads the columns
        take_columns(model, contents)


def load_model(path: FilePath) -> Any:
    """Rebuild a model of built-in layers, or a fitted estimator, from its file alone.

    No code from the file runs. For a model with classes of your own, use `load`.
    """
    contents = read_file(path)
    if "model" not in contents.records:
        raise ValueError(
            f"{path} holds weights, but no record of its layers. Make the model yourself, fill it "
            "with nn.load(model, path), and save it again"
        )
    with blaming(path):
        layers = contents.records["model"]["layers"]
        model = Rebuilder(layers, weights(contents, best=True)).layer("")
        take_columns(model, contents)
        if "estimator" not in contents.records:
            return model
        return _read_estimator(model, contents)


def write_model(
    path: FilePath, model: Module, arrays: Mapping[str, Array], records: Mapping[str, Any]
) -> None:
    """Write a model's state and record, beside these."""
    arrays = {**model.state_dict(), **arrays}
    record = {
        "layers": describe(model),
        "columns": model._columns,
        "set_by_forward": [key for key, x in arrays.items() if isinstance(x, SetByForward)],
    }
    write_file(path, arrays, {"model": record, **records})


def stored_arrays(contents: Contents) -> dict[str, Array]:
    """The file's arrays, as `write_model` was given them."""
    late = set(contents.records.get("model", {}).get("set_by_forward", ()))
    return {key: x.view(SetByForward) if key in late else x for key, x in contents.arrays.items()}


def weights(contents: Contents, *, best: bool) -> dict[str, Array]:
    """The model's state. A run with `patience` has its best one too, beside its latest."""
    arrays = stored_arrays(contents)
    best_keys = [key for key in arrays if best and key.startswith(_BEST_PREFIX)]
    kept = {key.removeprefix(_BEST_PREFIX): arrays[key] for key in best_keys}
    latest = {key: array for key, array in arrays.items() if not key.startswith(TRAINING_PREFIX)}
    return kept or latest


def refuse_other_model(
    model: Module, state: Mapping[str, Array], contents: Contents, path: FilePath
) -> None:
    """Raise if the file's weights or its record of layers do not fit the model."""
    problems = state_problems(model, state)
    if "model" in contents.records:
        present = outline(model)
        with blaming(path):
            problems += differences(contents.records["model"]["layers"], present)
    if problems:
        raise ValueError(
            f"{path} does not fit this {type(model).__name__}:{listed(problems)}\n"
            "Make the model as it was saved, or take the weights that fit with "
            "nn.load(model, path, strict=False)"
        )


def take_columns(model: Module, contents: Contents) -> None:
    columns = contents.records.get("model", {}).get("columns")
    if columns != model._columns:
        model._columns = columns


def _write_estimator(estimator: Any, path: FilePath) -> None:
    model, fields = estimator._to_file()
    arrays: dict[str, Array] = {}

    def store(value: Any) -> dict[str, str]:
        if not isinstance(value, np.ndarray):
            raise TypeError(
                f"a file holds only numbers and text, and this {type(estimator).__name__} has a "
                f"{type(value).__name__} in its {field}; use a plain value there, or pickle"
            )
        key = f"{TRAINING_PREFIX}estimator/{len(arrays)}"
        arrays[key] = value.astype(value.dtype.newbyteorder("="))
        return {"array": key}

    encoded = {}
    for field, value in fields.items():
        encoded[field] = encode(value, store)
    kind = type(estimator)
    record = {"class": kind.__name__, "built_in": is_ours(kind), "fields": encoded}
    write_model(path, model, arrays, {"estimator": record})


def _read_estimator(model: Module, contents: Contents) -> Any:
    record = contents.records["estimator"]
    if not (record["built_in"] and record["class"] in nn.estimators.__all__):
        raise ValueError(
            f"load_model rebuilds only glassgrad's own estimators, and not {record['class']}. "
            "Use pickle, or read its network with nn.load(model, path)"
        )
    fields = {
        field: decode(data, lambda reference: contents.arrays[reference["array"]])
        for field, data in record["fields"].items()
    }
    return getattr(nn.estimators, record["class"])._from_file(model, fields)
