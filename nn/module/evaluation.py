"""Running a model in evaluation mode, while other threads may be training it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import autograd
from nn.module.base import Module
from nn.module.modes import Observer, observers, still_training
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


class Evaluator:
    """Calls a model in evaluation mode and with no graph, in every thread that takes part.

    A thread that `forward` starts does not inherit the mode, and cannot be told from one that is
    training the model. So a twin runs, whose own flags say to evaluate.
    """

    def __init__(self, model: Module) -> None:
        self._runner = model
        self._twins: list[Module] = []
        self._originals: dict[int, Module] = {}
        if _needs_twin(modules := model.modules()):
            self._runner, copies = twin_of(model, lambda tensor: tensor, share_logs=True)
            self._twins = [copies[id(module)] for module in modules]
            self._originals = dict(zip(map(id, self._twins), modules, strict=True))

    def __call__(self, /, *inputs: Any, **keywords: Any) -> Any:
        with evaluating(self._runner):
            for twin in self._twins:
                vars(twin)["training"] = twin.training
            before = [dict(vars(twin)) for twin in self._twins]
            token = observers.set(tuple(map(self._showing_originals, observers.get())))
            try:
                return self._runner(*inputs, **keywords)
            finally:
                observers.reset(token)
                for twin, fields in zip(self._twins, before, strict=True):
                    self._hand_back(twin, fields)

    def _original(self, thing: Any) -> Any:
        return self._originals.get(id(thing), thing)

    def _showing_originals(self, observer: Observer) -> Observer:
        return lambda module, output: observer(self._original(module), output)

    def _hand_back(self, twin: Module, before: dict[str, Any]) -> None:
        """Give the model what `forward` has stored on its twin, such as attention weights."""
        fields = vars(self._original(twin))
        for name, value in vars(twin).items():
            is_changed = name not in before or before[name] is not value
            if is_changed and name != "training" and not name.startswith("__compiled"):
                fields[name] = self._original(value)
        for name in before.keys() - vars(twin).keys():
            fields.pop(name, None)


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
