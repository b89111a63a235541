"""Reads from bytecode which outside values a function names, such as `config["rate"].start`."""

import dis
import functools
from dataclasses import dataclass
from types import CodeType
from typing import Any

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
def mentions(code: CodeType) -> tuple[frozenset[Mention], frozenset[str]]:
    """The outside values that `code` and the functions within it name, and every attribute read."""
    found: set[Mention] = set()
    attributes: set[str] = set()
    ops = [op for op in dis.get_instructions(code) if op.opname != "EXTENDED_ARG"]
    for index, op in enumerate(ops):
        if op.opname in _ATTRIBUTE and ops[index - 1].opname != "COPY":
            attributes.add(op.argval)
        elif op.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            found.add(Mention(op.argval, op.opname != "LOAD_DEREF", *_follow(ops, index + 1)))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner_mentions, inner_attributes = mentions(constant)
            found |= inner_mentions
            attributes |= inner_attributes
    return frozenset(found), frozenset(attributes)


def _follow(ops: list[dis.Instruction], at: int) -> tuple[tuple[tuple[bool, Any], ...], bool]:
    path: list[tuple[bool, Any]] = []
    while True:
        op, after = ops[at], ops[min(at + 1, len(ops) - 1)]
        if op.opname in _ATTRIBUTE:
            path.append((True, op.argval))
            at += 1
        elif op.opname in _CONSTANT and (after.opname == "BINARY_SUBSCR" or after.argrepr == "[]"):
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
