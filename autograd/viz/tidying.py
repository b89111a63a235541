"""Small identities that make a recorded rule read as a person would write it."""

from dataclasses import replace

from autograd.viz.terms import Term, transposed

# These differ from ordinary products only in that zero times infinity is zero.
_ORDINARY = {"chain": "multiply", "chain_matmul": "matmul"}
_UNSEEN = ("identity", "astype", "detach")


def tidied(term: Term, broadcasts: bool) -> Term:
    """The same value, perhaps in fewer terms. The operands are tidy already."""
    term = replace(term, operation=_ORDINARY.get(term.operation, term.operation))
    if term.is_single and all(operand.is_constant for operand in term.operands):
        return Term(term.value)
    if broadcasts or term.operation == "broadcast_to":
        term = replace(term, operands=[*map(_without_padding, term.operands)])
    if term.swaps_last_axes:
        return transposed(term.operands[0])
    shorter = _shorter(term) if term.operands else term
    return shorter if shorter.shape == term.shape else term


def _shorter(term: Term) -> Term:
    first, last = term.operands[0], term.operands[-1]
    match term.operation:
        case operation if operation in (*_UNSEEN, "broadcast_to"):
            return first
        case "transpose" if list(term.settings["axes"]) == sorted(term.settings["axes"]):
            return first
        case "reshape":
            source = first.operands[0] if first.operation == "reshape" else first
            return source if source.shape == term.shape else replace(term, operands=[source])
        case "assemble" if len(term.operands) == 1:
            return Term(term.value, "place", [first], {"key": term.settings["keys"][0]})
        case "multiply" | "divide" | "power" if last.is_number(1):
            return first
        case "multiply" if first.is_number(1):
            return last
        case "multiply" if first is last:
            return Term(term.value, "power", [first, Term(2)])
        case "multiply" if last.operation == "divide" and last.operands[0].is_number(1):
            return Term(term.value, "divide", [first, last.operands[1]])
        case "add" if first is last:
            return Term(term.value, "multiply", [Term(2), first])
        case "negative" if first.operation == "negative":
            return first.operands[0]
        case "where" if _is_guard(term):
            return last
    return term


def _without_padding(term: Term) -> Term:
    """A single number broadcasts as well without axes of length 1."""
    return term.operands[0] if term.operation == "reshape" and term.is_single else term


def _is_guard(choice: Term) -> bool:
    """Whether it is `where(… & (x != x), 0, x)`, which only keeps a NaN from spreading."""
    condition, _, x = choice.operands
    tests = condition.operands if condition.operation == "bitwise_and" else ()
    return any(t.operation == "not_equal" and t.operands[0] is t.operands[1] is x for t in tests)
