"""The progress bar."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from nn.training.history import History

_SECONDS_BETWEEN_UPDATES = 0.1


@contextmanager
def progress_bar(
    wanted: bool, history: History, epochs: int
) -> Iterator[Callable[[History], None]]:
    """Give a function to call after each epoch. The bar is a widget in notebooks that have them."""
    if not wanted:
        yield lambda history: None
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a notebook without widgets gets a bar made of text
        from tqdm.auto import tqdm

    due = 0.0

    def redraw() -> None:
        latest = {name: f"{value:.4g}" for name, value in history.latest().items()}
        bar.set_postfix(latest, refresh=False)
        bar.update(len(history.loss) - bar.n)

    def show(history: History) -> None:
        nonlocal due
        if time.monotonic() >= due:  # an epoch can take less time than formatting its numbers
            redraw()
            due = time.monotonic() + _SECONDS_BETWEEN_UPDATES

    with tqdm(total=epochs, initial=len(history.loss), unit="epoch", miniters=1) as bar:
        try:
            yield show
        finally:
            redraw()
