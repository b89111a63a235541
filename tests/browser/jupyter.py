"""A real JupyterLab on loopback, with settings and kernels of its own, for tests to open."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat

ROOT = Path(__file__).parents[2]
PATIENCE = 180  # seconds
OVERRIDES = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


class Lab:
    def __init__(self, folder, url, token):
        self.folder, self.url, self.token = folder, url, token

    @contextmanager
    def open(self, browser, notebook, *, run=True, width=1200, height=1100):
        """A page that shows a notebook, or a list of cells' sources, with every cell run if `run`.

        Stored outputs are trusted only if this lab saved them. A request to any other host is
        blocked, and fails the test.
        """
        if isinstance(notebook, list):
            cells = [nbformat.v4.new_code_cell(source) for source in notebook]
            notebook = nbformat.v4.new_notebook(cells=cells)
        notebook.metadata.setdefault("kernelspec", {"name": "python3", "display_name": "Python 3"})
        name = secrets.token_hex(4)
        nbformat.write(notebook, self.folder / f"{name}.ipynb")
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(1000 * PATIENCE)
        strangers = []
        page.route(
            re.compile(r"^https?://(?!127\.0\.0\.1:)"),
            lambda route: (strangers.append(route.request.url), route.abort()),
        )
        try:
            page.goto(f"{self.url}lab/workspaces/{name}/tree/{name}.ipynb?token={self.token}")
            page.wait_for_function(
                "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
                " === 'idle'"
            )
            page.evaluate("jupyterapp.shell.collapseLeft()")
            if run:
                command(page, "notebook:run-all-cells")
            yield page
            page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        finally:
            page.close()
        assert not strangers


def command(page, name, **arguments):
    """Run one of JupyterLab's commands, and wait for it."""
    script = "async ([name, given]) => { await jupyterapp.commands.execute(name, given); }"
    page.evaluate(script, [name, arguments])


def set_theme(page, theme):
    """`theme` is "Light" or "Dark". It lasts for the server's other pages too."""
    command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
    page.wait_for_selector(f'body[data-jp-theme-name="JupyterLab {theme}"]', state="attached")
    page.wait_for_selector("#jupyterlab-splash", state="detached")


@contextmanager
def jupyter_lab(folder):
    """Serve `folder` for the length of a `with` block."""
    home, token = folder / ".jupyter", secrets.token_hex(16)
    for plugin, values in OVERRIDES.items():
        path = home / "settings/@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    places = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    environment = os.environ | {name: str(home / place) for name, place in places.items()}
    environment |= {"JUPYTER_TOKEN": token, "PYTHONPATH": str(ROOT)}
    environment.pop("MPLBACKEND", None)
    options = [
        *("--no-browser", "--allow-root", "--expose-app-in-browser", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]
    with (home / "log").open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options],
            cwd=folder,
            env=environment,
            stdout=log,
            stderr=log,
        )
    try:
        yield Lab(folder, _address(server, home), token)
    finally:
        server.terminate()
        server.wait(PATIENCE)


def _address(server, home):
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        if "is running at" in (home / "log").read_text():
            for path in home.glob("runtime/jpserver-*.json"):
                return json.loads(path.read_text())["url"]
        time.sleep(0.2)
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'log').read_text()}")
