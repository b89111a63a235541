"""Reads from bytecode which outside values a function names, such as `config["rate"].start`."""

import dis
import functools
from dataclasses import dataclass
from types import CodeType
from typing import Any

ADDING = {"append", "appendleft", "extend"}  # these put into a list, and read nothing
_ATTRIBUTE = {"LOAD_ATTR", "LOAD_METHOD"}
_CONSTANT = {"LOAD_CONST", "LOAD_SMALL_INT"}


@dataclass(frozen=True)
class Mention:
    """A global or closure variable, and the attributes and constant keys that follow it."""

    variable: str
    is_global: bool
    path: tuple[tuple[bool, Any], ...]  # (is it an attribute?, its name or key)
    only_changed: bool  # the target of `+=` or of an assignment


@functools.lru_cache(maxsize=1024)
def mentions(code: CodeType) -> tuple[set[Mention], set[str], set[str]]:
    """What `code` and the functions within it name: outside values, names read, imports."""
    found: set[Mention] = set()
    attributes: set[str] = set()
    imports: set[str] = set()
    ops = [op for op in dis.get_instructions(code) if op.opname != "EXTENDED_ARG"]
    for index, op in enumerate(ops):
        if op.opname in _ATTRIBUTE:
            adds = ops[index + 1].opname in _ATTRIBUTE and ops[index + 1].argval in ADDING
            if not adds and ops[index - 1].opname != "COPY":  # COPY begins `x.n += 1`
                attributes.add(op.argval)
        elif op.opname == "IMPORT_FROM" or _is_constant_key(op, ops[min(index + 1, len(ops) - 1)]):
            attributes.add(op.argval)
        elif op.opname == "IMPORT_NAME":
            imports.add(op.argval)
        elif op.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            path, only_changed = _follow(ops, index + 1)
            if ops[index - 1].argval == "len" and ops[index + 1].opname in ("PRECALL", "CALL"):
                path = ((True, "shape"),)  # `len(data)` does not depend on an array's contents
            found.add(Mention(op.argval, op.opname != "LOAD_DEREF", path, only_changed))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner = mentions(constant)
            found, attributes, imports = found | inner[0], attributes | inner[1], imports | inner[2]
    return found, attributes, imports


def _is_constant_key(op: dis.Instruction, after: dis.Instruction) -> bool:
    return op.opname in _CONSTANT and (after.opname == "BINARY_SUBSCR" or after.argrepr == "[]")


def _follow(ops: list[dis.Instruction], at: int) -> tuple[tuple[tuple[bool, Any], ...], bool]:
    path: list[tuple[bool, Any]] = []
    while True:
        op, after = ops[at], ops[min(at + 1, len(ops) - 1)]
        if op.opname in _ATTRIBUTE:
            path.append((True, op.argval))
            at += 1
        elif _is_constant_key(op, after):
            path.append((False, op.argval))
            at += 2
        elif op.opname == "STORE_ATTR":
            return (*path, (True, op.argval)), True
        elif op.opname == "COPY" and after.opname == "LOAD_ATTR":
            return (*path, (True, after.argval)), True
        elif op.opname in _CONSTANT and (
            after.opname == "STORE_SUBSCR" or (after.opname, after.arg) == ("COPY", 2)
        ):
            return (*path, (False, op.argval)), True
        else:
            counted = op.opname in _CONSTANT and after.argrepr == "+="
            return tuple(path), counted and ops[at + 2].opname in ("STORE_GLOBAL", "STORE_DEREF")
