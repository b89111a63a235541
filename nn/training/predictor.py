"""Running a model on one batch: eagerly at first, and compiled once batches of its shape recur."""

from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias

import autograd
from nn.data import call_with
from nn.module import Module
from nn.module.evaluation import evaluated
from nn.module.modes import observers

Run: TypeAlias = Callable[[Any], Any]

# A count and never a clock, so that a program gives the same numbers on every run.
BATCHES_BEFORE_COMPILING = 20
_MOST_SHAPES = 8  # that get a program; further ones run eagerly
_MOST_SHAPES_COUNTED = 1000
_MOST_PARAMETERS = 4_000_000  # since each program holds a copy of them
# Named as the programs of a compiled method are, which twins and `compile` pass over.
_ATTRIBUTE = "__compiled_predict"


def eagerly(model: Module) -> Run:
    def run(batch: Any) -> Any:
        with evaluated(model) as runner:
            return call_with(runner, batch)

    return run


class Predictor:
    """Kept on its model, so that the programs go when the model does."""

    def __init__(self, model: Module) -> None:
        self.model_id = id(model)
        self._compiled: Run | None = None
        self._seen: Counter[Any] = Counter()
        self._warm: dict[Any, Run | None] = {}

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
        return self._warm.get(form) or eagerly(model)

    def _count(self, model: Module, form: Any, batches: int) -> None:
        if len(self._seen) > _MOST_SHAPES_COUNTED:
            self._seen.clear()
        if self._seen[form] < BATCHES_BEFORE_COMPILING or len(self._warm) >= _MOST_SHAPES:
            self._seen[form] += batches
        elif sum(parameter.size for parameter in model.parameters()) > _MOST_PARAMETERS:
            self._warm[form] = None
        else:
            # It follows any change to the model, and runs eagerly if `forward` has side effects.
            self._compiled = self._compiled or autograd.compile(eagerly(model), fallback=True)
            self._warm[form] = self._compiled


def predictor_of(model: Module) -> Predictor:
    predictor: Predictor | None = vars(model).get(_ATTRIBUTE)
    if not predictor or predictor.model_id != id(model):  # the model is new, or a copy
        predictor = vars(model)[_ATTRIBUTE] = Predictor(model)
    return predictor
