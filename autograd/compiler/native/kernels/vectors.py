"""Moving vectors to and from memory, when some lanes lie past the end or are not side by side."""

from autograd.compiler.native.kernels.ir import BOOL, BYTE, INT32, DType, Value, type_text


def first_lanes(count: Value, lanes: int) -> Value:
    """A mask that is true in the first `count` lanes."""
    limit = count.at_most(lanes).cast("trunc", INT32).spread(lanes)
    return count.code.constant(range(lanes), INT32) < limit


def spaced(address: Value, stride: Value, lanes: int) -> Value:
    """A vector of addresses, `stride` bytes apart."""
    return address.spread(lanes) + stride.spread(lanes) * address.code.constant(range(lanes))


def store(address: Value, value: Value, mask: Value | None = None) -> None:
    """Store at one address, or each lane at its own if `address` is a vector."""
    code = value.code
    if value.dtype == BOOL:
        value = value.cast("zext", BYTE)
    if mask is None or value.lanes == 1:
        code.do(f"store {value}, {code.pointer(address, value.type)}, align 1")
        return
    if address.lanes == 1:
        name, target = f"store.{value.suffix}.p0{value.suffix}", value.type
    else:
        name, target = f"scatter.{_suffixes(value)}", type_text(value.dtype)
    operands = [value, code.pointer(address, target), "i32 1", mask]
    code.do(code.call("void", f"llvm.masked.{name}", operands))


def gather(addresses: Value, dtype: DType, mask: Value) -> Value:
    code = addresses.code
    if addresses.lanes == 1:
        return code.load(addresses, dtype)
    if dtype == BOOL:
        return gather(addresses, BYTE, mask).differs(0)
    zeros = code.constant([0] * addresses.lanes, dtype)
    operands = [code.pointer(addresses, type_text(dtype)), "i32 1", mask, zeros]
    text = code.call(zeros.type, f"llvm.masked.gather.{_suffixes(zeros)}", operands)
    return code.value(dtype, zeros.lanes, text)


def _suffixes(vector: Value) -> str:
    lanes = f"v{vector.lanes}"
    return f"{vector.suffix}.{lanes}p0{vector.suffix.removeprefix(lanes)}"
