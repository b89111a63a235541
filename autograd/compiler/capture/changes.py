"""What a run changed in Python's state, and whether a program could stand for that."""

import gc
from types import FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from autograd.compiler.capture.arguments import flatten, objects_in
from autograd.compiler.capture.places import Contents, Dice, Place, Variable
from autograd.compiler.capture.state import State, refusal
from autograd.mode import current_mode
from autograd.tensor import Tensor

USE_A_TENSOR = (
    "Keep such state in a tensor made beforehand and change it with .assign(), or pass it in as "
    "an argument"
)


def kept_tensors(changes: list[Place], *, allowed: bool) -> list[Variable]:
    """The variables, such as `self.output`, in which the run left tensors that it computed.

    A program can set them too. It cannot add to a list, or build the user's own objects.
    """
    kept = []
    for place in changes:
        if isinstance(place, Variable | Contents) and _holds_a_result(place.now()):
            can_be_set = isinstance(place, Variable) and not any(
                True for _ in objects_in(flatten(place.now(), []))
            )
            if not (allowed and can_be_set):
                advice = "Return the tensor instead, and keep it outside"
                raise refusal("keeps a tensor in {}, where it would go stale", place.source, advice)
            kept.append(place)
    # In an order that is the same for each run.
    return sorted(kept, key=lambda x: (id(x.owner), str(x.key)))  # type: ignore[arg-type]


def _holds_a_result(value: Any) -> bool:
    """Whether a tensor that differs from call to call lies anywhere inside."""
    waiting, seen = [value], set()
    while waiting:
        thing = waiting.pop()
        kind = type(thing)
        if id(thing) in seen or issubclass(kind, type | ModuleType | FrameType):
            continue
        seen.add(id(thing))
        if issubclass(kind, Tensor):
            if current_mode().trace.varies(thing):
                return True
        elif kind is np.ndarray:
            waiting += thing.flat if thing.dtype == object else ()
        else:  # of a function, only what it has captured
            waiting += gc.get_referents(thing.__closure__ if kind is FunctionType else thing)
    return False


def refuse_lasting_changes(changes: list[Place], before: State, *, strict: bool) -> None:
    """Judge what a second run changed, and so every later one would."""
    for place in changes:
        if isinstance(place, Dice):
            advice = "Draw from autograd.random, or pass the numbers in as an argument"
            raise refusal(
                "draws from {}, and a program would repeat that draw", place.source, advice
            )
    for place in changes:
        if place.source.depth:  # a library's bookkeeping, such as a progress bar's count
            continue
        if isinstance(place, Variable) and _is_made_again(place, before):
            place.put(place.value)  # it makes the same constant each time
        elif place.is_read:
            raise refusal("changes and reads {} on each call", place.source, USE_A_TENSOR)
        elif strict:
            raise refusal("changes {} on each call", place.source, "")


def _is_made_again(place: Variable, before: State) -> bool:
    """Whether it holds a new copy of what it held. Two buffers that swap may merely be equal."""
    new: list[Any] = []
    old: list[Any] = []
    is_alike = flatten(place.now(), new) == flatten(place.value, old)
    return is_alike and have_equal_numbers(new, old) and not any(map(before.has_met, new))


def have_equal_numbers(firsts: list[Any], seconds: list[Any]) -> bool:
    def numbers(x: Any) -> Any:
        array = np.asarray(x.detach() if isinstance(x, Tensor) else x)
        return array.shape, array.dtype, array.tobytes()

    return len(firsts) == len(seconds) and all(
        numbers(first) == numbers(second) for first, second in zip(firsts, seconds, strict=True)
    )
