"""What every backend makes of a program."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from autograd.compiler.program import Array, Program, Var


class Runner(ABC):
    """Write into `inputs`, call `run`, and read `results`. The arrays are the same on every call.

    A run overwrites the inputs that the program updates: all of them, or none if it raises or is
    interrupted.
    """

    program: Program  # as it runs, after the passes
    inputs: dict[Var, Array]
    results: list[Array]
    nbytes: int  # the memory that it holds between runs

    @abstractmethod
    def run(self) -> None: ...

    @property
    @abstractmethod
    def source(self) -> str:
        """What runs, as text to read."""

    def repeat(self, stacks: dict[Var, Array], outputs: Sequence[tuple[Array, Array]]) -> None:
        """Run once for each index along the first axis of the stacks, which feed those inputs.

        Each of `outputs` pairs one of `results` with the stack that collects it.
        """
        for index in range(min(map(len, stacks.values()))):
            for var, stack in stacks.items():
                self.inputs[var][...] = stack[index]
            self.run()
            for result, output in outputs:
                output[index] = result
