"""A plan as text to read: its steps in order, and then each kernel."""

from autograd.compiler.native.kernels import Kernel
from autograd.compiler.native.planning.phases import Phase
from autograd.compiler.program import Var, call_text

_MOST_NAMED = 12


def _listed(words: list[str]) -> str:
    more = f" and {len(words) - _MOST_NAMED} more" if len(words) > _MOST_NAMED else ""
    return ", ".join(words[:_MOST_NAMED]) + more


def listing(phases: list[Phase], names: dict[Var, str]) -> str:
    kernels: dict[Kernel, str] = {}
    lines = []
    for phase in phases:
        if phase.parts and any(other.parts > 1 for other in phases):
            lines.append(f"# in {phase.parts} parts:" if phase.parts > 1 else "# in one part:")
        for step in phase.steps:
            made = [var for var in dict.fromkeys(step.made) if var is not None]
            if step.call.kernel is None:
                lines.append(f"# Python: {names[made[0]]} = {call_text(made[0], names)}")
                continue
            kernel = kernels.setdefault(step.call.kernel, f"kernel{len(kernels)}")
            what = _listed([f"{names[var]} {var.primitive.name}" for var in made])
            lines.append(f"# {kernel}: {what or 'copy'}")
    texts = ["\n    ".join([f"def {name}():", *x.describe()]) for x, name in kernels.items()]
    return "\n\n".join(["\n".join(lines), *texts])
