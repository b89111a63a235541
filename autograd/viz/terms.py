"""Expressions such as `∂L/∂O @ Vᵀ`, and how each operation is spelled. No derivative is here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from autograd.viz import text
from autograd.viz.notation import PLAIN, Notation


class Binding(IntEnum):
    """How tightly a written term holds together. A looser operand needs brackets."""

    COMPARISON = 0
    SUM = 1
    PRODUCT = 2
    SIGN = 3
    FRACTION = 4
    POWER = 5
    WHOLE = 6


_INFIX = {
    "add": ("+", Binding.SUM),
    "subtract": ("−", Binding.SUM),
    "multiply": ("⊙", Binding.PRODUCT),
    "divide": ("/", Binding.PRODUCT),
    "remainder": ("%", Binding.PRODUCT),
    "floor_divide": ("//", Binding.PRODUCT),
    "matmul": ("@", Binding.PRODUCT),
    "power": ("^", Binding.POWER),
    "less": ("<", Binding.COMPARISON),
    "less_equal": ("≤", Binding.COMPARISON),
    "greater": (">", Binding.COMPARISON),
    "greater_equal": ("≥", Binding.COMPARISON),
    "equal": ("==", Binding.COMPARISON),
    "not_equal": ("≠", Binding.COMPARISON),
    "bitwise_and": ("&", Binding.COMPARISON),
    "bitwise_or": ("|", Binding.COMPARISON),
}
_PREFIX = {"negative": "−", "invert": "~"}
_SHORT_NAMES = {"sigmoid": "σ", "identity": "copy"}
_GO_WITHOUT_SAYING = ("stride", "dilation", "groups")  # when they are 1


@dataclass(frozen=True, eq=False)
class Term:
    """An operation on other terms, or else a name, a gradient or a constant, with its value."""

    value: Any
    operation: str = ""
    operands: Sequence["Term"] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    name: str = ""  # of a tensor, or of an operation that is not built in
    gradient_of: str = ""  # makes it ∂gradient_of/∂name

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.value))

    @property
    def is_single(self) -> bool:
        return np.size(self.value) == 1

    @property
    def is_constant(self) -> bool:
        return not (self.operands or self.name)

    @cached_property
    def length(self) -> int:
        """How many terms are written for this one."""
        return 1 + sum(operand.length for operand in self.operands)

    @property
    def sign(self) -> str:
        """The sign between its two operands, if it is written that way."""
        if self.operation == "multiply" and any(operand.is_single for operand in self.operands):
            return "×"
        return _INFIX.get(self.operation, ("",))[0]

    @property
    def swaps_last_axes(self) -> bool:
        rank = len(self.shape)
        swapped = (*range(rank - 2), rank - 1, rank - 2)
        return self.operation == "transpose" and tuple(self.settings["axes"]) == swapped

    def is_number(self, number: float) -> bool:
        return self.is_constant and self.is_single and bool(self.value == number)

    def parts(self) -> Iterator["Term"]:
        """This term, and all those inside it."""
        yield self
        for operand in self.operands:
            yield from operand.parts()

    def written(self, notation: Notation = PLAIN, least: int = 0) -> str:
        """In brackets, if it binds less tightly than `least`."""
        written, binding = _write(self, notation)
        return written if binding >= least else notation.grouped(written)

    def description(self) -> str:
        """The operation in a few words, such as "sum, axis=0"."""
        return ", ".join([_function_name(self), *_spelled_settings(self)])

    def outline(self) -> str:
        """The operation and its settings, without its operands."""
        return PLAIN.call(_function_name(self), ["…", *_spelled_settings(self)])


def transposed(term: Term) -> Term:
    """termᵀ, with the sign moved inwards where that cancels another."""
    if term.swaps_last_axes:
        return term.operands[0]
    rank, value = len(term.shape), np.swapaxes(term.value, -1, -2)
    factors = term.operands if term.operation == "matmul" else ()
    if any(f.swaps_last_axes for f in factors) and all(len(f.shape) > 1 for f in factors):
        return Term(value, "matmul", [transposed(factor) for factor in reversed(factors)])
    return Term(value, "transpose", [term], {"axes": (*range(rank - 2), rank - 1, rank - 2)})


def _write(term: Term, notation: Notation) -> tuple[str, Binding]:
    def operand(position: int, least: int) -> str:
        return term.operands[position].written(notation, least)

    operation, settings = term.operation, term.settings
    if not term.operands:
        return _write_atom(term, notation)
    if operation == "power":
        power = notation.power(operand(0, Binding.WHOLE), operand(1, Binding.WHOLE))
        return power, Binding.POWER
    if term.swaps_last_axes:
        return notation.transposed(operand(0, Binding.WHOLE)), Binding.POWER
    if operation in _INFIX:
        binding, first = _INFIX[operation][1], term.operands[0]
        # a ⊙ b @ c could be read two ways, so only one sign runs on without brackets.
        runs_on = binding == Binding.SUM or (binding == Binding.PRODUCT and first.sign == term.sign)
        is_scaled = first.sign == "×" and term.sign in ("⊙", "/")
        left = operand(0, binding + (not (runs_on or is_scaled)))
        is_signed = _starts_with_sign(term.operands[1])
        right = operand(1, Binding.WHOLE if is_signed else binding + 1)
        return f"{left} {notation.sign(term.sign)} {right}", binding
    if operation in _PREFIX:
        return notation.sign(_PREFIX[operation]) + operand(0, Binding.FRACTION), Binding.SIGN
    if operation == "abs":
        return f"|{operand(0, 0)}|", Binding.WHOLE
    if (key := _index(term, notation)) is not None:
        return operand(0, Binding.WHOLE) + key, Binding.WHOLE
    if operation == "affine":
        x, weight, *bias = term.operands
        product = Term(term.value, "matmul", [x, transposed(weight)])
        return _write(Term(term.value, "add", [product, *bias]) if bias else product, notation)
    if operation == "pick_sum":
        x_, index = operand(0, Binding.WHOLE), operand(1, Binding.WHOLE)
        total = f"{notation.sign('Σ')} {x_}[i, {index}[i]]"
        return f"{total} / {notation.number(settings['divisor'])}", Binding.SUM
    arguments = text.abridged([x.written(notation) for x in term.operands])
    arguments += map(notation.words, _spelled_settings(term))
    return notation.call(_function_name(term), arguments), Binding.WHOLE


def _write_atom(term: Term, notation: Notation) -> tuple[str, Binding]:
    if term.gradient_of:
        return notation.derivative(term.gradient_of, term.name), Binding.FRACTION
    if term.name:
        return notation.name(term.name), Binding.FRACTION if " " in term.name else Binding.WHOLE
    if not term.is_single:
        return notation.words(_constant(np.asarray(term.value))), Binding.WHOLE
    rounded = float(text.summary(term.value))
    return notation.number(rounded), Binding.SIGN if rounded < 0 else Binding.WHOLE


def _constant(array: Any) -> str:
    is_square = array.ndim == 2 and len(array) == array.shape[1]
    if is_square and np.count_nonzero(array) == len(array) and (array.diagonal() == 1).all():
        return "I"
    if array.ndim == 1 and array.dtype.kind == "i" and (array == np.arange(len(array))).all():
        return f"arange({len(array)})"
    return text.summary(array) if text.is_listed(array) else "array" + text.dimensions(array.shape)


def _starts_with_sign(term: Term) -> bool:
    is_number = term.is_constant and term.is_single
    return bool(term.value < 0) if is_number else term.operation in _PREFIX


def _index(term: Term, notation: Notation) -> str | None:
    """The square brackets after the first operand, if the operation can be written so."""
    if term.operation == "select":
        return notation.words(text.subscript(term.settings["key"]))
    if term.operation == "gather":
        return f"[{', '.join(index.written(notation) for index in term.operands[1:])}]"
    before = term.operands[0].shape
    if term.operation == "reshape" and before and before == tuple(n for n in term.shape if n != 1):
        return notation.words(text.subscript([None if n == 1 else slice(None) for n in term.shape]))
    return None


def _function_name(term: Term) -> str:
    return term.name or _SHORT_NAMES.get(term.operation, term.operation)


def _spelled_settings(term: Term) -> list[str]:
    """The settings that a reader needs, such as `axis=1`."""
    spelled = []
    for key, setting in term.settings.items():
        if term.name:  # a user's operation
            spelled.append(f"{text.printable(key)}={text.setting(setting)}")
        elif key == "axis":
            axes = tuple(np.atleast_1d(setting).tolist())
            if term.shape or len(axes) < len(term.operands[0].shape):  # else it is plainly all
                spelled.append(f"axis={axes[0] if len(axes) == 1 else axes}")
        elif key == "keepdims":
            spelled += ["keepdims"] * bool(setting and term.shape)
        elif key == "key":
            spelled.append(f"at={text.subscript(setting)}")
        elif key == "keys":
            spelled.append(
                f"at={' '.join(map(text.subscript, setting[:2]))}{' …' * (len(setting) > 2)}"
            )
        elif key == "dtype":
            spelled.append(np.dtype(setting).name)
        elif key == "shape":
            spelled += [text.dimensions(setting)] * (term.operation in ("reshape", "broadcast_to"))
        elif key not in _GO_WITHOUT_SAYING or np.any(np.not_equal(setting, 1)):
            spelled.append(f"{key}={text.setting(setting)}")
    return spelled
