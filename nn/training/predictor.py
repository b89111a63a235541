"""Running a model on one batch: eagerly at first, and compiled once batches of its shape recur."""

import functools
from collections import Counter
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeAlias

import autograd
from nn.data import call_with
from nn.module import Module
from nn.module.evaluation import Evaluator
from nn.module.modes import observers

Run: TypeAlias = Callable[[Any], Any]

# A count and never a clock, so that a program gives the same numbers on every run.
BATCHES_BEFORE_COMPILING = 20
_MOST_SHAPES = 8  # that get a program; further ones run eagerly
_MOST_SHAPES_COUNTED = 1000
_MOST_PARAMETERS = 4_000_000  # since each program holds a copy of them
# Named as the programs of a compiled method are, which twins pass over.
_ATTRIBUTE = "__compiled_predict"


def eagerly(model: Module) -> Run:
    """What runs the batches of one call. It does not follow later changes to the model."""
    return functools.partial(call_with, Evaluator(model))


def _compile(model: Module) -> Any:
    """It follows any change to the model, and runs eagerly if `forward` has side effects."""

    def run(batch: Any) -> Any:
        return eagerly(model)(batch)

    return autograd.compile(run, fallback=True)


class Predictor:
    """Kept on its model, so that the programs go when the model does."""

    def __init__(self, model: Module) -> None:
        self.model_id = id(model)
        self._compiled: Any = None
        self._seen: Counter[Any] = Counter()
        self._warm: dict[Any, Any] = {}

    def __reduce__(self) -> Any:
        return tuple, ()  # a pickle or a deep copy of the model starts afresh

    def choose(self, model: Module, batch: Any, batches: int) -> Run:
        """What is to run a batch like this one, in a call of `predict` with so many batches."""
        arrays = batch.values() if type(batch) is dict else None
        form = (batch.shape, batch.dtype) if arrays is None else tuple(x.shape for x in arrays)
        if observers.get():  # `record` must see the layers run
            return eagerly(model)
        if form not in self._warm:
            self._count(model, form, batches)
        compiled = self._warm.get(form)
        is_eager = compiled is None or (batches > 1 and compiled.eager_reason)
        return eagerly(model) if is_eager else compiled  # type: ignore[return-value]

    def _count(self, model: Module, form: Any, batches: int) -> None:
        if len(self._seen) > _MOST_SHAPES_COUNTED:
            self._seen.clear()
        if self._seen[form] < BATCHES_BEFORE_COMPILING or len(self._warm) >= _MOST_SHAPES:
            self._seen[form] += batches
        elif sum(parameter.size for parameter in model.parameters()) > _MOST_PARAMETERS:
            self._warm[form] = None
        else:
            self._compiled = self._compiled or _compile(model)
            self._warm[form] = self._compiled


def predictor_of(model: Module) -> Predictor:
    # In a plain namespace, so that `compile` does not take it for a layer that keeps changing.
    holder = vars(model).get(_ATTRIBUTE)
    predictor: Predictor | None = holder and holder.predictor
    if not predictor or predictor.model_id != id(model):  # the model is new, or a copy
        vars(model)[_ATTRIBUTE] = SimpleNamespace(predictor=(predictor := Predictor(model)))
    return predictor
