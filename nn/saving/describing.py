"""The record of a model's layers, and how two records differ.

A record has an entry for each layer, by path. `acts_as` and `settings` say what the layer computes,
and `load` compares those. A built-in layer's entry also has the `attributes` to rebuild it from.
"""

import inspect
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

import autograd
from autograd import Tensor, is_ours, trees
from nn.data import Array
from nn.layers.containers import Sequential
from nn.module import Module, Parameter
from nn.module.contents import ATOMS
from nn.module.members import holds_state, walk
from nn.module.reading import cached, carries, names_in_class, names_used, names_written
from nn.module.state import named_state
from nn.saving.values import encode

Entry: TypeAlias = dict[str, Any]

# These make no difference once a model is trained, and fine-tuning may change them.
_TRAINING_SETTINGS = {"p", "dropout", "momentum"}
_IDLE_LAYERS = {"Dropout", "Identity"}
_ACTIVATIONS = {"relu", "tanh", "sigmoid", "gelu", "silu", "softplus", "sin", "cos"}
_LONGEST_TEXT = 64
_ARRAY = "NumPy array:"


def outline(model: Module) -> dict[str, Entry]:
    """What the model, named "", and each layer and function in it computes."""
    record = {}
    for path, layer in _layers(model):
        record[path] = _entry(layer)
        for name, function in _functions(layer):
            record[f"{path}.{name}".lstrip(".")] = _function_entry(function)
    return record


def _layers(model: Module) -> list[tuple[str, Module]]:
    return [("", model), *[(x.path, x.thing) for x in walk(model, tensors=False, repeats=True)]]


def describe(model: Module) -> dict[str, Entry]:
    """The outline, with the attributes of each built-in layer."""
    layers = _layers(model)
    paths = {id(layer): path for path, layer in reversed(layers)}
    paths |= {id(x.thing): key for key, x in reversed(named_state(model).items())}

    def refer(thing: Any) -> Entry:
        if isinstance(thing, Module) and id(thing) in paths:
            return {"layer": paths[id(thing)]}
        if isinstance(thing, Tensor) and id(thing) in paths:
            kind = "parameter" if isinstance(thing, Parameter) else "tensor"
            return {kind: paths[id(thing)], "learns": thing.requires_grad, "name": thing.name}
        if is_ours(type(thing)) and hasattr(thing, "__wrapped__"):  # made by `compile`
            return refer(thing.__wrapped__)
        name = getattr(thing, "__name__", type(thing).__name__)
        for home in autograd, np:
            if thing is known_function(home.__name__, name):
                return {"function": name, "from": home.__name__}
        return {"unknown": name}

    record = outline(model)
    for path, layer in layers:
        if is_ours(type(layer)):
            own = {"training", *names_in_class(type(layer))}  # and not what a user has hung on it
            record[path]["attributes"] = {
                name: encode(value, refer)
                for name, value in [*vars(layer).items()]
                if name in own or value is None or callable(value) or holds_state(value)
            }
    return record


def known_function(home: str, name: str) -> Any:
    """A function of tensors that a file may name as a layer, or None."""
    if home == "numpy":
        return found if isinstance(found := vars(np).get(name), np.ufunc) else None
    is_operation = name in _ACTIVATIONS or name == "erf" or hasattr(Tensor, name)
    found = vars(autograd).get(name) if is_operation and name != "grad" else None
    return found if name in autograd.__all__ and callable(found) else None


def _entry(layer: Module) -> Entry:
    kind, fields = type(layer), vars(layer)
    acts_as = next(base for base in kind.__mro__ if "forward" in vars(base) or is_ours(base))
    if kind.forward is Sequential.forward:  # as in `MLP`, which only chooses the layers
        acts_as = Sequential
    settings = {name: getattr(layer, name, None) for name in layer.setting_names}
    settings |= {name: fields[name] for name in _arguments(kind) if name in fields}
    if not is_ours(acts_as):
        # Text that `forward` goes by chooses what it does. A number may just be a counter.
        used, written = names_used(kind), names_written(kind)
        for name in sorted((used - written) & fields.keys()):
            if isinstance(fields[name], str) and len(fields[name]) <= _LONGEST_TEXT:
                settings[name] = fields[name]
            elif isinstance(fields[name], np.ndarray) and carries(kind, name):
                settings[name] = _summary(fields[name])
        settings["activations"] = sorted(used & _ACTIVATIONS - fields.keys())
    compared = {
        name: _as_json(value)
        for name, value in settings.items()
        if name not in _TRAINING_SETTINGS and _is_plain(value)
    }
    return {"class": kind.__name__, "acts_as": acts_as.__name__, "settings": compared}


def _summary(array: Array) -> str:
    """Files hold no NumPy attributes, so the model needs the same ones, up to rounding."""
    numbers = array[np.isfinite(array)] if array.dtype.kind in "fiub" else np.zeros(0)
    total = (np.abs(numbers.astype(float)) * np.linspace(1, 2, numbers.size)).sum()
    return f"{_ARRAY} {array.shape}, {total:.4g}"


def _as_json(value: Any) -> Any:
    """A setting as it comes back from a file, so that the two can be compared."""
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    return value.item() if isinstance(value, np.generic) else value


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str | np.integer | np.floating)


@cached
def _arguments(kind: type) -> list[str]:
    """What the constructor of the nearest built-in class takes."""
    return list(inspect.signature(next(filter(is_ours, kind.__mro__))).parameters)


def _functions(layer: Module) -> Iterator[tuple[str, Any]]:
    """The plain functions that serve as layers."""
    for name, value in layer._attributes():
        if type(value) in ATOMS or isinstance(value, Module | Tensor):
            continue
        for path, leaf in trees.with_paths(value):
            is_function = callable(leaf) and not holds_state(leaf)
            if is_function and (name not in vars(layer) or name in names_used(type(layer))):
                yield ".".join(map(str, (name, *path))), leaf


def _function_entry(function: Any) -> Entry:
    function = inspect.unwrap(getattr(function, "func", function))  # inside a `partial`
    name = getattr(function, "__name__", type(function).__name__)
    entry: Entry = {"acts_as": name, "settings": {}}
    if inspect.isfunction(function) and not function.__module__.startswith("autograd."):
        entry["settings"]["activations"] = sorted(_ACTIVATIONS & {*function.__code__.co_names})
    return entry


def differences(saved: dict[str, Entry], present: dict[str, Entry]) -> list[str]:
    """Each place where the file's model computes something other than this one."""
    found = []
    for path in saved | present:
        theirs, ours = _acting(saved, path), _acting(present, path)
        place = f"layer {path}" if path else "the model"
        # The function `tanh` and the layer `Tanh` are the same.
        if theirs["acts_as"].lower() != ours["acts_as"].lower():
            found.append(f"{place} is {theirs['acts_as']} in the file, and {ours['acts_as']} here")
            continue
        for name, then in theirs["settings"].items():
            if (now := ours["settings"].get(name, then)) == then:
                continue
            if str(then).startswith(_ARRAY):
                found.append(
                    f"{place} had other numbers in its NumPy array {name}. Set it first, or hold "
                    "it in a Tensor, which is saved"
                )
            else:
                found.append(f"{place} has {name}={then!r} in the file, and {now!r} here")
    return found


def _acting(record: dict[str, Entry], path: str) -> Entry:
    is_idle = path not in record or record[path]["acts_as"] in _IDLE_LAYERS
    return {"acts_as": "nothing", "settings": {}} if is_idle else record[path]
