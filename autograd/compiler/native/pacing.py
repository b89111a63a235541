"""Finds out, as a program runs, whether its threads are helping.

On a busy machine, or one whose cores are far apart, they may not. The results are the same either
way, so a program now and then tries the other way for a moment, and keeps the quicker.
"""

_TRIAL, _FIRST_TERM, _LONGEST_TERM = 0.012, 0.2, 1.6  # seconds
_FEWEST_RUNS = 3


class Pacer:
    def __init__(self) -> None:
        self.shares = True  # whether the next run should use threads
        self._to_beat: float | None = None  # during a trial, the usual way's seconds per run
        self._term = _FIRST_TERM
        self._begin()

    def _begin(self) -> None:
        self._seconds, self._runs = 0.0, -1

    def note(self, seconds: float, runs: int) -> None:
        if self._runs < 0:  # the first wakes threads, and moves data between the cores' caches
            self._runs = 0
            return
        self._seconds += seconds
        self._runs += runs
        if self._to_beat is None:
            if self._seconds > self._term and self._runs > _FEWEST_RUNS * self._term / _TRIAL:
                self._to_beat, self.shares = self._seconds / self._runs, not self.shares
                self._begin()
        elif self._seconds > _TRIAL and self._runs >= _FEWEST_RUNS:
            # A short trial may be lucky, so giving up threads takes a clear win.
            if self._seconds / self._runs < self._to_beat * (1 if self.shares else 0.9):
                self._term = _FIRST_TERM
            else:
                self._term, self.shares = min(2 * self._term, _LONGEST_TERM), not self.shares
            self._to_beat = None
            self._begin()
