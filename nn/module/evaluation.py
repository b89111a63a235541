"""Running a model in evaluation mode, while other threads may be training it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import autograd
from autograd import Tensor
from nn.module.base import Module
from nn.module.modes import observers, still_training
from nn.module.reading import names_in_class
from nn.module.twins import twin_of


@contextmanager
def evaluating(model: Module) -> Iterator[None]:
    """Evaluation mode and no graph, in this thread or task. Other threads see no change."""
    token = still_training.set({})
    try:
        if _has_own_train(model):  # it may keep a layer training, as Monte Carlo dropout does
            model.train(False)
        with autograd.no_grad():
            yield
    finally:
        still_training.reset(token)


@contextmanager
def evaluated(model: Module) -> Iterator[Module]:
    """As `evaluating`, but it gives a model to call that evaluates in any thread.

    A thread that `forward` starts does not inherit the mode, and cannot be told from one that is
    training the model. So a twin runs, whose own flags say to evaluate.
    """
    modules = model.modules()
    if not _needs_twin(modules):
        with evaluating(model):
            yield model
        return
    twin, copies = twin_of(model, lambda tensor: tensor, share_logs=True)
    originals = {id(copies[id(module)]): module for module in modules}
    outer = observers.get()

    def report(module: Module, output: Tensor) -> None:
        for observer in outer:
            observer(originals.get(id(module), module), output)

    with evaluating(twin):
        twins = [copies[id(module)] for module in modules]
        for each in twins:
            vars(each)["training"] = each.training
        before = [dict(vars(each)) for each in twins]
        token = observers.set((report,) if outer else ())
        try:
            yield twin
        finally:
            observers.reset(token)
            for module, each, fields in zip(modules, twins, before, strict=True):
                _hand_back(module, fields, vars(each), originals)


def _needs_twin(modules: list[Module]) -> bool:
    """Whether the user's code runs, and something in the model goes by the mode."""
    if _has_own_train(modules[0]):  # it may set more than the flags
        return True
    heeding = (module for module in modules if "training" in names_in_class(type(module)))
    return any(vars(module).get("training", True) for module in heeding) and not all(
        map(_is_built_in, modules)
    )


def _is_built_in(module: Module) -> bool:
    functions = (x for _, x in module._attributes() if callable(x) and not isinstance(x, Module))
    return autograd.is_ours(type(module)) and not any(functions)


def _has_own_train(model: Module) -> bool:
    return type(model).train is not Module.train


def _hand_back(
    module: Module, before: dict[str, Any], after: dict[str, Any], originals: dict[int, Module]
) -> None:
    """Give the model what `forward` has stored on its twin, such as attention weights."""
    for name, value in after.items():
        is_changed = name not in before or before[name] is not value
        if is_changed and name != "training" and not name.startswith("__compiled"):
            vars(module)[name] = originals.get(id(value), value)
    for name in before.keys() - after.keys():
        vars(module).pop(name, None)
