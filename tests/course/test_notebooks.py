"""The course runs, its exercises can be solved, and the stored notebooks are fit to read."""

import ast
import re

import pytest

pytest.importorskip("nbclient")

import nbformat

from tests.course.running import (
    COURSE,
    NOTEBOOKS,
    code_cells,
    execute,
    exercises,
    outputs,
    printed,
    read,
    solved,
)

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
MACHINE_PATH = re.compile(
    r"(?<![\w/.])/(home|Users|root|tmp|var|usr|opt|work)/|\b[A-Z]:\\|site-packages"
)


def complaints(notebook):
    """Exceptions, and whatever went to stderr, as warnings do."""
    return [
        output
        for output in outputs(notebook)
        if output.output_type == "error" or output.get("name") == "stderr"
    ]


def names_used(code):
    """Every attribute that the code reads, and every part of every name that it imports."""
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Attribute(attr=name) | ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                yield from name.split(".")


def links(text):
    return set(re.findall(r"\]\((?!https?:|#)([^)#]+)", text))


@each_notebook
def test_runs_afresh_and_each_solution_passes_its_check(path):
    notebook = read(path)
    attempts = [(cell, solved(cell, solution)) for cell, solution in exercises(notebook)]
    # Solutions run last, so that the cells before them see what a new reader's would.
    notebook.cells += [answered for _, answered in attempts]
    execute(notebook)
    assert not complaints(notebook)
    for blank, answered in attempts:
        assert "Not yet" in printed(blank), blank.source
        assert "Right" in printed(answered), answered.source
        assert "Not yet" not in printed(answered), answered.source


@each_notebook
def test_is_stored_as_one_clean_run_with_a_picture(path):
    notebook = read(path)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in code_cells(notebook)]
    assert counts == list(range(1, len(counts) + 1))
    assert not complaints(notebook)
    formats = {kind for output in outputs(notebook) for kind in output.get("data", {})}
    assert formats & {"image/png", "image/svg+xml"}
    assert path.stat().st_size < 1_000_000


@each_notebook
def test_holds_nothing_of_the_machine_that_ran_it(path):
    notebook = read(path)
    assert notebook.metadata.kernelspec.name == "python3"
    assert not any("execution" in cell.metadata for cell in notebook.cells)  # timestamps
    texts = [str(notebook.metadata), *(cell.source for cell in notebook.cells)]
    for output in outputs(notebook):
        texts += [output.get("text", ""), output.get("data", {}).get("text/plain", "")]
    assert [text for text in texts if MACHINE_PATH.search(text)] == []


@each_notebook
def test_ends_with_exercises_and_folded_solutions(path):
    notebook = read(path)
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert re.findall(r"^## (.*)", prose, re.MULTILINE)[-1] == "Exercises"
    assert 2 <= len(exercises(notebook)) <= 3


@each_notebook
def test_uses_only_public_names(path):
    notebook = read(path)
    code = [cell.source for cell in code_cells(notebook)]
    code += [solution for _, solution in exercises(notebook)]
    names = {name for source in code for name in names_used(source)}
    assert {name for name in names if name.startswith("_") and not name.endswith("__")} == set()


@each_notebook
def test_links_to_the_next_notebook_and_only_to_files_that_exist(path):
    cells = [cell.source for cell in read(path).cells if cell.cell_type == "markdown"]
    targets = links("\n".join(cells))
    assert [target for target in targets if not (COURSE / target).exists()] == []
    assert {following.name for following in NOTEBOOKS[NOTEBOOKS.index(path) + 1 :][:1]} <= targets


def test_the_stored_tour_of_the_engine_shows_its_present_source():
    def listings(notebook):
        shown = [cell for cell in code_cells(notebook) if cell.source.startswith("show(")]
        return [cell.outputs[0].data["text/plain"] for cell in shown]

    notebook = read(COURSE / "03-engine.ipynb")
    stored = listings(notebook)
    execute(notebook)
    assert stored
    assert stored == listings(notebook), "python -m tests.course.refresh notebooks/03-engine.ipynb"


def test_the_index_lists_all_ten_notebooks():
    targets = links((COURSE / "README.md").read_text(encoding="utf-8"))
    assert len(NOTEBOOKS) == 10
    assert {name for name in targets if name.endswith(".ipynb")} == {p.name for p in NOTEBOOKS}
