"""The progress bar."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from nn.training.history import History

_SECONDS_BETWEEN_UPDATES = 0.1
SECONDS_OF_QUIET_COMPILING = 1.5


class Progress:
    """A bar over the epochs, for the length of a `with` block. If not wanted, it does nothing."""

    def __init__(self, wanted: bool, history: History, epochs: int) -> None:
        self._history, self._due, self._bar = history, 0.0, None
        if wanted:
            from tqdm import tqdm

            # A notebook shows what goes to stderr on the red background of errors.
            file = sys.stdout if "ipykernel" in sys.modules else sys.stderr
            done = len(history.loss)
            self._bar = tqdm(total=epochs, initial=done, unit="epoch", miniters=1, file=file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._redraw()
            self._bar.close()

    def show(self) -> None:
        """Call this after each epoch."""
        if time.monotonic() >= self._due:  # an epoch can take less time than formatting its numbers
            self._redraw()
            self._due = time.monotonic() + _SECONDS_BETWEEN_UPDATES

    def _redraw(self) -> None:
        if self._bar is not None:
            latest = {name: f"{value:.4g}" for name, value in self._history.latest().items()}
            self._bar.set_postfix(latest, refresh=False)
            self._bar.update(len(self._history.loss) - self._bar.n)

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Say why the bar stands still, if this block takes long."""
        if (bar := self._bar) is None:
            yield
            return
        timer = threading.Timer(SECONDS_OF_QUIET_COMPILING, bar.set_description, ["compiling"])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            if bar.desc:
                bar.set_description("")
