"""Reads from bytecode which outside values a function names, such as `config["rate"].start`."""

import dis
import functools
import re
from dataclasses import dataclass, field
from enum import Enum
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeAlias

from autograd.errors import CompileError

Line: TypeAlias = tuple[str, int]  # a file, and a line's number
ADDING = {"append", "appendleft", "extend", "add"}  # these put into a container, and read nothing
ASSIGNS = "+="  # stands among the attributes for any such operator

# Every instruction that takes a name from outside the function's own locals.
_READS_GLOBAL = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"}
_READS_CELL = {"LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF"}
_READS_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD"}
_READS_ELSEWHERE = {"LOAD_SUPER_ATTR", "IMPORT_FROM"}  # an attribute, but not of the latest value
_SETS_GLOBAL = {"STORE_GLOBAL", "DELETE_GLOBAL"}
_SETS_CELL = {"STORE_DEREF", "DELETE_DEREF"}
_SETS_ATTRIBUTE = {"STORE_ATTR", "DELETE_ATTR"}
_STAYS_INSIDE = {"STORE_NAME", "DELETE_NAME", "MAKE_CELL", "LOAD_CLOSURE"}
CLASSIFIED = {
    *(_READS_GLOBAL | _READS_CELL | _READS_ATTRIBUTE | _READS_ELSEWHERE),
    *(_SETS_GLOBAL | _SETS_CELL | _SETS_ATTRIBUTE | _STAYS_INSIDE),
    *("IMPORT_NAME", "MATCH_CLASS"),
}
_TAKE_A_NAME = {*dis.hasname, *dis.hasfree}
_CONSTANT = {"LOAD_CONST", "LOAD_SMALL_INT"}
_CALLS = {"PRECALL", "CALL"}
_FILLER = {"EXTENDED_ARG", "NOP", "PUSH_NULL"}


class Use(Enum):
    """What code does with a value. Only reading it can change what the function computes."""

    READ = "x"
    SET = "x = 1"
    COUNT = "x += 1"
    ADD = "x.append(1)"


class Mention(NamedTuple):
    """A global or closure variable, and the attributes and constant keys that follow it."""

    variable: str
    is_global: bool
    path: tuple[tuple[bool, Any], ...]  # (is it an attribute?, its name or key)
    use: Use
    is_called: bool = False  # as `print` is in `print(x)`, and is not in `map(print, xs)`


@dataclass
class Reading:
    """What a function's code names, with that of the lambdas and comprehensions inside it."""

    mentions: dict[Mention, Line] = field(default_factory=dict)
    attributes: dict[tuple[str, Use], Line] = field(default_factory=dict)  # of any object
    imports: set[str] = field(default_factory=set)


def read(code: CodeType) -> Reading:
    return _read(code, code.co_filename)  # equal code may lie in two files


@functools.lru_cache(maxsize=1024)
def _read(code: CodeType, path: str) -> Reading:
    reading = Reading()
    ops = [op for op in dis.get_instructions(code) if op.opname not in _FILLER]
    ops += ops[-1:] * 4  # so that there is always something to look ahead at
    for at, op in enumerate(ops):
        line = path, (op.positions and op.positions.lineno) or code.co_firstlineno
        if op.opname in CLASSIFIED or op.opcode in _TAKE_A_NAME:
            _note(reading, ops, at, line)
        elif op.opname == "BINARY_OP" and op.argrepr.endswith("="):
            reading.attributes[ASSIGNS, Use.READ] = line
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = read(constant)
            reading.mentions |= inner.mentions
            reading.attributes |= inner.attributes
            reading.imports |= inner.imports
        elif isinstance(constant, str) and "format" in code.co_names:  # "{0.rate}".format(config)
            names = re.findall(r"\.(\w+)", "".join(re.findall(r"\{[^{}]*\}", constant)))
            reading.attributes |= {(name, Use.READ): (path, code.co_firstlineno) for name in names}
    return reading


