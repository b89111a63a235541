"""Decides when groups run, and which may write straight over a tensor's old value."""

from autograd.compiler.passes.fusion import Group
from autograd.compiler.program import PICK, Program, Var, is_users
from autograd.primitives import elementwise as each
from autograd.primitives import gathering, logic


def schedule(program: Program, groups: list[Group]) -> tuple[list[Group], dict[Var, Var]]:
    """The groups in running order, and for some variables, the input whose memory they take.

    A new value is computed over the old one where that is safe: nothing can fail any more, and
    nothing still reads the old one. Otherwise it is copied there at the end.
    """
    groups = _with_early_updates(program, groups)
    made_in = {var: at for at, group in enumerate(groups) for var in group.stored}
    last_read, last_risk = last_reads(groups), _last_risk(groups)
    homes = {}
    for target, new in program.updates.items():
        at, read_until = made_in[new], last_read.get(target, -1)
        free = read_until < at or (read_until == at and _can_overwrite(groups[at], target, new))
        if at <= last_risk or not free:
            new = new.copy()
            groups.append(Group([new], new.shape, [new]))
        homes[new] = target
    return groups, homes


def last_reads(groups: list[Group]) -> dict[Var, int]:
    return {var.owner: at for at, group in enumerate(groups) for var in group.operands}


def _with_early_updates(program: Program, groups: list[Group]) -> list[Group]:
    """Move each update up to when its operands are ready, and so still in the processor's cache."""
    target_of = {new: target for target, new in program.updates.items()}
    last_risk = _last_risk(groups)
    times: dict[Group, int] = {}
    made: dict[Var, int] = {}
    read: dict[Var, int] = {}
    for time, group in enumerate(groups):
        operands = [var.owner for var in group.operands]
        targets = [target_of[var] for var in group.stored if var in target_of]
        if time > last_risk and (targets or group.shape == ()):
            waits = [made.get(var, 0) for var in operands] + [read.get(var, 0) for var in targets]
            time = max(last_risk, *waits)
        times[group] = time
        made.update(dict.fromkeys(group.stored, time))
        read.update({var: max(time, read.get(var, 0)) for var in operands})
    return sorted(groups, key=times.__getitem__)


def _last_risk(groups: list[Group]) -> int:
    risky = [at for at, group in enumerate(groups) if any(map(_may_fail, group.members))]
    return max(risky, default=-1)


def _may_fail(var: Var) -> bool:
    if var.primitive is each.power:
        return var.dtype.kind != "f"
    return var.primitive in (logic.require, gathering.gather) or is_users(var.primitive)


def _can_overwrite(group: Group, old: Var, new: Var) -> bool:
    """Whether the loop that computes `new` is done with each element of `old` by then."""
    if not new.primitive.elementwise or new.primitive is each.chain:  # chain may read twice
        return False
    done = False
    for var in group.members:
        for source in var.inputs:
            if source.owner is old and (done or source is not old or var.primitive is PICK):
                return False
        done = done or var is new
    return True
