"""Writes one function in LLVM's text. Arithmetic on a `Value` adds an instruction to its `Code`.

Kernels choose their own vectors, so LLVM's slow optimizer is never run: only its code generator.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd.compiler.native.processor import Processor

DType = np.dtype[Any]
BOOL, BYTE, INT32, WORD = map(np.dtype, ("bool", "uint8", "int32", "int64"))


def type_text(dtype: DType, lanes: int = 1) -> str:
    if dtype.kind == "f":
        element = "float" if dtype.itemsize == 4 else "double"
    else:
        element = "i1" if dtype.kind == "b" else f"i{8 * dtype.itemsize}"
    return element if lanes == 1 else f"<{lanes} x {element}>"


def _instruction(real: str, signed: str, unsigned: str = "") -> Callable[[Value, Any], Value]:
    """An operator, from LLVM's names for it on each kind of number."""

    def method(a: Value, b: Any) -> Value:
        name = {"f": real, "i": signed}.get(a.dtype.kind, unsigned or signed)
        dtype = BOOL if "cmp" in name else a.dtype
        return a.code.value(dtype, a.lanes, f"{name} {a}, {a.like(b).name}")

    return method


class Value:
    """A number, or a vector of `lanes` numbers. An address is a plain 64-bit integer."""

    def __init__(self, code: Code, name: str, dtype: DType, lanes: int) -> None:
        self.code: Code = code
        self.name, self.dtype, self.lanes = name, dtype, lanes
        self.type = type_text(dtype, lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    __add__ = __radd__ = _instruction("fadd", "add")
    __mul__ = __rmul__ = _instruction("fmul", "mul")
    __sub__ = _instruction("fsub", "sub")
    __truediv__ = _instruction("fdiv", "")
    __floordiv__ = _instruction("", "udiv")
    __and__, __or__ = _instruction("", "and"), _instruction("", "or")
    __xor__ = _instruction("", "xor")
    __lshift__, __rshift__ = _instruction("", "shl"), _instruction("", "ashr", "lshr")
    __lt__ = _instruction("fcmp olt", "icmp slt", "icmp ult")
    __le__ = _instruction("fcmp ole", "icmp sle", "icmp ule")
    __gt__ = _instruction("fcmp ogt", "icmp sgt", "icmp ugt")
    __ge__ = _instruction("fcmp oge", "icmp sge", "icmp uge")
    equals, differs = _instruction("fcmp oeq", "icmp eq"), _instruction("fcmp une", "icmp ne")
    either_is_nan = _instruction("fcmp uno", "")

    def __neg__(self) -> Value:
        return self._same(
            f"fneg {self}" if self.dtype.kind == "f" else f"sub {self.like(0)}, {self.name}"
        )

    def __invert__(self) -> Value:
        return self._same(f"xor {self}, {self.like(-1).name}")

    def __abs__(self) -> Value:
        return self.intrinsic("fabs") if self.dtype.kind == "f" else (self < 0).choose(-self, self)

    def _same(self, text: str) -> Value:
        return self.code.value(self.dtype, self.lanes, text)

    def like(self, other: Any) -> Value:
        """A Python number as a constant of this type."""
        if isinstance(other, Value):
            return other
        return self.code.constant([other] * self.lanes, self.dtype)

    def choose(self, a: Any, b: Any) -> Value:
        """`a` where this is true, and otherwise `b`."""
        model: Value = a if isinstance(a, Value) else b
        return model._same(f"select {self}, {model.like(a)}, {model.like(b)}")

    def at_most(self, limit: Any) -> Value:
        is_over: Value = self > limit
        return is_over.choose(limit, self)  # a NaN stays

    def at_least(self, limit: Any) -> Value:
        is_under: Value = self < limit
        return is_under.choose(limit, self)

    def cast(self, instruction: str, dtype: DType) -> Value:
        text = f"{instruction} {self} to {type_text(dtype, self.lanes)}"
        return self.code.value(dtype, self.lanes, text)

    @property
    def suffix(self) -> str:
        """How the name of an intrinsic spells this type."""
        element = f"{'f' if self.dtype.kind == 'f' else 'i'}{8 * self.dtype.itemsize}"
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def intrinsic(self, name: str, *others: Any) -> Value:
        operands = [self, *map(self.like, others)]
        return self._same(self.code.call(self.type, f"llvm.{name}.{self.suffix}", operands))

    def lane(self, index: int | Value) -> Value:
        if self.lanes == 1:
            return self
        return self.code.value(self.dtype, 1, f"extractelement {self}, {self.code.word(index)}")

    def shuffle(self, other: Value, order: Sequence[int]) -> Value:
        """Lanes of this vector and the other, as if they lay end to end."""
        return self._same(f"shufflevector {self}, {other}, {self.code.constant(order, INT32)}")

    def spread(self, lanes: int) -> Value:
        """This number in every lane."""
        if lanes == 1:
            return self
        kind = type_text(self.dtype, lanes)
        first = self.code.value(self.dtype, lanes, f"insertelement {kind} undef, {self}, i32 0")
        return first.shuffle(first, [0] * lanes)

    def any(self) -> Value:
        if self.lanes == 1:
            return self
        bits = self.code.value(WORD, 1, f"bitcast {self} to i{self.lanes}")
        return self.code.value(BOOL, 1, f"icmp ne i{self.lanes} {bits.name}, 0")


@dataclass
class Loop:
    index: Value
    carried: list[Value]  # the body replaces these with the values for the next round


class Code:
    """A function of three words, which returns one."""

    def __init__(self, processor: Processor) -> None:
        self.processor = processor
        self._lines: list[str] = []
        self._declared: dict[str, str] = {}
        self._names = itertools.count()
        self._block = "entry"
        self.arguments = [Value(self, f"%argument{at}", WORD, 1) for at in range(3)]
        self._words_read = 0

    def text(self, name: str) -> str:
        head = f"define i64 @{name}({', '.join(map(str, self.arguments))}) nounwind {{\nentry:"
        return "\n".join([head, *self._lines, "ret i64 0\n}", *self._declared.values()])

    def do(self, text: str) -> None:
        self._lines.append(text)

    def value(self, dtype: DType, lanes: int, text: str) -> Value:
        name = f"%v{next(self._names)}"
        self.do(f"{name} = {text}")
        return Value(self, name, dtype, lanes)

    def constant(self, numbers: Sequence[Any], dtype: DType = WORD) -> Value:
        texts = {number: _literal(number, dtype) for number in set(numbers)}
        if len(numbers) == 1:
            return Value(self, texts[numbers[0]], dtype, 1)
        element = type_text(dtype)
        lanes = ", ".join([f"{element} {texts[number]}" for number in numbers])
        return Value(self, f"<{lanes}>", dtype, len(numbers))

    def word(self, number: int | Value) -> Value:
        return self.arguments[0].like(number)

    def call(self, returns: str, name: str, operands: Sequence[Any]) -> str:
        """The text of a call to one of LLVM's intrinsics or of C's functions."""
        types = [x.type if isinstance(x, Value) else x.rpartition(" ")[0] for x in operands]
        self._declared[name] = f"declare {returns} @{name}({', '.join(types)})"
        return f"call {returns} @{name}({', '.join(map(str, operands))})"

    def call_address(self, address: Value, operands: Sequence[Value], dtype: DType = WORD) -> Value:
        kind = f"{type_text(dtype)} ({', '.join(x.type for x in operands)})"
        function = self.pointer(address, kind).rpartition(" ")[2]
        listed = ", ".join(map(str, operands))
        return self.value(dtype, 1, f"call {type_text(dtype)} {function}({listed})")

    def pointer(self, address: Value, target: str) -> str:
        kind = f"{target}*" if address.lanes == 1 else f"<{address.lanes} x {target}*>"
        return f"{kind} {self.value(WORD, 1, f'inttoptr {address} to {kind}').name}"

    def scratch(self, size: int) -> Value:
        """The address of this many bytes on the stack. Ask before any branch."""
        space = self.value(WORD, 1, f"alloca i8, i32 {size}, align 64")
        return self.value(WORD, 1, f"ptrtoint i8* {space.name} to i64")

    def load(self, address: Value, dtype: DType = WORD, lanes: int = 1) -> Value:
        if dtype == BOOL:
            return self.load(address, BYTE, lanes).differs(0)
        kind = type_text(dtype, lanes)
        return self.value(dtype, lanes, f"load {kind}, {self.pointer(address, kind)}, align 1")

    def fields(self, address: Value, count: int) -> list[Value]:
        """The words that lie one after another at an address."""
        return [self.load(address + 8 * at) for at in range(count)]

    def next_words(self, count: int) -> list[Value]:
        """The next of a kernel's words."""
        self._words_read += count
        return self.fields(self.arguments[0] + 8 * (self._words_read - count), count)

    def next_range(self) -> tuple[Value, Value]:
        """This call's share of a loop. Its words are (scale, 0) if it is shared, or (0, length)."""
        scale, length = self.next_words(2)
        return self.arguments[1] * scale, self.arguments[2] * scale + length

    # Control flow.

    def label(self) -> str:
        return f"b{next(self._names)}"

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def _branch(self, condition: Value, if_true: str, if_false: str) -> None:
        self.do(f"br {condition}, label %{if_true}, label %{if_false}")

    def _begin(self, label: str) -> None:
        self.do(f"{label}:")
        self._block = label

    @contextmanager
    def repeat(self, *carried: Value) -> Iterator[list[Value]]:
        """Gives [go on?, *carried]. The body replaces each, and runs again if the first is true."""
        before, head, after = self._block, self.label(), self.label()
        self.jump(head)
        self._begin(head)
        at = len(self._lines)
        joined = [self.value(x.dtype, x.lanes, "phi") for x in carried]
        state = [self.constant([True], BOOL), *joined]
        yield state
        for line, (first, last) in enumerate(zip(carried, state[1:], strict=True), at):
            self._lines[line] += f" {first.type} [{first.name}, %{before}], "
            self._lines[line] += f"[{last.name}, %{self._block}]"
        self._branch(state[0], head, after)
        self._begin(after)

    @contextmanager
    def loop(
        self, start: int | Value, stop: Value, step: int = 1, carried: Sequence[Value] = ()
    ) -> Iterator[Loop]:
        """`for index in range(start, stop, step)`, which must not be empty."""
        with self.repeat(self.word(start), *carried) as state:
            loop = Loop(state[1], state[2:])
            yield loop
            following = loop.index + step
            state[:] = following < stop, following, *loop.carried

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        inside, after = self.label(), self.label()
        self._branch(condition, inside, after)
        self._begin(inside)
        yield
        self.jump(after)
        self._begin(after)

    def either(self, condition: Value, then: Callable[[], Any], other: Callable[[], Any]) -> None:
        labels, after = (self.label(), self.label()), self.label()
        self._branch(condition, *labels)
        for label, body in zip(labels, (then, other), strict=True):
            self._begin(label)
            body()
            self.jump(after)
        self._begin(after)

    def unless(self, condition: Value, usual: Value, instead: Callable[[], Value]) -> Value:
        """`instead() if condition else usual`, which computes the first only if it is wanted."""
        before = self._block
        with self.when(condition):
            other, inside = instead(), self._block
        choices = f"[{usual.name}, %{before}], [{other.name}, %{inside}]"
        return self.value(usual.dtype, usual.lanes, f"phi {usual.type} {choices}")

    def return_if(self, condition: Value, result: int | Value) -> None:
        with self.when(condition):
            self.do(f"ret {self.word(result)}")
            self._begin(self.label())


def _literal(number: Any, dtype: DType) -> str:
    if dtype.kind == "f":
        return "0x" + struct.pack(">d", dtype.type(number)).hex()
    return str(bool(number)).lower() if dtype.kind == "b" else str(int(number))
