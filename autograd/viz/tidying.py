"""Small identities that make a recorded rule read as a person would write it."""

import math
from dataclasses import replace

from autograd.viz.terms import Term, transposed

# These differ from ordinary products only in that zero times infinity is zero.
_ORDINARY = {"chain": "multiply", "chain_matmul": "matmul"}
_UNSEEN = ("identity", "astype", "detach")


def tidied(term: Term) -> Term:
    """The same value, perhaps in fewer terms. The operands are tidy already."""
    term = replace(term, operation=_ORDINARY.get(term.operation, term.operation))
    is_single = math.prod(term.shape) == 1
    if is_single and not any(operand.name or operand.operands for operand in term.operands):
        return Term(term.value.item())  # arithmetic on plain numbers
    if term.swaps_last_axes:
        return transposed(term.operands[0])
    first, last = term.operands[0], term.operands[-1]
    match term.operation:
        case operation if operation in _UNSEEN:
            return first
        case "reshape" if first.operation == "reshape":
            return tidied(replace(term, operands=first.operands))
        case "reshape" | "broadcast_to" if first.shape == term.shape or (
            is_single and not first.shape
        ):
            return first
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


def _is_guard(choice: Term) -> bool:
    """Whether it is `where(… & (x != x), 0, x)`, which only keeps a NaN from spreading."""
    condition, _, x = choice.operands
    tests = condition.operands if condition.operation == "bitwise_and" else ()
    return any(t.operation == "not_equal" and t.operands[0] is t.operands[1] is x for t in tests)
