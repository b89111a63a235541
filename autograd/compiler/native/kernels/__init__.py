"""The kernels. Each is a small description that can write itself for LLVM, and for people.

A kernel is called as `kernel(words, start, stop)`. `words` points at its lengths, strides and
addresses, and it does the share of its work from `start` to `stop`. It returns 1 if a check fails.

A kernel may read a few vectors past the end of a row, and then ignores those lanes. The buffer
has room for that. It never writes there.
"""

from typing import Protocol

from autograd.compiler.native.kernels.ir import Code


class Kernel(Protocol):
    def write(self, code: Code) -> None:
        """Write the function's body."""

    def describe(self) -> list[str]:
        """The same, as lines in the manner of Python."""
