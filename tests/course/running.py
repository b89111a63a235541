"""Finding, reading and running the course's notebooks."""

import os
import re
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

COURSE = Path(__file__).resolve().parents[2] / "notebooks"
NOTEBOOKS = sorted(COURSE.glob("*.ipynb"))
SOLUTION = re.compile(
    r"<details>\s*<summary>Solution</summary>.*?```python\n(.*?)```.*?</details>", re.DOTALL
)


def read(path):
    return nbformat.read(path, as_version=4)


def execute(notebook):
    """Run every cell in a new kernel and an empty folder, and keep the outputs in `notebook`."""
    # Another Matplotlib backend would leave the figures out of the outputs.
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    client = NotebookClient(
        notebook, timeout=300, record_timing=False, coalesce_streams=True, store_widget_state=False
    )
    # The notebooks run this checkout, whatever is installed.
    environment["PYTHONPATH"] = str(COURSE.parent)
    with tempfile.TemporaryDirectory() as folder:
        client.execute(cwd=folder, env=environment)
    # A widget dies with its kernel, so only its summary and its still picture are kept.
    for output in outputs(notebook):
        output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def outputs(notebook):
    return [output for cell in code_cells(notebook) for output in cell.outputs]


def printed(cell):
    return "".join(output.text for output in cell.outputs if output.output_type == "stream")


def exercises(notebook):
    """Each cell that a folded solution follows, with the code of that solution."""
    return [
        (cell, found[1])
        for cell, following in zip(notebook.cells, notebook.cells[1:], strict=False)
        if (found := SOLUTION.search(following.source))
    ]


def answered(cell, answer):
    """A copy of an exercise with the answer in place of everything above its `# Check` line."""
    _, marker, check = cell.source.partition("\n# Check")
    if not marker:
        raise ValueError(f"this exercise has no line that starts with '# Check':\n{cell.source}")
    return nbformat.v4.new_code_cell(answer + marker + check)
