"""The notebook's end of the playground. It passes the browser's requests to `Frames`."""

from contextlib import suppress
from importlib import resources
from typing import Any

import anywidget
import traitlets
from IPython.display import publish_display_data

from nn.diagnostics import Finding
from nn.live import still
from nn.live.frames import Frames
from nn.live.run import Run
from nn.live.settings import Settings
from nn.module import Module

# A widget is sent as one script, so the files are joined. Each uses only those before it.
_SCRIPTS = ("dom", "painting", "link", "controls", "network", "output", "charts", "details", "main")


def _page(name: str) -> str:
    return (resources.files("nn.live") / "page" / name).read_text("utf-8")


class Playground(anywidget.AnyWidget):  # type: ignore[misc]
    """What `nn.playground` returns. Leave it as the last line of a cell to show it."""

    _esm = "\n".join(_page(f"{name}.js") for name in _SCRIPTS)
    _css = _page("style.css")
    _stills = traitlets.List(traitlets.Unicode()).tag(sync=True)  # the CSS classes of its pictures

    def __init__(self, run: Run) -> None:
        self._frames = Frames(run)
        super().__init__()
        self.on_msg(self._answer)

    def _answer(self, widget: object, request: dict[str, Any], buffers: object) -> None:
        try:
            self.send(self._frames.answer(request))
        except (Exception, KeyboardInterrupt) as error:  # or the browser would wait for ever
            self.send({"id": request.get("id"), "failure": f"{type(error).__name__}: {error}"})

    @property
    def _run(self) -> Run:
        with self._frames.lock:
            self._frames.run.catch_up()
            return self._frames.run

    @property
    def model(self) -> Module:
        """The model in training, which takes rows of two columns. A new run has a new model."""
        return self._frames.run.model

    @property
    def settings(self) -> Settings:
        """Where the controls stand. Change them with `set`."""
        return Settings(**vars(self._frames.run.settings))

    @property
    def classes(self) -> tuple[Any, ...]:
        """The labels, in the order of the outputs. With two, a positive output means the second."""
        return self._frames.run.table.classes

    @property
    def code(self) -> str:
        """A program that repeats the run so far, with each change that was made on the way."""
        return str(self._run.script)

    @property
    def epoch(self) -> int:
        return int(self._frames.run.epoch)

    @property
    def train_loss(self) -> float:
        return self._run.train_loss

    @property
    def test_loss(self) -> float:
        return self._run.test_loss

    @property
    def findings(self) -> list[Finding]:
        """What `nn.diagnose` finds now."""
        with self._frames.lock:
            return self._run.diagnose().findings

    def train(self, epochs: int = 1) -> None:
        """Train for so many epochs, or until the network diverges."""
        with self._frames.lock:
            self._run.train(epochs)
        self._redraw()

    def set(self, **settings: Any) -> None:
        """Move the controls. The names are those of `nn.playground`'s arguments."""
        with self._frames.lock:
            self._frames.show(self._run.changed(**settings))
        self._redraw()

    def reset(self) -> None:
        """Start again, with the same settings."""
        with self._frames.lock:
            self._frames.show(self._run.restarted())
        self._redraw()

    def _redraw(self) -> None:
        self.send({"stale": True})

    def __repr__(self) -> str:
        return still.summary(self._run)

    def _ipython_display_(self) -> None:
        """Show the widget, then a still picture, which the widget hides for as long as it lives.

        They are two outputs, because a notebook that has lost its kernel shows an error in the
        place of a widget, whatever else that output holds.
        """
        data, metadata = self._repr_mimebundle_()
        data["text/plain"] = repr(self)
        publish_display_data(data, metadata)  # type: ignore[no-untyped-call]
        with self._frames.lock, suppress(ImportError):  # without Matplotlib, the text must do
            name, shown = still.output(self._run)
            self._stills = [*self._stills, name]
            publish_display_data(shown)  # type: ignore[no-untyped-call]
