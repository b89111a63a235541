"""The course runs, its exercises can be solved, and the stored notebooks are fit to read."""

import ast
import re

import pytest

pytest.importorskip("nbclient")

import nbformat

from tests.course.near_misses import NEAR_MISSES
from tests.course.running import (
    COURSE,
    NOTEBOOKS,
    answered,
    code_cells,
    execute,
    exercises,
    outputs,
    printed,
    read,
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


def verdicts(cell):
    return set(re.findall("Right|Not yet|Hint:", printed(cell)))


def links(text):
    return set(re.findall(r"\]\((?!https?:|#)([^)#]+)", text))


@each_notebook
def test_runs_afresh_and_each_check_takes_its_solution_and_no_near_miss(path):
    notebook = read(path)
    right, wrong = [], []
    near_misses = NEAR_MISSES[int(path.name[:2])]
    for (blank, solution), changes in zip(exercises(notebook), near_misses, strict=True):
        assert changes
        assert [old for old, _ in changes if old not in solution] == []
        misses = [answered(blank, solution.replace(old, new)) for old, new in changes]
        wrong += [blank, *misses]
        right.append(answered(blank, solution))
        # Answers run last, so that the cells before them see what a new reader's would.
        notebook.cells += [*misses, right[-1]]
    execute(notebook)

    assert not complaints(notebook)
    assert [cell.source for cell in right if verdicts(cell) != {"Right"}] == []
    assert [cell.source for cell in wrong if verdicts(cell) != {"Not yet", "Hint:"}] == []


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
    assert len(exercises(notebook)) >= 3


def test_every_notebook_starts_with_the_cell_that_the_packaging_tests_try_as_on_colab():
    (first_cell,) = {code_cells(read(path))[0].source for path in NOTEBOOKS}
    assert first_cell.endswith("import glassgrad")


@each_notebook
def test_uses_only_public_names(path):
    notebook = read(path)
    code = [cell.source for cell in code_cells(notebook)[1:]]  # the first has IPython's %pip
    code += [solution for _, solution in exercises(notebook)]
    names = {name for source in code for name in names_used(source)}
    assert {name for name in names if name.startswith("_") and not name.endswith("__")} == set()


@each_notebook
def test_links_to_the_next_notebook_and_only_to_files_that_exist(path):
    cells = [cell.source for cell in read(path).cells if cell.cell_type == "markdown"]
    targets = links("\n".join(cells))
    assert [target for target in targets if not (COURSE / target).exists()] == []
    assert {following.name for following in NOTEBOOKS[NOTEBOOKS.index(path) + 1 :][:1]} <= targets


@pytest.mark.parametrize("name", ["values", "primitive", "tensor", "backprop", "mode"])
def test_the_stored_tour_of_the_engine_lists_the_whole_core_as_it_is_now(name):
    cells = code_cells(read(COURSE / "03-engine.ipynb"))
    shown = [cell for cell in cells if cell.source.startswith(f'show("{name}"')]
    listing = "\n".join(cell.outputs[0].data["text/plain"] for cell in shown)
    source = (COURSE.parent / "autograd" / f"{name}.py").read_text(encoding="utf-8")
    assert listing.split() == source.split(), "python -m tests.course.refresh notebooks/03*"


def test_the_index_lists_every_notebook():
    targets = links((COURSE / "README.md").read_text(encoding="utf-8"))
    assert {name for name in targets if name.endswith(".ipynb")} == {p.name for p in NOTEBOOKS}
