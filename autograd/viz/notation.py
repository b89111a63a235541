"""Two ways to write the same mathematics: plain text and LaTeX."""

import re
import unicodedata
from collections.abc import Sequence
from typing import TypeAlias

from autograd.viz import text

_REMARKS_FROM = 56  # characters after the equals sign, at most

Row: TypeAlias = tuple[str, ...]  # left of the equals sign, the rest, and perhaps a remark


class Notation:
    """Plain text, for a terminal."""

    marking = "[square brackets]"
    line_length = 84  # in the units of `width`
    times, indent = "·", "    "

    def number(self, value: float) -> str:
        """Six decimals, or six digits where decimals would say too little or too much."""
        if 0.1 <= abs(value) < 1000:
            return f"{value:.6f}".rstrip("0").rstrip(".")
        return text.number(value, 6)

    def name(self, name: str) -> str:
        return name

    def sign(self, sign: str) -> str:
        return sign

    def power(self, base: str, exponent: str) -> str:
        return f"{base}²" if exponent == "2" else f"{base} ^ {exponent}"

    def transposed(self, matrix: str) -> str:
        return f"{matrix}ᵀ"

    def grouped(self, term: str) -> str:
        return f"({term})"

    def call(self, function: str, arguments: Sequence[str]) -> str:
        return self.name(function) + self.grouped(", ".join(arguments))

    def matrix(self, rows: Sequence[Sequence[str]]) -> list[str]:
        width = max(len(cell) for row in rows for cell in row)
        return [f"[{'  '.join(cell.rjust(width) for cell in row)}]" for row in rows]

    def derivative(self, of: str, wrt: str, via: str = "") -> str:
        return f"∂{of}/∂{wrt}" + (f" (via {via})" if via else "")

    def words(self, words: str) -> str:
        return words

    def marked(self, term: str) -> str:
        return f"[{term}]"

    def bracketed(self, term: str) -> str:
        return f"({term})"

    def width(self, term: str) -> float:
        return len(term)

    def wrapped(self, terms: Sequence[str], sign: str) -> list[str]:
        lines, used = [terms[0]], self.width(terms[0])
        for term in terms[1:]:
            used += self.width(term) + 3 * bool(sign)
            if used > self.line_length:
                lines.append(f"{self.indent}{sign or self.times} {term}")
                used = self.width(term)
            else:
                lines[-1] += f" {sign} {term}" if sign else term
        return lines

    def product(self, terms: Sequence[str], symbols: bool) -> list[str]:
        return self.wrapped(terms, self.times if symbols else "")

    def sum(self, values: Sequence[float]) -> list[str]:
        terms = [self.number(value) for value in values]
        terms[1:] = [self.bracketed(term) if term[0] == "-" else term for term in terms[1:]]
        return self.wrapped([f"= {terms[0]}", *terms[1:]], "+")

    def aligned(self, rows: Sequence[Row]) -> str:
        margin = max(len(row[0]) for row in rows)
        width = min(max((len(row[1]) for row in rows if row[2:]), default=0), _REMARKS_FROM)
        lines = (
            f"{left:>{margin}} {right:{width}}    {''.join(rest)}" for left, right, *rest in rows
        )
        return "\n".join(line.rstrip() for line in lines)


# Written outside \text, because MathJax and LaTeX disagree on what is special inside it.
_ESCAPES = {character: "\\" + character for character in "#$%&_{}"} | {
    "\\": r"\backslash ",
    "^": r"\hat{\ }",
    "~": r"{\sim}",
    "<": "{<}",
    ">": "{>}",
    "|": "{|}",
    "→": r"\to ",
    "⊙": r"\odot ",
    "×": r"\times ",
    "−": "-",
    "…": r"\ldots ",
}
_GREEK = {
    letter: "\\" + unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda") + " "
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_SIGNS = {
    "−": "-",
    "×": r"\times",
    "⊙": r"\odot",
    "@": r"\mathbin{@}",
    "%": r"\bmod",
    "≤": r"\le",
    "≥": r"\ge",
    "≠": r"\ne",
    "&": r"\land",
    "|": r"\lor",
    "~": r"\lnot ",
    "Σ": r"\sum_i",
}
_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar"}
_SYMBOL = re.compile("([A-Za-zα-ω])([\u0302-\u0304]?)([₀-₉]*)(\\[[0-9, ]+\\])?")


class Latex(Notation):
    """LaTeX that amsmath and MathJax both accept."""

    marking = "boxes"
    times, indent = r"\cdot", r"\qquad "

    def number(self, value: float) -> str:
        written = super().number(value).replace("inf", r"\infty").replace("nan", r"\text{NaN}")
        return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", written)

    def name(self, name: str) -> str:
        """A letter such as w₁ or ŷ is set as a symbol, and any other name as it is spelled."""
        symbol = _SYMBOL.fullmatch(unicodedata.normalize("NFD", name))
        if symbol is None:
            return self.words(name)
        letter, accent, subscript, index = symbol.groups("")
        letter = _GREEK.get(letter, letter)
        letter = rf"\{_ACCENTS[accent]}{{{letter}}}" if accent else letter
        return letter + _lowered(subscript) + index

    def sign(self, sign: str) -> str:
        return _SIGNS.get(sign, sign)

    def power(self, base: str, exponent: str) -> str:
        return f"{{{base}}}^{{{exponent}}}"

    def transposed(self, matrix: str) -> str:
        return self.power(matrix, r"\top")

    def grouped(self, term: str) -> str:
        return rf"\left({term}\right)"

    def matrix(self, rows: Sequence[Sequence[str]]) -> list[str]:
        body = r" \\ ".join(" & ".join(row) for row in rows)
        return [rf"\left[\begin{{array}}{{{'r' * len(rows[0])}}}{body}\end{{array}}\right]"]

    def derivative(self, of: str, wrt: str, via: str = "") -> str:
        fraction = rf"\frac{{\partial {self.name(of)}}}{{\partial {self.name(wrt)}}}"
        return rf"\left.{fraction}\right|_{{{self.words(f'via {via}')}}}" if via else fraction

    def words(self, words: str) -> str:
        special = re.escape("".join(_ESCAPES | _GREEK))
        pieces = re.findall(f"([{special}])|([₀-₉]+)|([^{special}₀-₉]+)", words)
        return "".join(
            (_ESCAPES | _GREEK)[sign]
            if sign
            else rf"\text{{{run}}}"
            if run
            else "{}" + _lowered(low)
            for sign, low, run in pieces
        )

    def marked(self, term: str) -> str:
        return rf"\boxed{{{term}}}\,"

    def width(self, term: str) -> float:
        """Roughly the characters that show. A fraction is as wide as its wider half."""
        halves = term.replace(r"\partial", "d").split(r"\right|")
        shown = [re.sub(r"\\[a-z]+|[{}_^ ]", "", half) for half in halves]
        return len(shown[0]) * (0.6 if r"\frac" in term else 1) + 0.7 * len("".join(shown[1:]))

    def aligned(self, rows: Sequence[Row]) -> str:
        lines = " \\\\\n".join(
            " && ".join([f"{left} &{right}", *rest]) for left, right, *rest in rows
        )
        return f"\\begin{{aligned}}\n{lines}\n\\end{{aligned}}"


def _lowered(digits: str) -> str:
    return f"_{{{unicodedata.normalize('NFKC', digits)}}}" if digits else ""


PLAIN, LATEX = Notation(), Latex()
