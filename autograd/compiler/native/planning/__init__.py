"""Turns a program into kernel calls on one buffer. It passes through the files in this order:

    batching      gathers operations on single numbers into batches that share a formula
    lowering      gives each array a place (see `views`), and lists the `steps` that fill it
      piling        has the terms of a sum add themselves to one array
      contracting   sees products and convolutions as one thing, for `tiling` to make calls of
      reducing      does sums and extremes, and `indexing` does gather and scatter
      copying       chooses how to copy an array into another order
    updating      has new values written over old ones, once nothing can fail
    fusion        groups elementwise operations, so that one loop does them all
    nesting       chooses each group's loops
    phases        finds runs of steps that threads can share without waiting for each other
    memory        puts every block in the buffer, and reuses those that are finished with

Only `phases` and `memory` know the number of threads, and they change no arithmetic.
"""

from autograd.compiler.native.planning.fusion import fuse
from autograd.compiler.native.planning.lowering import lower
from autograd.compiler.native.planning.nesting import nest_loops
from autograd.compiler.native.planning.steps import Plan
from autograd.compiler.native.planning.updating import add_updates
from autograd.compiler.native.processor import Processor
from autograd.compiler.program import Program


def make_plan(program: Program, processor: Processor) -> Plan:
    draft = lower(program, processor)
    results = add_updates(draft, program)
    steps = nest_loops(fuse(draft.work), processor)
    return Plan(steps, {var: draft.views[var] for var in program.inputs}, results, draft.held)
