"""What a module's `forward` does with its attributes, as read from its instructions.

`self.output = y` keeps a result, and `if self.mean is None: self.mean = y` keeps state. Only the
code can tell them apart: state is what a call may read before it has written it.
"""

import dis
import functools
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

_ONLY_FILLING = {"append", "appendleft", "extend", "insert", "add", "update", "clear"}
_ENDINGS = ("RETURN_VALUE", "RETURN_CONST")
_JUMPS = {*dis.hasjrel, *dis.hasjabs}
F = TypeVar("F", bound=Callable[..., Any])


def cached(function: F) -> F:
    """Remember what was found out about a class or its code."""
    return cast(F, functools.lru_cache(maxsize=1024)(function))


def carries(kind: type, name: str) -> bool:
    """Whether a call of `forward` may use what an earlier call left in this attribute."""
    codes = [*_codes(kind, "forward"), *[x.__code__ for x in _reached(kind)[1]]]
    return any(_follow(kind, code, name)[0] for code in codes)


def names_used(kind: type) -> set[str]:
    """The attributes and globals that `forward` names, with the functions that it calls."""
    return {name for code in _reached(kind)[0] for name in code.co_names}


def names_written(kind: type) -> set[str]:
    """The attributes that `forward` sets, with the functions that it calls."""
    steps = (step for code in _reached(kind)[0] for step in _steps(code))
    return {step.argval for step in steps if step.opname == "STORE_ATTR"}


@cached
def names_in_class(kind: type) -> set[str]:
    """The attributes and globals that any method names, apart from those of `Module` itself."""
    bases = (base for base in kind.__mro__ if not base.__module__.startswith(f"{__package__}."))
    codes = (code for base in bases for method in vars(base) for code in _codes(base, method)[:1])
    return {name for code in codes for part in _with_inner(code) for name in part.co_names}


def names_mentioned(code: CodeType) -> set[str]:
    """Each attribute, global and piece of text in a function."""
    parts = _with_inner(code)
    return {x for part in parts for x in (*part.co_names, *part.co_consts) if isinstance(x, str)}


@cached
def globals_read(code: CodeType) -> tuple[str, ...]:
    """The global variables that a function reads."""
    steps = (step for part in _with_inner(code) for step in _steps(part))
    return tuple({step.argval: None for step in steps if step.opname == "LOAD_GLOBAL"})


def _methods(kind: type, method: str) -> list[FunctionType]:
    """A method or property, and those that it overrides."""
    members: list[Any] = [vars(base)[method] for base in kind.__mro__ if method in vars(base)]
    functions = (inspect.unwrap(getattr(member, "fget", member)) for member in members)
    return [function for function in functions if inspect.isfunction(function)]


def _codes(kind: type, method: str) -> list[CodeType]:
    return [function.__code__ for function in _methods(kind, method)]


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _reached(kind: type) -> tuple[list[CodeType], list[FunctionType]]:
    """The code that `forward` can run, and the plain functions from its own file among that."""
    functions = _methods(kind, "forward")
    helpers: list[FunctionType] = []
    codes: list[CodeType] = []
    for function in functions:
        codes += (parts := [*_with_inner(function.__code__)])
        for name in (name for part in parts for name in part.co_names):
            functions += [x for x in _methods(kind, name) if x not in functions]
            helper: Any = function.__globals__.get(name)
            is_near = inspect.isfunction(helper) and helper.__globals__ is function.__globals__
            if is_near and helper not in functions:
                functions.append(helper)
                helpers.append(helper)
    return codes, helpers


@cached
def _steps(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


@cached
def _reads(code: CodeType, receiver: str) -> dict[int, str]:
    """Each place that reads `self.name` or `getattr(self, "name")`, other than to add to it."""
    steps = [step for step in _steps(code) if step.opname not in ("COPY", "EXTENDED_ARG")]
    filled = {_start(step) for step in steps if step.opname == "STORE_SUBSCR"}
    found = {}
    for before, step, after in zip(steps, steps[1:], steps[2:], strict=False):
        loaded = before.argval[-1:] if isinstance(before.argval, tuple) else (before.argval,)
        is_read = step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_CONST")
        if is_read and loaded == (receiver,) and isinstance(step.argval, str):
            is_added_to = after.opcode in dis.hasname and after.argval in _ONLY_FILLING
            if not is_added_to and _start(step) not in filled:
                found[step.offset] = step.argval
    return found


def _start(step: dis.Instruction) -> Any:
    return step.positions and (step.positions.lineno, step.positions.col_offset)


@cached
def _follow(
    kind: type, code: CodeType, name: str, callers: tuple[CodeType, ...] = ()
) -> tuple[bool, bool]:
    """Go down each branch until it sets `name`. Does any read it first? Does any return first?"""
    steps = _steps(code)
    is_inner = code.co_name.startswith("<")  # a comprehension or a lambda
    reads = _reads(code, "self" if is_inner or not code.co_argcount else code.co_varnames[0])
    places = {step.offset: at for at, step in enumerate(steps)}
    pending, visited, returns = [0], set(), False
    while pending:
        if (at := pending.pop()) in visited or at == len(steps):
            continue
        visited.add(at)
        step, read = steps[at], reads.get(steps[at].offset)
        if read == name:
            return True, True
        called = [step.argval] if isinstance(step.argval, CodeType) else _codes(kind, read or "")
        within = (*callers, code)
        answers = [_follow(kind, inner, name, within) for inner in called if inner not in within]
        if any(reads_it for reads_it, _ in answers):
            return True, True
        is_set = step.opname == "STORE_ATTR" and step.argval == name
        if is_set or (answers and not answers[0][1]) or step.opname == "RAISE_VARARGS":
            continue
        if step.opname in _ENDINGS:
            returns = True
            continue
        if step.opcode in _JUMPS:
            pending.append(places[step.argval])
        if not step.opname.startswith(("JUMP_FORWARD", "JUMP_BACKWARD")):
            pending.append(at + 1)
    return False, returns
