"""The few machine-level steps that kernels need and that Python has no words for."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic as numba_intrinsic

from autograd.compiler.native.kernels import ROW_LENGTH, TILE

# An intrinsic is given its arguments' types, and returns its signature and a function to emit it.
intrinsic: Callable[[Callable[..., Any]], Any] = numba_intrinsic
_WORD = ir.IntType(64)


def _emits(signature: Any, emit: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, _, values: emit(builder, *values)


@intrinsic
def pointer(typing: Any, address: Any, element: Any) -> Any:
    kind = types.CPointer(element.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(kind))

    return kind(address, element), emit


@intrinsic
def call_row(typing: Any, row: Any) -> Any:
    """Call `row[0]` with `row[2:]`. C lets a function ignore arguments that it does not need."""

    def emit(builder: Any, start: Any) -> Any:
        words = [builder.load(builder.gep(start, [_WORD(at)])) for at in range(ROW_LENGTH)]
        kind = ir.FunctionType(_WORD, [_WORD] * (ROW_LENGTH - 2))
        return builder.call(builder.inttoptr(words[0], kind.as_pointer()), words[2:])

    return _emits(types.int64(row), emit)


@intrinsic
def no_overlap(typing: Any) -> Any:
    """Promise that what is written through one argument is not reached through another."""

    def emit(builder: Any) -> Any:
        for argument in builder.function.args:
            if isinstance(argument.type, ir.PointerType):
                argument.add_attribute("noalias")
        return _WORD(0)

    return _emits(types.int64(), emit)


@intrinsic
def select(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b` without a branch, which compiles sooner and vectorizes."""
    kind = types.unliteral(a)
    return _emits(kind(types.boolean, kind, kind), lambda builder, *values: builder.select(*values))


@intrinsic
def plus(typing: Any, a: Any, b: Any) -> Any:
    """An addition that may be reordered, so that a sum can use SIMD."""

    def emit(builder: Any, x: Any, y: Any) -> Any:
        return (
            builder.fadd(x, y, flags=["reassoc"])
            if isinstance(a, types.Float)
            else builder.add(x, y)
        )

    return _emits(a(a, a), emit)


def _extreme(comparison: str) -> Any:
    """As np.maximum or np.minimum: a NaN on either side wins."""

    def extreme(typing: Any, a: Any, b: Any) -> Any:
        def emit(builder: Any, x: Any, y: Any) -> Any:
            if isinstance(a, types.Float):
                is_nan = builder.fcmp_unordered("uno", x, x)
                wins = builder.or_(builder.fcmp_ordered(comparison, x, y), is_nan)
            else:
                compare = (
                    builder.icmp_signed if getattr(a, "signed", False) else builder.icmp_unsigned
                )
                wins = compare(comparison, x, y)
            return builder.select(wins, x, y)

        return _emits(a(a, a), emit)

    return intrinsic(extreme)


larger, smaller = _extreme(">"), _extreme("<")


def _running_extreme(name: str) -> Any:
    """The same for floats, in the one form that LLVM can turn into a SIMD reduction."""

    def extreme(typing: Any, a: Any, b: Any) -> Any:
        def emit(builder: Any, x: Any, y: Any) -> Any:
            kind = ir.FunctionType(x.type, [x.type, x.type])
            return builder.call(builder.module.declare_intrinsic(name, [x.type], kind), [x, y])

        return _emits(a(a, a), emit)

    return intrinsic(extreme)


largest, smallest = _running_extreme("llvm.maximum"), _running_extreme("llvm.minimum")


@intrinsic
def truncate(typing: Any, x: Any) -> Any:
    """A float as an int64. Unlike a plain cast, it is defined for NaN and for huge values."""

    def emit(builder: Any, value: Any) -> Any:
        above = builder.fcmp_ordered(">", value, value.type(-(2.0**63)))
        below = builder.fcmp_ordered("<", value, value.type(2.0**63))
        return builder.select(
            builder.and_(above, below), builder.fptosi(value, _WORD), _WORD(-(2**63))
        )

    return _emits(types.int64(x), emit)


@intrinsic
def transpose_tile(
    typing: Any, source: Any, source_step: Any, target: Any, target_step: Any
) -> Any:
    """Copy a square of TILE × TILE elements, transposed, through vector registers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        row_type = ir.VectorType(context.get_value_type(source.dtype), TILE)

        def row(start: Any, step: Any, index: int) -> Any:
            place = builder.gep(start, [builder.mul(step, _WORD(index))])
            return builder.bitcast(place, row_type.as_pointer())

        def interleave(a: Any, b: Any, first: int) -> Any:
            order = [first + at // 2 + at % 2 * TILE for at in range(TILE)]
            return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), TILE)(order))

        rows = [builder.load(row(values[0], values[1], at), align=1) for at in range(TILE)]
        for _ in range(TILE.bit_length() - 1):  # three perfect shuffles transpose 8 rows
            pairs = zip(rows[: TILE // 2], rows[TILE // 2 :], strict=True)
            rows = [interleave(a, b, first) for a, b in pairs for first in (0, TILE // 2)]
        for at, vector in enumerate(rows):
            builder.store(vector, row(values[2], values[3], at), align=1)
        return _WORD(0)

    return types.int64(source, types.int64, target, types.int64), emit


@intrinsic
def shifted(typing: Any, start: Any, count: Any) -> Any:
    return _emits(start(start, types.int64), lambda builder, value, by: builder.gep(value, [by]))


@intrinsic
def bits_of(typing: Any, x: Any) -> Any:
    integer = types.Integer.from_bitwidth(x.bitwidth)
    return _emits(integer(x), lambda builder, value: builder.bitcast(value, ir.IntType(x.bitwidth)))


@intrinsic
def from_bits(typing: Any, bits: Any) -> Any:
    wide = bits.bitwidth == 64
    real, kind = (types.float64, ir.DoubleType()) if wide else (types.float32, ir.FloatType())
    return _emits(real(bits), lambda builder, value: builder.bitcast(value, kind))
