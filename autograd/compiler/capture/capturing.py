"""Traces a function, and refuses it unless a program can do all that it does.

It remembers the Python state that the function can reach, traces it, and compares. If nothing has
changed, one trace is enough. Otherwise a second tells setting up, which happens once, from state
that changes on every call. After a refusal, the state is put back as it was.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

from autograd.compiler.building import Builder
from autograd.compiler.capture import changes
from autograd.compiler.capture.arguments import NUMBER, objects_in
from autograd.compiler.capture.classes import names_we_use
from autograd.compiler.capture.following import state_of
from autograd.compiler.capture.guards import build_guard
from autograd.compiler.capture.naming import ASSIGNS
from autograd.compiler.capture.outside import refusing_calls
from autograd.compiler.capture.places import Place, Variable
from autograd.compiler.capture.runs import Run, assemble, trace_call
from autograd.compiler.capture.state import TESTS_TYPES, State, refusal
from autograd.compiler.program import Program
from autograd.errors import CompileError

_SET_UP_FIRST = "If the first call sets something up, make that call without compile"


@dataclass
class Capture:
    run: Run
    program: Program
    holds: Callable[[], bool]  # whether Python's state is as the program needs it
    identities: set[int]  # of the tensors that the function can find by itself
    assigns: bool  # whether the user's code has an operator such as `+=`
    switches: list[Place]  # booleans that it sets, as `model.train()` does, each with its setting
    kept: list[Variable]  # if it leaves tensors in any, the program returns (result, those)


class _Trial(NamedTuple):
    """One run, with the state that it began from."""

    state: State
    run: Run
    changed: list[Place]
    kept: list[Variable]


def capture(
    function: Callable[..., Any], form: Any, leaves: list[Any], fixed: set[int], *, strict: bool
) -> Capture:
    """Trace a call. The leaves at the positions `fixed` are handed over as they are.

    The others become inputs of the program. Any that cannot are added to `fixed`.
    With `strict`, side effects are refused too, before any takes place that cannot be undone.
    """
    numbers = {at for at, leaf in enumerate(leaves) if isinstance(leaf, NUMBER)}
    while True:
        attempt = _Attempt(function, form, leaves, fixed, strict)
        state = attempt.states[0]
        fixed.update(at for at, leaf in enumerate(leaves) if id(leaf) in state.identities)
        if not TESTS_TYPES.isdisjoint(state.uses):  # a stand-in for a float would be found out
            fixed |= numbers
        try:
            return attempt.capture()
        except BaseException as error:
            for state in reversed(attempt.states):
                state.undo()
            if not isinstance(error, Exception):
                raise
            if numbers <= fixed:
                if strict and not isinstance(error, CompileError):  # an eager call may yet work
                    raise CompileError(f"tracing the function raised {error!r}") from error
                raise
            fixed |= numbers  # the function may need them as real Python numbers


class _Attempt:
    def __init__(
        self, function: Any, form: Any, leaves: list[Any], fixed: set[int], strict: bool
    ) -> None:
        self.function, self.arguments, self.strict = function, (form, leaves, fixed), strict
        self.roots = [function, *objects_in(form)]
        self.builder = Builder()
        self.states = [state_of(self.roots)]

    def capture(self) -> Capture:
        opening = first = last = self._trace(self.states[0], is_first=True)
        if (
            first.changed
            and not first.state.leads_outside
            and all(map(_is_our_flag, first.changed))
        ):
            first = last = first._replace(state=state_of(self.roots), changed=[])
        elif first.changed or first.state.leads_outside:
            last = self._trace_again()
            if not _agree(first, last) and _only_filled_a_cache(first.run, last.run):
                first, last = last, self._trace_again()
            if not _agree(first, last):
                raise _disagreement(first, last)
        if unsupported := [*objects_in(last.run.form)]:
            raise CompileError(
                f"the function returns a {type(unsupported[0]).__name__}; a compiled function "
                "returns tensors and plain values, alone or in tuples, lists, dicts and dataclasses"
            )

        places = last.state.places
        read = [place for place in opening.changed if place.is_read and place not in opening.kept]
        # Runs from both settings of these did the same, so either is good on entry.
        only_switches = first is opening and all(type(place.value) is bool for place in read)
        switches = [places[x.identity] for x in read] if only_switches and not self.strict else []
        free = {*switches, *[x for x in last.changed if x in last.kept or not x.holds()]}
        guarded = [x for x in places.values() if (x.is_read or self.strict) and x not in free]
        holds = build_guard(guarded, first.kept)
        program = assemble(last.run, self.builder)
        self.builder.forget()  # a tensor that outlives its trace keeps the builder alive
        last.run.numbers.clear()
        identities, assigns = last.state.identities, ASSIGNS in last.state.uses
        return Capture(last.run, program, holds, identities, assigns, switches, last.kept)

    def _trace_again(self) -> _Trial:
        self.states.append(state_of(self.roots))
        trial = self._trace(self.states[-1], is_first=False)
        others = [place for place in trial.changed if place not in trial.kept]
        changes.refuse_lasting_changes(others, trial.state, strict=self.strict)
        return trial

    def _trace(self, state: State, *, is_first: bool) -> _Trial:
        if self.strict and state.unwatched:
            raise refusal("may call {}, which may have effects of its own", state.unwatched, "")
        # Watching slows a run down. A first run may read a file or a clock, to set itself up.
        watches = state.leads_outside and (self.strict or not is_first)
        changed: list[Place] = []
        kept: list[Variable] = []

        def call(*args: Any, **kwargs: Any) -> Any:
            with refusing_calls(with_effects=self.strict) if watches else nullcontext():
                result = self.function(*args, **kwargs)
            changed.extend(state.changes())
            kept.extend(changes.kept_tensors(changed, allowed=not self.strict))
            return (result, [place.now() for place in kept]) if kept else result

        return _Trial(state, trace_call(call, *self.arguments, self.builder), changed, kept)


def _is_our_flag(place: Place) -> bool:
    """Our layers and optimizers note a few things on their first call. That needs no second run."""
    is_private = str(place.key).startswith("_") and place.key in names_we_use(type(place.owner))
    return is_private and isinstance(place.now(), bool | tuple | frozenset)


def _agree(first: _Trial, second: _Trial) -> bool:
    same_places = [x.identity for x in first.kept] == [x.identity for x in second.kept]
    return same_places and first.run.effects() == second.run.effects()


def _only_filled_a_cache(first: Run, second: Run) -> bool:
    """Whether the first run left only constants behind, and gave the same numbers."""
    is_alike = changes.have_equal_numbers(first.numbers, second.numbers)
    return is_alike and not first.trace.left_state_behind


def _disagreement(first: _Trial, second: _Trial) -> CompileError:
    again = {place.identity for place in second.changed}
    suspects = sorted(first.changed, key=lambda x: (not x.is_read, x not in first.kept))
    if suspects and suspects[0].is_read and suspects[0].identity in again:
        what = "replaces {}, and reads it on the next call"
        return refusal(what, suspects[0].source, changes.USE_A_TENSOR)
    if suspects and suspects[0].is_read:
        what = "sets {} on its first call, and then does something else"
        return refusal(what, suspects[0].source, _SET_UP_FIRST)
    return CompileError(
        f"two runs of the function differed, so it depends on state that cannot be followed. "
        f"{changes.USE_A_TENSOR}. {_SET_UP_FIRST}"
    )
