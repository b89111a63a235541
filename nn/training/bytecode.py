"""Reading from a function's bytecode what it names and what it could change."""

import dis
import functools
from dataclasses import dataclass, field
from types import CodeType

_WRITES = {
    "STORE_ATTR": "sets the attribute",
    "DELETE_ATTR": "deletes the attribute",
    "STORE_GLOBAL": "sets the global",
    "DELETE_GLOBAL": "deletes the global",
    "IMPORT_NAME": "imports",
}
_ITEM_WRITES = {"STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE"}
_ATTRIBUTE_READS = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"}
# `match` reads attributes that the bytecode does not spell out, and `class` runs a body.
_OPAQUE = {"MATCH_CLASS", "LOAD_BUILD_CLASS", "LOAD_NAME"}


@dataclass
class Reading:
    """What a function's code does, with that of its lambdas and comprehensions."""

    paths: list[list[str]] = field(default_factory=list)  # a global, and the attributes after it
    attributes: set[str] = field(default_factory=set)  # those read from anything else
    effect: str | None = None  # something that reaches outside the function, whatever it is given
    writes_items: bool = False  # `x[i] = y` or `out=x`: harmless if it made x itself
    updates_in_place: bool = False  # `x += y`: harmless unless x is someone's list or array


@functools.lru_cache(maxsize=1024)
def read(code: CodeType) -> Reading:
    reading = Reading()
    _read_into(reading, code, set(code.co_freevars))
    return reading


def _read_into(reading: Reading, code: CodeType, outer_cells: set[str]) -> None:
    previous = ""
    path: list[str] | None = None
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        if operation not in _ATTRIBUTE_READS or instruction.is_jump_target:
            path = None
        if operation in _WRITES:
            reading.effect = f"{_WRITES[operation]} {name}"
        elif operation in ("STORE_DEREF", "DELETE_DEREF") and name in outer_cells:
            reading.effect = f"sets the outer variable {name}"
        elif operation in _OPAQUE:
            reading.effect = "defines or matches a class"
        elif previous == "PUSH_EXC_INFO" and operation != "WITH_EXCEPT_START":
            reading.effect = "catches exceptions"  # which could hide a failure to trace
        elif operation in _ITEM_WRITES:
            reading.writes_items = True
        elif operation == "BINARY_OP" and instruction.argrepr.endswith("="):
            reading.updates_in_place = True
        elif operation == "LOAD_GLOBAL":
            reading.paths.append(path := [name])
        elif operation in _ATTRIBUTE_READS and path:
            path.append(name)
        elif operation in _ATTRIBUTE_READS:
            reading.attributes.add(name)
        previous = operation
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _read_into(reading, constant, outer_cells)
        elif isinstance(constant, tuple) and "out" in constant:  # the names of keyword arguments
            reading.writes_items = True
