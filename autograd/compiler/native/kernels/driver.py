"""The native code that calls a program's kernels, and shares them out among threads.

A *step* is four words: a kernel, its words, and its count as units × the size of a unit.
A *phase* is three: its first step, the end of its steps, and the number of parts. Each part takes
its share of every step's units, and needs nothing from the other parts.

Threads meet at the *board*. The caller puts the phase's address into a slot for each part, and
whoever swaps it out does that part. The caller takes parts too, so it never waits for a sleeper.
"""

from autograd.compiler.native.kernels.ir import WORD, Code, Value

# The board's words. Those that different threads write are a cache line apart.
IS_TAKEN, PENDING, FAILED, AWAKE, YIELD, PARTS, THREADS, SLOTS = 0, 8, 9, 16, 17, 24, 25, 26
MOST_PARTS = 64
STEP_BYTES, PHASE_BYTES, COPY_BYTES = 32, 24, 40
_LOOKS_PER_YIELD = 64
_IDLE_LOOKS = 300 * _LOOKS_PER_YIELD  # about half a millisecond; then a helper goes to sleep


class _Board:
    def __init__(self, address: Value) -> None:
        self.address, self.code = address, address.code

    def _pointer(self, word: int | Value) -> str:
        return self.code.pointer(self.address + self.code.word(word) * 8, "i64")

    def read(self, word: int | Value) -> Value:
        return self.code.value(WORD, 1, f"load atomic i64, {self._pointer(word)} acquire, align 8")

    def write(self, word: int | Value, value: int | Value) -> None:
        number = self.code.word(value)
        self.code.do(f"store atomic {number}, {self._pointer(word)} release, align 8")

    def change(self, how: str, word: int | Value, value: int) -> Value:
        """Change a word in one indivisible step, and give what it was."""
        return self.code.value(
            WORD, 1, f"atomicrmw {how} {self._pointer(word)}, i64 {value} acq_rel"
        )

    def wait(self, looks: Value) -> None:
        """Spin, but let any other thread that wants this core have it."""
        if self.code.processor.is_x86:
            self.code.do(self.code.call("void", "llvm.x86.sse2.pause", []))
        elif self.code.processor.is_arm:
            self.code.do(self.code.call("void", "llvm.aarch64.isb", ["i32 15"]))
        with self.code.when((looks & (_LOOKS_PER_YIELD - 1)).equals(_LOOKS_PER_YIELD - 1)):
            self.code.call_address(self.read(YIELD), [])

    def take_parts(self, thread: Value) -> Value:
        """Do every part that is on offer, and give their number.

        A thread starts with the same parts in each phase, so their data is in its core's cache.
        """
        code, parts = self.code, self.read(PARTS)
        home = thread * parts // self.read(THREADS)
        with code.loop(home, home + parts, carried=[code.word(0)]) as turn:
            part = turn.index - turn.index // parts * parts
            offer = self.read(SLOTS + part)
            phase = code.unless(
                offer.differs(0), offer, lambda: self.change("xchg", SLOTS + part, 0)
            )
            with code.when(phase.differs(0)):
                with code.when(_run_part(phase, part).differs(0)):
                    self.write(FAILED, 1)
                self.change("sub", PENDING, 1)
            turn.carried = [phase.differs(0).choose(turn.carried[0] + 1, turn.carried[0])]
        return turn.carried[0]

    def share(self, phase: Value, parts: Value) -> Value:
        code = self.code
        self.write(FAILED, 0)
        self.write(PENDING, parts)
        self.write(PARTS, parts)
        with code.loop(0, parts) as part:
            self.write(SLOTS + part.index, phase)
        self.take_parts(code.word(0))
        with code.repeat(code.word(0)) as state:
            self.wait(state[1])
            state[:] = self.read(PENDING).differs(0), state[1] + 1
        return self.read(FAILED)


def _run_part(phase: Value, part: Value | None) -> Value:
    """Run one part of a phase, or with None all of it. Gives 1 if a check failed."""
    code = phase.code
    first, end, parts = code.fields(phase, 3)
    with code.repeat(first) as state:
        kernel, words, units, unit = code.fields(state[1], 4)
        if part is None:
            failed = code.call_address(kernel, [words, code.word(0), units * unit])
        else:
            # Counted from the end, so that the caller's own part gets the steps with one unit.
            start, stop = ((parts - part - back) * units // parts * unit for back in (1, 0))
            call = [words, start, stop]
            failed = code.unless(
                start < stop, code.word(0), lambda: code.call_address(kernel, call)
            )
        following = state[1] + STEP_BYTES
        state[:] = (following < end) & failed.equals(0), following
    return failed


def write_run_alone(code: Code) -> None:
    """As `run`, for a program of one phase and no threads. It is much quicker to compile."""
    code.return_if(_run_part(code.arguments[0], None).differs(0), 1)


def write_run(code: Code) -> None:
    """`run(first phase, end of phases, board)` gives 1 if a check failed."""
    first, end, address = code.arguments
    board = _Board(address)
    # With no board, or while another caller has it, work alone.
    is_taken = code.unless(
        address.differs(0), code.word(1), lambda: board.change("xchg", IS_TAKEN, 1)
    )
    is_ours = is_taken.equals(0)
    with code.repeat(first) as state:
        phase = state[1]
        parts = code.load(phase + 16)
        is_shared = is_ours & (parts > 1)
        failed = code.unless(is_shared, code.word(0), lambda: board.share(phase, parts))
        failed = code.unless(~is_shared, failed, lambda: _run_part(phase, None))
        state[:] = (phase + PHASE_BYTES < end) & failed.equals(0), phase + PHASE_BYTES
    with code.when(is_ours):
        board.write(IS_TAKEN, 0)
    code.return_if(failed.differs(0), 1)


def write_help(code: Code) -> None:
    """`help(board, thread, _)` does parts until none has been offered for a while."""
    board = _Board(code.arguments[0])
    board.change("add", AWAKE, 1)
    with code.repeat(code.word(0)) as state:
        is_wanted = code.arguments[1] < board.read(THREADS)
        done = code.unless(is_wanted, code.word(0), lambda: board.take_parts(code.arguments[1]))
        board.wait(state[1])
        looks = done.equals(0).choose(state[1] + 1, 0)
        state[:] = (looks < _IDLE_LOOKS) | (is_wanted & board.read(IS_TAKEN).differs(0)), looks
    board.change("sub", AWAKE, 1)


def write_repeat(code: Code) -> None:
    """`repeat(words, start, stop)` runs once for each index, and gives how many runs are left.

    Its words are `run` and its three arguments, and three addresses that bound the copies to make
    before a run and after it. A copy is its target, its source, the stride of each, and its bytes.
    """
    _, start, stop = code.arguments
    run, *arguments, before, after, end = code.next_words(7)

    def copy(first: Value, last: Value, index: Value) -> None:
        with code.when(first < last), code.loop(first, last, COPY_BYTES) as each:
            target, source, target_stride, source_stride, size = code.fields(each.index, 5)
            places = [target + index * target_stride, source + index * source_stride]
            code.value(WORD, 1, code.call("i64", "memmove", [*places, size]))

    with code.loop(start, stop) as turn:
        copy(before, after, turn.index)
        code.return_if(code.call_address(run, arguments).differs(0), stop - turn.index)
        copy(after, end, turn.index)