def _note(reading: Reading, ops: list[dis.Instruction], at: int, line: Line) -> None:
    kind, name = ops[at].opname, ops[at].argval
    if kind not in CLASSIFIED:
        raise CompileError(f"compile does not know this Python's {kind}; upgrade glassgrad")
    is_getattr = kind == "LOAD_GLOBAL" and name in ("getattr", "hasattr")
    if is_getattr and (attribute := _spelled_out_attribute(ops, at + 1)):
        reading.attributes[attribute, Use.READ] = line
    elif kind in _READS_GLOBAL or kind in _READS_CELL:
        path, use = _follow(ops, at + 1)
        if ops[at - 1].argval == "len" and ops[at + 1].opname in _CALLS:
            path = ((True, "__len__"),)  # `len(data)` does not depend on an array's contents
        is_called = "NULL" in ops[at].argrepr
        reading.mentions[Mention(name, kind in _READS_GLOBAL, path, use, is_called)] = line
    elif kind in _SETS_GLOBAL or kind in _SETS_CELL:
        reading.mentions[Mention(name, kind in _SETS_GLOBAL, (), Use.SET)] = line
    elif kind in _READS_ATTRIBUTE and _begins_count(ops, at - 1):
        reading.attributes[name, Use.COUNT] = line
    elif kind in _READS_ATTRIBUTE or kind in _READS_ELSEWHERE:
        reading.attributes[name, Use.ADD if _adds(ops[at + 1]) else Use.READ] = line
    elif kind in _SETS_ATTRIBUTE:
        reading.attributes[name, Use.SET] = line
    elif kind == "IMPORT_NAME":
        level = ops[at - 2].argval if ops[at - 2].opname in _CONSTANT else 0
        reading.imports.add("." * level + name)
    elif kind == "MATCH_CLASS":  # `case Config(k=v)` tests a type, and `Config(v)` may read any
        by_name = ops[at - 1].argval or ()
        for attribute in ("isinstance", *by_name, *(["getattr"] if ops[at].arg else [])):
            reading.attributes[attribute, Use.READ] = line


def _is_subscript(op: dis.Instruction) -> bool:
    return op.opname == "BINARY_SUBSCR" or (op.opname, op.argrepr) == ("BINARY_OP", "[]")


def is_indexing(frame: FrameType) -> bool:
    """Whether this running code is in the middle of an `x[i]`."""
    started = [op for op in dis.get_instructions(frame.f_code) if op.offset <= frame.f_lasti]
    return _is_subscript(started[-1])


def _adds(op: dis.Instruction) -> bool:
    return op.opname in _READS_ATTRIBUTE and op.argval in ADDING


def _begins_count(ops: list[dis.Instruction], at: int) -> bool:
    """`x.n += 1` begins by copying `x`."""
    return (ops[at].opname, ops[at].arg, ops[at + 1].opname) == ("COPY", 1, "LOAD_ATTR")


def _is_simple(op: dis.Instruction) -> bool:
    """Whether it puts just one constant or local variable on the stack."""
    is_local = op.opname.startswith("LOAD_FAST") and isinstance(op.argval, str)
    return is_local or op.opname in (*_CONSTANT, "LOAD_DEREF", "LOAD_COMMON_CONSTANT")


def _spelled_out_attribute(ops: list[dis.Instruction], at: int) -> str | None:
    """The name in `getattr(x.y, "name")` or `getattr(x.y, "name", default)`."""
    if not (_is_simple(ops[at]) or ops[at].opname == "LOAD_GLOBAL"):
        return None
    at += 1
    while ops[at].opname == "LOAD_ATTR":
        at += 1
    count = 3 if _is_simple(ops[at + 1]) else 2
    call = ops[at + count - 1]
    is_whole = ops[at].opname == "LOAD_CONST" and call.opname in _CALLS and call.arg == count
    return str(ops[at].argval) if is_whole else None


def _follow(ops: list[dis.Instruction], at: int) -> tuple[tuple[tuple[bool, Any], ...], Use]:
    path: list[tuple[bool, Any]] = []
    while True:
        op, after = ops[at], ops[at + 1]
        is_key = op.opname in _CONSTANT and type(op.argval) in (str, int)
        if _adds(op):
            return (*path, (True, op.argval)), Use.ADD
        if op.opname in _READS_ATTRIBUTE:
            path.append((True, op.argval))
            at += 1
        elif is_key and _is_subscript(after):
            path.append((False, op.argval))
            at += 2
        elif op.opname in _SETS_ATTRIBUTE:
            return (*path, (True, op.argval)), Use.SET
        elif _begins_count(ops, at):
            return (*path, (True, after.argval)), Use.COUNT
        elif is_key and after.opname == "STORE_SUBSCR":
            return (*path, (False, op.argval)), Use.SET
        elif is_key and (after.opname, after.arg, ops[at + 2].opname) == ("COPY", 2, "COPY"):
            return (*path, (False, op.argval)), Use.COUNT
        else:
            store = ops[at + 2]
            is_count = op.opname in _CONSTANT and after.argrepr == "+=" and not path
            is_count &= store.opname in (*_SETS_GLOBAL, *_SETS_CELL)
            is_count &= store.argval == ops[at - 1].argval
            return tuple(path), Use.COUNT if is_count else Use.READ
