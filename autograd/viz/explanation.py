"""What `explain` returns, and the lines in which it is written."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from autograd.primitives.elementwise import chain
from autograd.viz.notation import LATEX, PLAIN, Notation, Row

_MOST_FACTORS = 24  # written for one path; the middle of a longer one is written as one


def product(values: Iterable[float]) -> float:
    """Multiply factors as the engine does: a zero wins, even against infinity or NaN."""
    return float(functools.reduce(chain.forward, values, 1.0))


@dataclass(frozen=True)
class Factor:
    """∂of/∂wrt along one route."""

    of: str
    wrt: str
    value: float
    shared: bool = False  # with the derivative by another of the tensors given
    via: str = ""  # tells this route from others between the same two tensors

    def __str__(self) -> str:
        return f"{PLAIN.derivative(self.of, self.wrt, self.via)} = {PLAIN.number(self.value)}"


@dataclass(frozen=True)
class Path:
    """One way from a tensor to the output. Its factors run from the output backwards."""

    factors: list[Factor]

    @property
    def value(self) -> float:
        """The product of the factors."""
        return product(factor.value for factor in self.factors)


class Written:
    """Shows itself as text in a terminal, and typeset in a notebook."""

    def _rows(self, notation: Notation) -> Iterator[Row]:
        """Each line, as what stands left and right of the equals sign, and perhaps a remark."""
        raise NotImplementedError

    @property
    def latex(self) -> str:
        """The same lines as `str()`, as LaTeX for a math environment."""
        return LATEX.aligned(list(self._rows(LATEX)))

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"

    def __repr__(self) -> str:
        return PLAIN.aligned(list(self._rows(PLAIN)))


@dataclass(frozen=True, repr=False)
class Explanation(Written):
    """The chain rule for one derivative. `total` covers every path, listed or not."""

    output: str
    wrt: str
    total: float
    paths: list[Path]  # the largest first
    path_count: int | float  # infinite beyond 1e308

    @property
    def remainder(self) -> float:
        """What the paths that are not listed add up to."""
        if self.path_count == len(self.paths):
            return 0.0
        return self.total - sum(path.value for path in self.paths)

    def _parts(self) -> list[Factor]:
        return [factor for path in self.paths for factor in path.factors]

    def _rows(self, notation: Notation) -> Iterator[Row]:
        left = notation.derivative(self.output, self.wrt)
        total = notation.number(self.total)
        hidden = self.path_count > len(self.paths)
        if not any(path.factors for path in self.paths):
            yield left, f"= {total}"
            if not self.paths:
                yield "", notation.words("No path carries a gradient from one to the other.")
            return

        for write in (_symbol, _value):
            for index, path in enumerate(self.paths):
                lines = notation.product(_terms(path, notation, write), symbols=write is _symbol)
                yield left, f"{'+' if index else '='} {lines[0]}"
                yield from (("", line) for line in lines[1:])
                left = ""
            if hidden:
                rest = notation.bracketed(notation.number(self.remainder))
                yield "", "+ " + (notation.words("the other paths") if write is _symbol else rest)
        if self.path_count > 1:
            values = [path.value for path in self.paths] + [self.remainder] * hidden
            yield from (("", line) for line in notation.sum(values))
        yield "", f"= {total}"
        if hidden:
            note = f"Showing the largest {len(self.paths)} of {_amount(self.path_count)} paths."
            yield "", notation.words(f"{note} The total is exact.")


@dataclass(frozen=True, repr=False)
class Comparison(Written, Sequence[Any]):
    """One explanation for each tensor given, with the factors that they share marked."""

    explanations: list[Any]  # an array's is in matrix form

    @property
    def totals(self) -> list[Any]:
        return [explanation.total for explanation in self]

    @property
    def shared(self) -> list[Any]:
        """The factors, or equations, that backpropagation computes once and uses several times."""
        return list({str(x): x for each in self for x in each._parts() if x.shared}.values())

    def __getitem__(self, index: Any) -> Any:
        return self.explanations[index]

    def __len__(self) -> int:
        return len(self.explanations)

    def _rows(self, notation: Notation) -> Iterator[Row]:
        for explanation in self:
            yield from explanation._rows(notation)
            yield "", ""
        if self.shared:
            note = f"Factors in {notation.marking} are shared, and are computed once."
        else:
            note = "These paths share no factor."
        yield "", notation.words(note)


def _symbol(factor: Factor, notation: Notation) -> str:
    symbol = notation.derivative(factor.of, factor.wrt, factor.via)
    return notation.marked(symbol) if factor.shared else symbol


def _value(factor: Factor, notation: Notation) -> str:
    return (notation.marked if factor.shared else notation.bracketed)(notation.number(factor.value))


def _terms(path: Path, notation: Notation, write: Any) -> list[str]:
    factors, half = path.factors, _MOST_FACTORS // 2
    if len(factors) <= _MOST_FACTORS + 1:
        return [write(factor, notation) for factor in factors]
    middle = factors[half:-half]
    together = Factor(
        middle[0].of, middle[-1].wrt, Path(middle).value, via=f"{len(middle):,} steps"
    )
    return [write(factor, notation) for factor in (*factors[:half], together, *factors[-half:])]


def _amount(count: float) -> str:
    if count < 1e15:
        return f"{count:,}"
    return f"about {count:.3g}" if math.isfinite(count) else "over 1e+308"
