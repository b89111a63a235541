"""The kernel for single numbers: one formula, applied to operands that may lie anywhere."""

from typing import NamedTuple

from autograd.compiler.native.kernels import vectors
from autograd.compiler.native.kernels.elements import Line, compute, spell
from autograd.compiler.native.kernels.ir import Code, Value


class Formula(NamedTuple):
    """Its words are the addresses of each use's operands, and then of each use's result."""

    lines: tuple[Line, ...]

    def write(self, code: Code) -> None:
        words, _, count = code.arguments  # it is never shared among threads
        size = 8 * sum(line.name == "load" for line in self.lines)
        results = words + count * size
        with code.loop(0, count) as use:
            addresses = iter(code.fields(words + use.index * size, size // 8))
            values: list[Value] = []
            for line in self.lines:
                is_load = line.name == "load"
                values.append(
                    code.load(next(addresses), line.dtype) if is_load else compute(line, values)
                )
            vectors.store(code.load(results + use.index * 8), values[-1])

    def describe(self) -> list[str]:
        body = [
            f"    x{at} = {'next(operands)' if line.name == 'load' else spell(line)}"
            for at, line in enumerate(self.lines)
        ]
        return ["for i in range(n):", *body, f"    results[i] = x{len(body) - 1}"]
